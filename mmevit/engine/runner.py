"""mmengine's runner, with early checks, strict loading, safe saving and exact resume."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.registry import RUNNERS
from mmengine.runner import CheckpointLoader
from torch import nn

from ..accelerate import precision
from ..data.locations import check_data_exists, datasets
from ..evaluation.metric import EViTCocoMetric
from ..inference.large_pictures import encode_large_masks
from ..models.layouts import model_state
from ..models.pyramid import Pyramid
from ..models.weights import format_record, load_model, read_meta
from ..tasks import task_of
from ..utils.errors import InputError, first_few
from ..utils.files import atomic
from . import preflight
from .base_runner import BaseRunner
from .checkpoint_files import CheckpointFiles
from .checkpoint_hook import EViTCheckpointHook
from .lock import locked
from .plan import announce
from .resume import ResumePoint, restore_optimisation
from .safe_loop import SafeLoop
from .seeding import seed_all


@RUNNERS.register_module()
class EViTRunner(BaseRunner):
    """The `runner_type` of mmevit's configs."""

    _has_loaded: bool
    _resume: bool | str
    optim_wrapper: Any
    param_schedulers: Any
    is_training = False
    resume_point: ResumePoint | None = None

    @property
    def checkpoint_hook(self) -> EViTCheckpointHook | None:
        return next((hook for hook in self.hooks if isinstance(hook, EViTCheckpointHook)), None)

    @property
    def checkpoint_files(self) -> CheckpointFiles:
        if self.checkpoint_hook:
            return self.checkpoint_hook.files(self)
        return CheckpointFiles(Path(self.work_dir), 'epoch_{}.pth', 'iter_{}.pth')

    def evaluation_precision(self) -> AbstractContextManager:
        return precision.default_autocast_dtype(precision.dtype_of(self.cfg.get('optim_wrapper')))

    def train(self) -> nn.Module:
        self.is_training = True
        check_data_exists(self.cfg, 'train')
        check_data_exists(self.cfg, 'val')
        with locked(self.checkpoint_files.folder):
            # Before anything is built: the sampler needs its seed.
            self.resume_point = self._find_resume_point() if self._resume else None
            weights = self._prepare_starting_weights()

            seed_all('build', self.seed, self.rank)  # a sampler may draw a seed of its own
            if not isinstance(self.train_loop, SafeLoop):
                self.logger.warning(
                    'A custom train loop has no exact resume, stop signals or non-finite guard.'
                )
            preflight.check_training(self.bare_model, self.train_loop, self.val_loop)
            if self.val_loop:
                preflight.check_detection_limit(self.cfg, self.val_loop)
                self._bound_mask_memory(self.val_loop)
            self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
            announce(self, self.train_loop, weights, precision.is_mixed(self.optim_wrapper))
            return super().train()

    def val(self) -> dict:
        with self.evaluation_precision():
            return super().val()

    def test(self) -> dict:
        self.is_training = False
        check_data_exists(self.cfg, 'test')
        preflight.check_evaluation(self.test_loop)
        preflight.check_detection_limit(self.cfg, self.test_loop)
        self._bound_mask_memory(self.test_loop)
        self._maybe_compile('test_step')
        is_mixed = getattr(self.test_loop, 'fp16', False)
        announce(self, self.test_loop, self._load_from or 'as built', is_mixed)
        with self.evaluation_precision():
            return super().test()

    def _bound_mask_memory(self, loop: Any) -> None:
        """Our metric takes encoded masks. Other metrics and mmdet's drawing need the arrays."""
        is_ours = all(isinstance(metric, EViTCocoMetric) for metric in loop.evaluator.metrics)
        if is_ours and not any(getattr(hook, 'draw', False) for hook in self.hooks):
            encode_large_masks(self.bare_model)

    def _find_resume_point(self) -> ResumePoint | None:
        point: ResumePoint | None
        if self._load_from and self._resume != 'auto':
            point = ResumePoint.read(self._load_from)
        elif not (point := self.checkpoint_files.newest_whole(self.logger.warning)):
            folder = self.checkpoint_files.folder
            self.logger.warning(f'Nothing to resume from in {folder}: starting a new run.')
        meta = point.meta if point else {}
        if len(set(dist.all_gather_object((meta.get('iter'), meta.get('time'))))) > 1:
            raise InputError(
                f'The ranks see different checkpoints in {self.work_dir}. '
                'Put the work directory on a file system that all nodes share.'
            )
        if point:
            point.check(self.cfg)
            self._adopt_seed(point)
        return point

    def _adopt_seed(self, point: ResumePoint) -> None:
        """The run's own seed continues it exactly, unless the config has since chosen another."""
        earlier = point.config or self.cfg
        asked, asked_before = ((c.get('randomness') or {}).get('seed') for c in (self.cfg, earlier))
        if asked not in (None, asked_before):
            self.logger.info(f'Changed since the checkpoint: seed: {point.meta["seed"]} -> {asked}')
        elif point.meta.get('seed') is not None:
            self._randomness_cfg['seed'] = point.meta['seed']
            self.set_randomness(**self._randomness_cfg)

    def _prepare_starting_weights(self) -> str:
        """Returns a few words on what they are."""
        backbone = getattr(self.bare_model, 'backbone', None)
        if file := self.resume_point.name if self.resume_point else self._load_from:
            if isinstance(backbone, Pyramid):
                backbone.is_init = True  # its pretrained file is not needed, and may be gone
            return f'resumed from {file}' if self.resume_point else f'all from {file}'
        if not isinstance(backbone, Pyramid):
            return 'as the config initialises them'
        if backbone.init_cfg:
            backbone.init_weights()  # a file that does not fit fails before the data is read
            return f'the backbone from {backbone.pretrained_file or "its init_cfg"}'
        is_imagenet = any(data.get('type') == 'ImageNet' for data in datasets(self.cfg, 'train'))
        if task_of(self.cfg).needs_pretraining and not is_imagenet:
            self.logger.warning(
                'The backbone starts from random weights, which usually costs much accuracy. '
                + backbone.weights_advice()
            )
        return 'random'

    def load_or_resume(self) -> None:
        point, self.resume_point = self.resume_point, None  # it is as large as three models
        if self._has_loaded:
            return
        if point:
            self._resume_from(point)
        elif self._load_from:
            self._resume = False
            self.load_checkpoint(self._load_from)

    def resume(self, filename: str, *args: Any, **options: Any) -> None:
        if args or options:  # only part of the state is wanted
            return super().resume(filename, *args, **options)
        point = ResumePoint.read(filename)
        point.check(self.cfg)
        self._adopt_seed(point)
        self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
        if self.param_schedulers is not None:
            self.param_schedulers = self.build_param_scheduler(self.param_schedulers)
        self._resume_from(point)

    def _resume_from(self, point: ResumePoint) -> None:
        self._resume = True  # the EMA hook reads this
        self._load_weights(point.checkpoint, point.name, is_new_run=False)
        self.message_hub.load_state_dict(point.checkpoint['message_hub'])
        self.message_hub.update_info('last_ckpt', point.name)
        loop = self.train_loop
        loop._epoch, loop._iter = point.meta['epoch'], point.meta['iter']
        if isinstance(loop, SafeLoop):
            loop.go_to(point.position)
        restore_optimisation(self, point)
        self.logger.info(f'resumed epoch: {self.epoch}, iter: {self.iter}')

    def load_checkpoint(self, filename: str, *args: Any, **options: Any) -> dict:
        stored = CheckpointLoader.load_checkpoint(filename, 'cpu')
        return self._load_weights(stored, filename, is_new_run=self.is_training)

    def _load_weights(self, stored: dict, name: str, is_new_run: bool) -> dict:
        state, meta = model_state(stored, name), read_meta(stored, name)
        meta.pop('config', None)  # mmengine would execute it
        checkpoint = {**stored, 'state_dict': state, 'meta': meta}
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        load_model(self.bare_model, checkpoint['state_dict'], meta, name, is_new_run)
        loop = self._train_loop if self.is_training else self._test_loop
        if not is_new_run and hasattr(loop, 'dataloader'):
            preflight.check_class_count(self.bare_model, loop.dataloader.dataset)
            preflight.check_trained_classes(meta, loop.dataloader.dataset, name)
        self._has_loaded = True
        return checkpoint

    @dist.master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **options: Any) -> None:
        model, meta = self.bare_model, dict(options.pop('meta', None) or {})
        if broken := [name for name, p in model.named_parameters() if not p.isfinite().all()]:
            raise InputError(
                f'{filename} was not saved: {first_few(broken)} became non-finite. '
                'Earlier checkpoints are intact. Lower the learning rate.'
            )
        meta['mmevit'] = format_record(getattr(model, 'backbone', None))
        if isinstance(self._train_loop, SafeLoop) and 'iter' in meta:
            meta['mmevit']['position'] = self._train_loop.position(meta['epoch'], meta['iter'])
        if '://' in out_dir:  # an object store's upload is whole or absent
            return super().save_checkpoint(out_dir, filename, *args, meta=meta, **options)
        with atomic(Path(out_dir, filename)) as path:
            super().save_checkpoint(str(path.parent), path.name, *args, meta=meta, **options)
