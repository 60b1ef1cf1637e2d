"""mmengine's runner, with early checks, strict loading, safe saving and exact resume."""

from pathlib import Path
from typing import Any

import torch
from mmengine import dist
from mmengine.config import Config
from mmengine.registry import RUNNERS
from torch import nn

from ..checkpoints.class_layers import with_classes_moved
from ..checkpoints.key_names import State, model_state
from ..checkpoints.pretrained import is_a_name, open_checkpoint
from ..checkpoints.weights import format_record, load_model
from ..coco.metainfo import classes_in, match_names
from ..coco.metric import EViTCocoMetric
from ..config.backbone_fit import check_normalization
from ..config.building import Task, task_of
from ..config.locations import check_data_exists, datasets
from ..models.base import EViTBase
from ..models.timm_backbone import EViTTimmBackbone
from ..utils.errors import InputError, first_few
from ..utils.files import atomic
from . import precision, preflight
from .batch_runner import BatchRunner
from .checkpoint_hook import checkpoint_hook_of
from .header import RANDOM, StartingWeights, announce, memory_advice
from .large_masks import encode_large_masks
from .parts import autocast_dtype
from .resume import ResumePoint, find_resume_point, restore_optimization
from .safe_loop import SafeLoop
from .seeding import seed_all
from .work_dir import WorkDir


