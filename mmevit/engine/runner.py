"""mmengine's runner, with early checks, strict loading, safe saving and exact resume.

One training step runs through `EViTRunner.train`, `SafeLoop.run` (safe_loop.py) and
`EViTTrainLoop.run_epoch` (loops.py). From there on it is mmengine's: `run_iter` calls the model's
`train_step`, which computes the losses and has the optimizer wrapper update the weights.

Two things of ours act inside a step. `EViTEffectiveBatchHook` sets up gradient accumulation, so the
optimizer may step only every few batches. `NonFiniteGuard` checks the losses after each forward
pass, and the gradients before each optimizer step.
"""

import inspect
from pathlib import Path
from typing import Any

import torch
from mmengine import dist
from mmengine.hooks import CheckpointHook
from mmengine.logging import MMLogger
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from torch import nn
from torch.utils.data import DataLoader

from ..checkpoints.files import restricted_loading
from ..checkpoints.pretrained import open_checkpoint
from ..checkpoints.weights import format_record
from ..compat.loaders import protect_workers
from ..compat.log_noise import without_mmdets_own_deprecations
from ..config.building import with_deferred_loading
from ..config.locations import check_data_exists
from ..utils.errors import InputError, first_few
from ..utils.files import atomic
from . import backbones, devices, effective_batch, logs, optimizer, precision, preflight
from .checkpoint_hook import checkpoint_hook_of
from .header import OutOfMemory, log_header
from .loading import load_weights
from .origin import origin_of
from .parts import autocast_dtype, own_parts
from .resume import ResumePoint, find_resume_point, restore_progress
from .safe_loop import SafeLoop
from .seeding import seed_all
from .work_dir import WorkDir


