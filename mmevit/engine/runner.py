"""mmengine's runner, with early checks, strict loading, safe saving and exact resume."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.registry import RUNNERS
from mmengine.runner import CheckpointLoader
from torch import nn

from ..config import is_classifier
from ..data.locations import check_data_exists, datasets
from ..errors import InputError, first_few
from ..models.layouts import model_state
from ..models.pyramid import Pyramid
from ..models.weights import load_model, read_meta, stamp
from ..output import atomic
from . import precision, preflight
from .assembly import Assembly
from .checkpoint_files import CheckpointFiles, check_resumable
from .checkpoint_hook import EViTCheckpointHook
from .loop import EViTTrainLoop
from .seeding import seed_all


@RUNNERS.register_module()
class EViTRunner(Assembly):
    """The `runner_type` of mmevit's configs."""

    _load_from: str | None
    _resume: bool | str
    _has_loaded: bool
    _training = False
    _stored: Any = None  # the checkpoint to resume from, read once

    @property
    def checkpoint_hook(self) -> EViTCheckpointHook | None:
        return next((hook for hook in self.hooks if isinstance(hook, EViTCheckpointHook)), None)

    def evaluation_precision(self) -> AbstractContextManager:
        return precision.default_autocast_dtype(precision.dtype_of(self.cfg.get('optim_wrapper')))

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
        self._maybe_compile('test_step')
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
