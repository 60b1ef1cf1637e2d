"""Report the versions, the device, and whose operators are in use."""

import platform
from argparse import ArgumentParser, Namespace
from importlib import import_module

from mmengine.device import get_device

from ..compat import ops
from ..compat.versions import STACK, version_of
from ..hardware import describe_device


def add_arguments(parser: ArgumentParser) -> None:
    """The command has none."""


def run(args: Namespace) -> None:
    packages = ['mmevit', 'numpy', *(name for name, _, _ in STACK)]
    rows = {
        'python': f'{platform.python_version()} on {platform.system()} {platform.machine()}',
        **{name: version_of(import_module(name)) for name in packages},
        'device': describe_device(get_device()),
        'operators': f"{ops.provider()}'s NMS, RoIAlign and focal loss",
    }
    for name, value in rows.items():
        print(f'{name:13}{value}')
