"""Choose the default work directory, so that configs with the same file name do not share one."""

import glob
import re
from contextlib import suppress
from itertools import count
from os.path import getmtime
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ...checkpoints.pretrained import open_checkpoint
from ...engine.origin import difference_from, other_config_file
from ...utils.console import inform
from ...utils.errors import InputError


def own_work_dir(cfg: Config, default: Path) -> Path:
    """Return the one of DEFAULT, DEFAULT-2... that holds this config's run, or else a free one."""
    names = re.compile(rf'{re.escape(default.name)}(-\d+)?')
    siblings = default.parent.glob(f'{glob.escape(default.name)}*')
    taken = set()
    for folder in sorted(path for path in siblings if names.fullmatch(path.name)):
        if meta := _latest_meta(folder):
            if not other_config_file(meta, cfg, folder) and not difference_from(meta, cfg, folder):
                return folder
            taken.add(folder)
    candidates = (Path(f'{default}-{number}') if number > 1 else default for number in count(1))
    free = next(folder for folder in candidates if folder not in taken)
    if free != default:
        inform(
            f'{default} holds a run of another config or on other data, so this run uses {free}. '
            'To continue that run instead, pass --resume with one of its checkpoints.'
        )
    return free


def _latest_meta(folder: Path) -> dict[str, Any] | None:
    """Return the metadata of the folder's latest readable checkpoint of a run."""
    for path in sorted(filter(Path.is_file, folder.glob('*.pth')), key=getmtime, reverse=True):
        with suppress(InputError):
            checkpoint = open_checkpoint(str(path))
            if isinstance(checkpoint, dict) and 'message_hub' in checkpoint:
                return checkpoint.get('meta')
    return None
