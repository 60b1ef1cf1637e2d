"""Apply the options of `train` or `test` to a config, and build its runner."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmengine.config import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from ...compat.loaders import plain_worker_errors, stop_workers
from ...compat.singletons import separate_singletons
from ...config.loading import explaining_mistakes, load_config
from ...config.locations import set_data_root
from ...utils.errors import InputError, check_choice
from ...utils.files import make_folder
from ...utils.parameters import ConfigSource
from .default_folder import own_work_dir
from .options import RunOptions

# Each launcher, a variable that it sets, and how to start it.
LAUNCHERS = {
    'pytorch': ('RANK', 'tools/dist_train.sh or torchrun'),
    'slurm': ('SLURM_PROCID', 'tools/slurm_train.sh or srun'),
    'mpi': ('OMPI_COMM_WORLD_LOCAL_RANK', 'mpirun'),
}


def load_run_config(config: ConfigSource, options: RunOptions, is_training: bool = False) -> Config:
    """Return a copy of the config, with the options applied."""
    _check_launcher(options.launcher, options.local_rank)
    cfg = load_config(config, options.cfg_options)
    cfg.launcher = options.launcher
    if options.compile:
        cfg.compile = cfg.get('compile') or True
    if options.data_root:
        set_data_root(cfg, os.fspath(options.data_root))
    work_dir = options.work_dir or cfg.get('work_dir')
    if not work_dir:
        default = Path('work_dirs', Path(cfg.filename or 'run').stem)
        work_dir = own_work_dir(cfg, default) if is_training else default
    cfg.work_dir = os.fspath(work_dir)
    return cfg


def _check_launcher(launcher: str, local_rank: int) -> None:
    check_choice('launcher', launcher, ['none', *LAUNCHERS])
    if launcher == 'none':
        return
    variable, starter = LAUNCHERS[launcher]
    if variable not in os.environ:
        raise InputError(
            f'--launcher {launcher} needs the variable {variable}, which is not set. '
            f'Start the run with {starter}, or drop the flag.'
        )
    os.environ.setdefault('LOCAL_RANK', str(local_rank))


def _adapt_to_other_runner(cfg: Config) -> None:
    if cfg.get('resume') == 'auto':
        cfg.resume, cfg.load_from = True, None
    source = Path(cfg.filename or '').resolve()
    if cfg.filename and source.parent == Path(cfg.work_dir).resolve():
        raise InputError(
            f'{cfg.runner_type} would overwrite {cfg.filename} when it dumps the config into the '
            'work directory. Choose another --work-dir.'
        )


@contextmanager
def open_runner(cfg: Config) -> Iterator[Runner]:
    """Yield the config's runner. Inside the block, a user's mistake raises an InputError."""
    make_folder(cfg.work_dir)
    if cfg.setdefault('runner_type', 'EViTRunner') != 'EViTRunner':
        _adapt_to_other_runner(cfg)
    try:
        with separate_singletons(), explaining_mistakes(cfg), plain_worker_errors():
            runner = RUNNERS.build(cfg)
            try:
                yield runner
            finally:
                stop_workers(runner)
    except OSError as error:  # mmengine writes the logs and the curves itself
        if error.errno not in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            raise
        raise InputError(
            f'Cannot write in {cfg.work_dir}: {error.strerror}. Earlier files are intact. '
            'Free some space, or choose another folder.'
        ) from None