@RUNNERS.register_module(force=True)  # replaces the stand-in that plugin.py registers
class EViTRunner(Runner):
    """The `runner_type` of mmevit's configs. It takes the arguments of Runner."""

    optim_wrapper: Any
    param_schedulers: Any
    _has_loaded: bool
    _load_from: str | None
    _resume: bool | str
    is_training = False
    _origin: dict[str, Any] | None = None
    _resume_point: ResumePoint | None = None  # kept from `train` until `load_or_resume`

    def __init__(self, *args: Any, **options: Any) -> None:
        settings = inspect.signature(Runner).bind(*args, **options).arguments
        cfg = settings.get('cfg') or {}
        devices.check_device(cfg)
        # EpochBasedTrainLoop becomes EViTTrainLoop, CheckpointHook EViTCheckpointHook, and so on.
        parts = own_parts(settings)
        if 'model' in cfg:  # otherwise the config does not describe the run
            for key, part in parts.items():
                cfg[key] = part
            cfg['tensorboard'] = logs.uses_tensorboard(cfg)
        if settings.get('load_from') or settings.get('resume'):
            # The backbone's pretrained file is then not needed, and may be gone.
            parts['model'] = with_deferred_loading(settings['model'])
        super().__init__(**settings | parts)

    @property
    def bare_model(self) -> Any:
        """The model inside any DDP or test-time augmentation wrapper."""
        model = self.model
        while hasattr(model, 'module'):
            model = model.module
        return model

    # Training and testing

    def train(self) -> nn.Module:
        self.is_training = True
        check_data_exists(self.cfg, 'train')
        check_data_exists(self.cfg, 'val')
        hook = checkpoint_hook_of(self)
        work_dir = hook.files(self) if hook else WorkDir(Path(self.work_dir))
        with work_dir.locked():
            self._prepare_training(work_dir)
            try:
                return super().train()
            except torch.cuda.OutOfMemoryError:
                raise OutOfMemory.in_training(self) from None

    def _prepare_training(self, work_dir: WorkDir) -> None:
        """Build the loops and the optimizer, check them against the data, and log the header."""
        point = None
        if self._resume:  # before anything is built, as the sampler needs the stored seed
            file = None if self._resume == 'auto' else self._load_from
            self._resume_point = point = find_resume_point(file, work_dir, self.cfg, self.work_dir)
            self._adopt_seed(point)
        weights = backbones.prepare_weights(self, point.name if point else None, self._load_from)
        seed_all('build', self.seed, self.rank)  # a sampler may draw a seed of its own
        total = point.total_batch_size if point else effective_batch.target_batch_size(self.cfg)
        effective_batch.hook_of(self).set_up_accumulation(self, total)
        if not isinstance(self.train_loop, SafeLoop):
            self.logger.warning(
                'With a custom train loop, a resume is not exact, no checkpoint is saved on '
                'Ctrl-C or SIGTERM, and the loss is not checked for NaN.'
            )
        preflight.prepare_training(self)
        self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
        self._origin = origin_of(self.cfg, self.work_dir)
        logs.dump_config(self, self._config_text, replace=True)
        log_header(self, self.train_loop, weights, precision.is_mixed(self.optim_wrapper))

    def val(self) -> dict:
        with precision.default_autocast_dtype(autocast_dtype(self.cfg)):
            return super().val()

    def test(self) -> dict:
        self.is_training = False
        check_data_exists(self.cfg, 'test')
        preflight.prepare_evaluation(self, self.test_loop)
        self._maybe_compile('test_step')
        is_mixed = getattr(self.test_loop, 'fp16', False)
        weights = backbones.StartingWeights(self._load_from or 'as built')
        log_header(self, self.test_loop, weights, is_mixed)
        try:
            with precision.default_autocast_dtype(autocast_dtype(self.cfg)):
                return super().test()
        except torch.cuda.OutOfMemoryError:
            raise OutOfMemory.in_testing(self, is_mixed) from None

    # Setting up

    def setup_env(self, env_cfg: dict) -> None:
        devices.start_processes(self.launcher, env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)
        self._timestamp = logs.unused_name(self.work_dir, self.timestamp)

    def build_logger(self, *args: Any, **options: Any) -> MMLogger:
        logger = super().build_logger(*args, **options)
        self.console = logs.take_over_console(logger)
        return logger

    def build_visualizer(self, visualizer: Any = None) -> Any:
        if isinstance(visualizer, dict) and logs.uses_tensorboard(self.cfg):
            visualizer = logs.with_tensorboard(visualizer)
        return super().build_visualizer(visualizer)

    def dump_config(self) -> None:
        self._config_text = self.cfg.pretty_text  # before the run changes the config
        logs.dump_config(self, self._config_text, replace=False)

    def build_model(self, model: Any) -> nn.Module:
        if not isinstance(model, dict):
            return super().build_model(model)
        backbones.check_takes_evit(model)
        with without_mmdets_own_deprecations():
            built = super().build_model(model)
        backbones.check_neck(model, built)
        return built

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        precision.keep_boxes_in_fp32(model)
        if any(hasattr(module, 'assigner') for module in model.modules()):
            from .assigner import chunk_assigners  # imports all of mmdet's models

            chunk_assigners(model)
        return devices.wrap_model(self, model, model_wrapper_cfg, super().wrap_model)

    @staticmethod
    def build_dataloader(*args: Any, **options: Any) -> DataLoader:
        return protect_workers(Runner.build_dataloader(*args, **options))

    def build_optim_wrapper(self, optim_wrapper: Any, with_frozen: bool = True) -> Any:
        """Frozen parameters join the optimizer too, so that they train if a hook unfreezes them."""
        if not isinstance(optim_wrapper, dict):
            return super().build_optim_wrapper(optim_wrapper)
        optimizer.check_config(optim_wrapper, self.bare_model)
        with optimizer.unfrozen(self.model.parameters() if with_frozen else ()):
            return super().build_optim_wrapper(optim_wrapper)

    def scale_lr(self, optim_wrapper: Any, auto_scale_lr: dict | None = None) -> None:
        super().scale_lr(optim_wrapper, effective_batch.per_batch(auto_scale_lr, optim_wrapper))

    def _init_model_weights(self) -> None:
        with restricted_loading():  # any module's `init_cfg` may name a file
            super()._init_model_weights()

    def _maybe_compile(self, target: str) -> None:
        # The heads' code depends on the data, and would break into dozens of graphs.
        if (options := self.cfg.get('compile')) not in (None, False):
            backbones.compile_backbones(self.bare_model, {} if options is True else options)

    # Loading and saving

    def load_or_resume(self) -> None:
        point, self._resume_point = self._resume_point, None  # it is as large as three models
        if self._has_loaded:
            return
        if point:
            self._resume_from(point)
        elif self._load_from:
            self.load_checkpoint(self._load_from)
        if self.is_training and not self.iter and CheckpointHook in map(type, self.hooks):
            files = WorkDir(Path(self.work_dir))  # unlike ours, that hook would overwrite them
            files.move_aside(files.run_files(), self.timestamp)

    def load_checkpoint(self, filename: str, *args: Any, **options: Any) -> dict:
        return self._load(open_checkpoint(filename), filename, is_resumed=False)

    def resume(self, filename: str, *args: Any, **options: Any) -> None:
        if args or options:  # only part of the state is wanted
            return super().resume(filename, *args, **options)
        point = ResumePoint(filename, open_checkpoint(filename), self.cfg)
        self._adopt_seed(point)
        self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
        if self.param_schedulers is not None:
            self.param_schedulers = self.build_param_scheduler(self.param_schedulers)
        self._resume_from(point)

    def _adopt_seed(self, point: ResumePoint | None) -> None:
        if point and point.seed is not None:
            self._randomness_cfg['seed'] = point.seed
            self.set_randomness(**self._randomness_cfg)

    def _resume_from(self, point: ResumePoint) -> None:
        self._load_from = point.name
        self._load(point.checkpoint, point.name, is_resumed=True)
        restore_progress(self, point)

    def _load(self, checkpoint: dict, name: str, is_resumed: bool) -> dict:
        self._resume = is_resumed  # the EMA hook reads this
        loop = self._train_loop if self.is_training else self._test_loop
        dataset = loop.dataloader.dataset if hasattr(loop, 'dataloader') else None  # if it is built
        is_new_run = self.is_training and not is_resumed
        loaded = load_weights(self, checkpoint, name, dataset, is_new_run)
        self._has_loaded = True
        return loaded

    @dist.master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **options: Any) -> None:
        model, meta = self.bare_model, dict(options.pop('meta', None) or {})
        if broken := [name for name, p in model.named_parameters() if not p.isfinite().all()]:
            raise InputError(
                f'{filename} was not saved: {first_few(broken)} became NaN or infinite. '
                'Earlier checkpoints are intact. Lower the learning rate.'
            )
        meta['origin'] = self._origin
        meta['mmevit'] = format_record(backbones.main_backbone(model).module)
        if 'iter' in meta and isinstance(self.train_loop, SafeLoop):
            meta['mmevit']['position'] = self.train_loop.position(meta['epoch'], meta['iter'])
        if '://' in out_dir:  # an upload to an object store is atomic already
            return super().save_checkpoint(out_dir, filename, *args, meta=meta, **options)
        with atomic(Path(out_dir, filename)) as path:
            super().save_checkpoint(str(path.parent), path.name, *args, meta=meta, **options)
