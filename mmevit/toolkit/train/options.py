"""What training and testing a config have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from ...utils.files import FilePath
from ...utils.parameters import Existing, File, Flag, Folder, Launcher


@dataclass(frozen=True)
class RunOptions:
    """Where and how a runner works.

    Attributes:
        work_dir: The folder for checkpoints and logs. By default work_dirs/CONFIG.
        data_root: Read the data of every loader and evaluator from this folder.
        cfg_options: Config entries to override, such as train_dataloader.batch_size=4.
        amp: Use mixed precision: bf16 where the device has it, else fp16.
        compile: Compile the backbone.
        launcher: What started the processes of a distributed run: 'pytorch', 'slurm' or 'mpi'.
        local_rank: Set by launchers.
    """

    work_dir: Folder | None = None
    data_root: Folder | None = None
    cfg_options: Mapping[str, Any] | None = None
    amp: bool = False
    compile: bool = False
    launcher: Launcher = 'none'
    local_rank: int = 0


@dataclass(frozen=True)
class ConfigTestOptions:
    """What `test CONFIG CHECKPOINT` takes, and `test MODEL DATA` does not.

    Attributes:
        annotations: A labelled dataset in any format, to test on in place of the config's.
        coco_results: Writes PREFIX.bbox.json, and PREFIX.segm.json for masks. Needs no labels.
        out: A .pkl file for the predictions.
        show: Show each prediction in a window.
        show_dir: A folder for images of the predictions.
        wait_time: The seconds for which each is shown.
        tta: Use test-time augmentation.
    """

    annotations: Existing | None = None
    coco_results: Annotated[FilePath, Flag(metavar='PREFIX')] | None = None
    out: File | None = None
    show: bool = False
    show_dir: Folder | None = None
    wait_time: float = 2
    tta: bool = False
    run: RunOptions = field(default_factory=RunOptions)

    def given(self) -> list[str]:
        """The names of those that are not at their default."""
        default = ConfigTestOptions()
        own, usual = vars(self) | vars(self.run), vars(default) | vars(default.run)
        return [name for name in own if name != 'run' and own[name] != usual[name]]
