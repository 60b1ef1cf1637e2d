"""mmengine's runner, with early checks, strict loading, safe saving and exact resume."""

from contextlib import AbstractContextManager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.device import get_device
from mmengine.logging import MMLogger
from mmengine.registry import RUNNERS
from mmengine.runner import CheckpointLoader, Runner
from torch import nn
from torch.utils.data import DataLoader

from ..compat import cpu_distributed
from ..compat.loaders import start_worker
from ..compat.log_noise import is_worth_logging
from ..config import escape_templates, is_classifier
from ..data.locations import check_data_exists, datasets
from ..errors import InputError, first_few
from ..models.layouts import model_state
from ..models.pyramid import Pyramid
from ..models.weights import load_model, read_meta, stamp
from ..output import atomic, write_text
from . import precision, preflight
from .checkpoint_files import CheckpointFiles, check_resumable
from .checkpoint_hook import EViTCheckpointHook
from .loop import EViTTrainLoop
from .seeding import seed_all


@RUNNERS.register_module()
class EViTRunner(Runner):
    """Puts mmevit's loop, checkpoint hook and bf16 wrapper wherever a config names the stock ones.

    A child config therefore keeps them, even if it restates `train_cfg` or `default_hooks`.
    """

    _train_loop: Any
    _load_from: str | None
    _resume: bool | str
    _has_loaded: bool
    _training = False
    _stored: Any = None  # the checkpoint to resume from, read once

    @property
    def bare_model(self) -> nn.Module:
        """The model inside any DDP or test-time augmentation wrapper."""
        model = self.model
        while hasattr(model, 'module'):
            model = model.module
        return model

    @property
    def checkpoint_hook(self) -> EViTCheckpointHook | None:
        return next((hook for hook in self.hooks if isinstance(hook, EViTCheckpointHook)), None)

    def evaluation_precision(self) -> AbstractContextManager:
        return precision.default_autocast_dtype(precision.dtype_of(self.cfg.get('optim_wrapper')))

    # Building

    def setup_env(self, env_cfg: dict) -> None:
        if self.distributed and not dist.is_distributed() and get_device() == 'cpu':
            cpu_distributed.init_gloo(self.launcher, **env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)

    def build_logger(self, *args: Any, **options: Any) -> MMLogger:
        logger = super().build_logger(*args, **options)
        logger.addFilter(is_worth_logging)
        return logger

    def build_visualizer(self, visualizer: Any = None) -> Any:
        if (
            isinstance(visualizer, dict)
            and self.cfg.get('tensorboard', True)
            and find_spec('tensorboard')
        ):
            backends = list(visualizer.get('vis_backends') or [])
            if not any('Tensorboard' in str(backend['type']) for backend in backends):
                backends.append(dict(type='TensorboardVisBackend'))
            visualizer = {**visualizer, 'vis_backends': backends}
        return super().build_visualizer(visualizer)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        precision.keep_boxes_in_fp32(model)
        if not self.distributed or get_device() != 'cpu' or model_wrapper_cfg:
            return super().wrap_model(model_wrapper_cfg, model)
        if self.cfg.get('sync_bn'):
            raise InputError('SyncBN needs GPUs, and this run is on the CPU. Remove sync_bn.')
        unused = self.cfg.get('find_unused_parameters', False)
        options = dict(device_ids=None, broadcast_buffers=False, find_unused_parameters=unused)
        wrapped = super().wrap_model(options, model)
        wrapped.register_comm_hook(None, cpu_distributed.mean_in_rank_order)
        return wrapped

    @staticmethod
    def build_dataloader(*args: Any, **options: Any) -> DataLoader:
        loader = Runner.build_dataloader(*args, **options)
        loader.worker_init_fn = partial(start_worker, loader.worker_init_fn)
        return loader

    def build_train_loop(self, loop: Any) -> Any:
        if _is_epoch_loop(loop):
            loop = {k: v for k, v in loop.items() if k != 'by_epoch'} | {'type': 'EViTTrainLoop'}
        return super().build_train_loop(loop)

    def register_hook(self, hook: Any, priority: Any = None) -> None:
        is_stock = isinstance(hook, dict) and hook.get('type') == 'CheckpointHook'
        if is_stock and '://' not in str(hook.get('out_dir')) and _is_epoch_loop(self._train_loop):
            hook = {**hook, 'type': 'EViTCheckpointHook'}
        super().register_hook(hook, priority)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict):
            optim_wrapper = precision.choose_wrapper(optim_wrapper)
        return super().build_optim_wrapper(optim_wrapper)

    @dist.master_only
    def dump_config(self) -> None:
        name = Path(self.cfg.filename or f'{self.timestamp}.py').with_suffix('.py').name
        write_text(Path(self.work_dir, name), escape_templates(self.cfg.pretty_text))

    # Running

    def train(self) -> nn.Module:
        self._training = True
        check_data_exists(self.cfg, 'train')
        check_data_exists(self.cfg, 'val')
        if self._resume:
            self._find_resume_point()
        self._note_starting_weights()

        seed_all('build', self.seed, self.rank)  # a sampler may draw a seed of its own
        if not isinstance(self.train_loop, EViTTrainLoop):
            self.logger.warning('Exact resume, stop signals and the NaN guard need an epoch loop.')
        preflight.check_training(self.bare_model, self.train_loop, self.val_loop)
        return super().train()

    def val(self) -> dict:
        with self.evaluation_precision():
            return super().val()

    def test(self) -> dict:
        self._training = False
        check_data_exists(self.cfg, 'test')
        preflight.check_evaluation(self.test_loop)
        with self.evaluation_precision():
            return super().test()

    def _find_resume_point(self) -> None:
        """Read the checkpoint before anything is built: the sampler needs its seed."""
        if self._load_from and self._resume != 'auto':
            self._stored = CheckpointLoader.load_checkpoint(self._load_from, 'cpu')
            check_resumable(self._stored, self._load_from)
        else:
            hook = self.checkpoint_hook
            stock = CheckpointFiles(Path(self.work_dir), 'epoch_{}.pth', 'iter_{}.pth')
            files = hook.files(self) if hook else stock
            if found := files.newest_whole(self.logger.warning):
                self._load_from, self._stored = found
            else:
                self.logger.warning(
                    f'Nothing to resume from in {files.folder}: starting a new run.'
                )
        self._resume = self._stored is not None
        meta = self._stored['meta'] if self._resume else {}
        if len(set(dist.all_gather_object((meta.get('iter'), meta.get('time'))))) > 1:
            raise InputError(
                f'The ranks see different checkpoints in {self.work_dir}. '
                'Put the work directory on a file system that all nodes share.'
            )
        if meta.get('seed') is not None:
            self._randomness_cfg['seed'] = meta['seed']
            self.set_randomness(**self._randomness_cfg)

    def _note_starting_weights(self) -> None:
        backbone = getattr(self.bare_model, 'backbone', None)
        if not isinstance(backbone, Pyramid):
            return
        if self._load_from:
            backbone.is_init = True  # its pretrained file is not needed, and may be gone
        elif backbone.init_cfg:
            backbone.init_weights()  # a file that does not fit fails before the data is read
        elif all(dataset.get('type') != 'ImageNet' for dataset in datasets(self.cfg, 'train')):
            table = 'Table 5' if is_classifier(self.cfg) else 'Table 3'
            self.logger.warning(
                f"The backbone starts from random weights. The paper's {table} needs ImageNet "
                'weights: give them with --pretrained FILE.'
            )

    # Checkpoints

    def resume(self, filename: str, *args: Any, **options: Any) -> None:
        if self._stored is None:
            self._stored = CheckpointLoader.load_checkpoint(filename, 'cpu')
        check_resumable(self._stored, filename)
        position = self._stored['meta'].get('mmevit', {}).get('position')
        self._resume = True
        super().resume(filename, *args, **options)
        if isinstance(self.train_loop, EViTTrainLoop):
            self.train_loop.go_to(position)

    def load_checkpoint(self, filename: str, *args: Any, **options: Any) -> dict:
        stored, self._stored = (
            self._stored or CheckpointLoader.load_checkpoint(filename, 'cpu'),
            None,
        )
        state, meta = model_state(stored, filename), read_meta(stored, filename)
        meta.pop('config', None)  # mmengine would execute it
        checkpoint = {**stored, 'state_dict': state, 'meta': meta}
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        is_new_run = self._training and not self._resume
        load_model(self.bare_model, checkpoint['state_dict'], meta, filename, is_new_run)
        loop = self._train_loop if self._training else self._test_loop
        if not is_new_run and hasattr(loop, 'dataloader'):
            preflight.check_class_count(self.bare_model, loop.dataloader.dataset)
            preflight.check_trained_classes(meta, loop.dataloader.dataset, filename)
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
        meta['mmevit'] = stamp(getattr(model, 'backbone', None))
        if isinstance(self._train_loop, EViTTrainLoop) and 'iter' in meta:
            meta['mmevit']['position'] = self._train_loop.position(meta['epoch'], meta['iter'])
        if '://' in out_dir:  # an object store's upload is whole or absent
            return super().save_checkpoint(out_dir, filename, *args, meta=meta, **options)
        with atomic(Path(out_dir, filename)) as path:
            super().save_checkpoint(str(path.parent), path.name, *args, meta=meta, **options)


def _is_epoch_loop(loop: Any) -> bool:
    if not isinstance(loop, dict):
        return False
    return bool(loop.get('by_epoch')) or loop.get('type') in (
        'EpochBasedTrainLoop',
        'EViTTrainLoop',
    )