@RUNNERS.register_module()
class EViTRunner(BatchRunner):
    """The `runner_type` of mmevit's configs."""

    param_schedulers: Any
    _has_loaded: bool
    _resume: bool | str
    is_training = False
    _resume_point: ResumePoint | None = None  # from `train` until mmengine asks for the weights

    def train(self) -> nn.Module:
        self.is_training = True
        check_data_exists(self.cfg, 'train')
        check_data_exists(self.cfg, 'val')
        hook = checkpoint_hook_of(self)
        work_dir = hook.files(self) if hook else WorkDir(Path(self.work_dir))
        with work_dir.locked():
            load_from, resume = self._load_from, self._resume
            if resume:  # before anything is built: the sampler needs its seed
                file = None if resume == 'auto' else load_from
                self._resume_point = find_resume_point(file, work_dir, self.cfg)
                self._adopt_seed(self._resume_point)
            self.apply_total_batch_size(
                self._resume_point and (self._resume_point.earlier or Config())
            )
            weights = self._prepare_starting_weights(load_from, self._resume_point)

            seed_all('build', self.seed, self.rank)  # a sampler may draw a seed of its own
            if not isinstance(self.train_loop, SafeLoop):
                self.logger.warning(
                    'A custom train loop has no exact resume, stop signals or non-finite guard.'
                )
            preflight.check_training(self.bare_model, self.train_loop, self.val_loop)
            if self.val_loop:
                preflight.fit_detection_limit(self.cfg, self.bare_model, self.val_loop)
                self._bound_mask_memory(self.val_loop)
            self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
            announce(self, self.train_loop, weights, precision.is_mixed(self.optim_wrapper))
            try:
                return super().train()
            except torch.cuda.OutOfMemoryError:
                raise InputError(memory_advice(self)) from None

    def val(self) -> dict:
        with precision.default_autocast_dtype(autocast_dtype(self.cfg)):
            return super().val()

    def test(self) -> dict:
        self.is_training = False
        check_data_exists(self.cfg, 'test')
        preflight.check_evaluation(self.test_loop)
        preflight.fit_detection_limit(self.cfg, self.bare_model, self.test_loop)
        self._bound_mask_memory(self.test_loop)
        self._maybe_compile('test_step')
        is_mixed = getattr(self.test_loop, 'fp16', False)
        announce(self, self.test_loop, StartingWeights(self._load_from or 'as built'), is_mixed)
        with precision.default_autocast_dtype(autocast_dtype(self.cfg)):
            return super().test()

    def _bound_mask_memory(self, loop: Any) -> None:
        """Our metric takes encoded masks. Other metrics and mmdet's drawing need the arrays."""
        is_ours = all(isinstance(metric, EViTCocoMetric) for metric in loop.evaluator.metrics)
        if is_ours and not any(getattr(hook, 'draw', False) for hook in self.hooks):
            encode_large_masks(self.bare_model)

    def _adopt_seed(self, point: ResumePoint | None) -> None:
        if point and point.seed is not None:
            self._randomness_cfg['seed'] = point.seed
            self.set_randomness(**self._randomness_cfg)

    def _prepare_starting_weights(
        self, load_from: str | None, point: ResumePoint | None
    ) -> StartingWeights:
        backbone = getattr(self.bare_model, 'backbone', None)
        if point or load_from:
            if isinstance(backbone, EViTBase | EViTTimmBackbone):
                backbone.is_init = True  # its pretrained file is not needed, and may be gone
            if point:
                return StartingWeights(f'resumed from {point.name}')
            return StartingWeights(f'all from {load_from}', load_from)
        if isinstance(backbone, EViTTimmBackbone):
            source = StartingWeights(f'the backbone from timm/{backbone.model_name}')
            return source if backbone.pretrained else RANDOM
        if not isinstance(backbone, EViTBase):
            return StartingWeights('as the config initializes them')
        if backbone.init_cfg:
            if not backbone.is_loaded:  # a file that does not fit fails before the data is read
                backbone.init_weights()
            # A model's own `init_cfg` overwrites every layer of a kind, so the file comes after it.
            backbone.is_init = not getattr(self.bare_model, 'init_cfg', None)
            file = backbone.pretrained_file
            if file and is_a_name(file) and 'model' in self.cfg:
                check_normalization(self.cfg, backbone, file)
            return StartingWeights(f'the backbone from {file or "its init_cfg"}', file)
        backbone.is_init = True  # the warning below knows more than the backbone's own
        is_imagenet = any(data.get('type') == 'ImageNet' for data in datasets(self.cfg, 'train'))
        if task_of(self.cfg) is not Task.DISTILLATION and not is_imagenet:
            self.logger.warning(
                'The backbone starts from random weights, which usually costs much accuracy. '
                + backbone.weights_advice()
            )
        return RANDOM

    def load_or_resume(self) -> None:
        point, self._resume_point = self._resume_point, None  # it is as large as three models
        if self._has_loaded:
            return
        if point:
            self._resume_from(point)
        elif self._load_from:
            self.load_checkpoint(self._load_from)

    def resume(self, filename: str, *args: Any, **options: Any) -> None:
        if args or options:  # only part of the state is wanted
            return super().resume(filename, *args, **options)
        point = ResumePoint(filename, open_checkpoint(filename), self.cfg)
        self._adopt_seed(point)
        self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
        if self.param_schedulers is not None:
            self.param_schedulers = self.build_param_scheduler(self.param_schedulers)
        self._resume_from(point)

    def _resume_from(self, point: ResumePoint) -> None:
        self._load_weights(point.checkpoint, point.name, is_resumed=True)
        self.message_hub.load_state_dict(point.checkpoint['message_hub'])
        self.message_hub.update_info('last_ckpt', point.name)
        loop = self.train_loop
        loop._epoch, loop._iter = point.meta['epoch'], point.meta['iter']  # noqa: SLF001
        if isinstance(loop, SafeLoop):
            loop.go_to(point.position)
        restore_optimization(self, point)
        self.logger.info(f'resumed epoch: {self.epoch}, iter: {self.iter}')

    def load_checkpoint(self, filename: str, *args: Any, **options: Any) -> dict:
        stored = open_checkpoint(filename)
        return self._load_weights(stored, filename, is_resumed=False)

    def _load_weights(self, stored: dict, name: str, is_resumed: bool) -> dict:
        is_new_run = self.is_training and not is_resumed
        state, meta = model_state(stored, name), dict(stored.get('meta') or {})
        meta.pop('config', None)  # mmengine would execute it
        checkpoint = {**stored, 'state_dict': state, 'meta': meta}
        self._resume = is_resumed  # the EMA hook reads this
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)  # which may change it
        state = checkpoint['state_dict']
        loop = self._train_loop if self.is_training else self._test_loop
        dataset = loop.dataloader.dataset if hasattr(loop, 'dataloader') else None  # if it is built
        if is_new_run and dataset is not None:
            state = self._by_class_name(state, meta, preflight.classes_of(dataset))
        load_model(self.bare_model, state, meta, name, is_new_run)
        if not is_new_run and dataset is not None:
            preflight.check_class_count(self.bare_model, dataset)
            preflight.check_trained_classes(meta, dataset, name)
        self._has_loaded = True
        return checkpoint

    def _by_class_name(self, state: State, meta: dict, classes: tuple[str, ...]) -> State:
        trained = classes_in(meta.get('dataset_meta'))
        if not trained or not classes or trained == classes:
            return state
        sources = [
            None if name is None else trained.index(name) for name in match_names(classes, trained)
        ]
        fresh = [name for name, source in zip(classes, sources, strict=True) if source is None]
        self.logger.info(
            f'{len(classes) - len(fresh)} class(es) keep their weights, matched by name. '
            f'Starting fresh: {first_few(fresh, 8) or "none"}.'
        )
        return with_classes_moved(state, self.bare_model.state_dict(), sources, len(trained))

    @dist.master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **options: Any) -> None:
        model, meta = self.bare_model, dict(options.pop('meta', None) or {})
        if broken := [name for name, p in model.named_parameters() if not p.isfinite().all()]:
            raise InputError(
                f'{filename} was not saved: {first_few(broken)} became non-finite. '
                'Earlier checkpoints are intact. Lower the learning rate.'
            )
        meta['mmevit'] = format_record(getattr(model, 'backbone', None))
        if 'iter' in meta and isinstance(self.train_loop, SafeLoop):
            meta['mmevit']['position'] = self.train_loop.position(meta['epoch'], meta['iter'])
        if '://' in out_dir:  # an object store's upload is whole or absent
            return super().save_checkpoint(out_dir, filename, *args, meta=meta, **options)
        with atomic(Path(out_dir, filename)) as path:
            super().save_checkpoint(str(path.parent), path.name, *args, meta=meta, **options)
