"""The commands `configs` and `env`."""

import platform
from importlib import import_module

from ..config.names import config_names
from ..utils.console import table, warn
from ..utils.errors import InputError


def configs() -> None:
    """List mmevit's configs. Commands take them by name, and `_base_` as 'mmevit::NAME'."""
    print('\n'.join(config_names()))


def env() -> None:
    """Show the package versions, the device, and which library provides NMS and RoIAlign."""
    import torch
    from mmengine.device import get_device

    from ..compat import ops
    from ..compat.versions import STACK, version_of
    from ..utils.machine import check_gpu_is_usable, describe_device

    try:
        check_gpu_is_usable()
    except InputError as error:
        warn(str(error))
    packages = ['mmevit', 'numpy', *(name for name, _, _ in STACK)]
    parts = {
        'python': f'{platform.python_version()} on {platform.system()} {platform.machine()}',
        **{name: version_of(import_module(name)) for name in packages},
        'device': describe_device(get_device(), torch.cuda.device_count()),
        'operators': f"{ops.provider()}'s NMS, RoIAlign and focal loss",
    }
    print(table(['Part', 'In use'], parts.items(), justify='left'))
