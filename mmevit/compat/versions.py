"""Turn a broken combination of packages into one ImportError with its remedy."""

from importlib import import_module, metadata
from importlib.util import find_spec
from types import ModuleType

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ..utils.errors import InputError

MMCV_REMEDY = (
    'Remove what is there (`pip uninstall -y mmcv mmcv-lite`), then install one of the two: '
    '`pip install mmcv-lite==2.1.0`, which needs no compiler, '
    'or mmcv compiled for your torch, `mim install mmcv==2.1.0`.'
)
OPENCV_REMEDY = (
    'On a server without libGL, run `pip install --force-reinstall --no-deps '
    'opencv-python-headless`.'
)
TORCH_REMEDY = 'Install a matching pair: `pip install --upgrade torch torchvision`.'

# Module, supported versions, remedy. Each needs only those above it.
STACK = (
    ('torch', '>=2.1', TORCH_REMEDY),
    ('torchvision', '>=0.16', TORCH_REMEDY),
    ('cv2', '', OPENCV_REMEDY),
    ('mmengine', '>=0.10.3,<0.11', 'Run `pip install mmengine==0.10.7`.'),
    ('mmcv', '>=2.0.1,<2.2', MMCV_REMEDY),  # mmdet 3.3.0 asserts the upper bound
    ('mmdet', '>=3.3,<3.4', 'Run `pip install mmdet==3.3.0`.'),
    ('mmpretrain', '>=1.2,<1.3', 'Run `pip install mmpretrain==1.2.0`.'),
    # 2.0.9 and 2.0.10 raise KeyError: 'info' when scoring.
    ('pycocotools', '!=2.0.9,!=2.0.10', 'Run `pip install "pycocotools>=2.0.11"`.'),
)
# Older releases fail at import when torch (2.5 or later) and transformers both have an Adafactor.
MMENGINE_FOR_NEW_TORCH = '>=0.10.6,<0.11'


def check_stack() -> None:
    # mmcv brings mmengine and OpenCV with it, so its absence is the one to report.
    if find_spec('mmcv') is None:
        raise ImportError(f'mmevit needs mmcv, which is not installed. {MMCV_REMEDY}')
    for name, supported, remedy in STACK:
        if name == 'mmengine' and import_module('torch').__version__ >= '2.5':
            supported = MMENGINE_FOR_NEW_TORCH
        version = version_of(_import(name, remedy))
        if Version(version).base_version not in SpecifierSet(supported):
            raise ImportError(f'mmevit needs {name}{supported}, but found {version}. {remedy}')
        if name == 'torch':
            _check_numpy()
    if find_spec('mmcv._ext') is not None:
        _import('mmcv._ext', f'It was compiled for another torch or CUDA. {MMCV_REMEDY}')


def require_current_torch(feature: str) -> None:
    """Refuse a feature that traces dynamic image sizes, which torch gets wrong before 2.9."""
    version = version_of(import_module('torch'))
    if Version(version).release < (2, 9):
        raise InputError(
            f'{feature} needs torch 2.9 or later, and this is {version}. '
            'Use the default install (docs/install.md): checkpoints open on both.'
        )


def require_mmseg() -> None:
    # mmseg imports the other two without declaring them.
    if not all(map(find_spec, ('mmseg', 'ftfy', 'regex'))):
        raise InputError(
            "Semantic segmentation needs mmevit's extra `seg`. Run `tools/install.sh seg`, or "
            '`pip install mmsegmentation==1.2.2 ftfy regex`.'
        )


def version_of(module: ModuleType) -> str:
    return str(getattr(module, '__version__', None) or metadata.version(module.__name__))


def _import(name: str, remedy: str) -> ModuleType:
    try:
        return import_module(name)
    except Exception as error:  # mismatched binaries fail with errors of every type
        raise ImportError(f'mmevit cannot import {name} ({error}). {remedy}') from None


def _check_numpy() -> None:
    try:
        import_module('torch').zeros(1).numpy()
    except RuntimeError:
        raise ImportError(
            'This torch was built for numpy 1 and cannot use the installed numpy. '
            'Run `pip install "numpy<2"`.'
        ) from None
