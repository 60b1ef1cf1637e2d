"""mmpretrain 1.2 imports its vision-language models whenever transformers is installed.

They subclass classes that transformers has since moved, so the import fails and takes every
classifier with it.
"""

from importlib import metadata
from importlib.util import find_spec

from mmpretrain.utils import dependency
from packaging.version import Version

FIRST_BROKEN = Version('4.57')  # `apply_chunking_to_forward` left `modeling_utils`


def install() -> None:
    if find_spec('transformers') and Version(metadata.version('transformers')) >= FIRST_BROKEN:
        dependency.WITH_MULTIMODAL = False
