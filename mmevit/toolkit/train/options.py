"""The options of `train` and of `test CONFIG CHECKPOINT`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from ...utils.files import FilePath
from ...utils.parameters import Existing, File, Flag, Folder, Launcher


@dataclass(frozen=True)
class RunOptions:
    """The arguments that `train` and `test` share, as their docstrings describe them."""

    work_dir: Folder | None = None
    data_root: Folder | None = None
    cfg_options: Mapping[str, Any] | None = None
    amp: bool = False
    compile: bool = False
    launcher: Launcher = 'none'
    local_rank: int = 0


@dataclass(frozen=True)
class ConfigTestOptions:
    """The arguments of `test CONFIG CHECKPOINT` that `test MODEL DATA` does not take."""

    annotations: Existing | None = None
    coco_results: Annotated[FilePath, Flag(metavar='PREFIX')] | None = None
    out: File | None = None
    show: bool = False
    show_dir: Folder | None = None
    wait_time: float = 2
    tta: bool = False
    run: RunOptions = field(default_factory=RunOptions)

    def given(self) -> list[str]:
        """Return the names of the options that differ from their defaults."""
        default = ConfigTestOptions()
        own, usual = vars(self) | vars(self.run), vars(default) | vars(default.run)
        return [name for name in own if name != 'run' and own[name] != usual[name]]
