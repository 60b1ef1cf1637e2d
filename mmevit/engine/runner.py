"""mmengine's runner, with early checks and strict loading."""

from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.logging import MMLogger
from mmengine.registry import RUNNERS
from mmengine.runner import CheckpointLoader, Runner
from torch import nn

from ..compat.log_noise import is_worth_logging
from ..config import escape_templates, is_classifier
from ..data.locations import check_data_exists, datasets
from ..models.layouts import model_state
from ..models.pyramid import Pyramid
from ..models.weights import load_model, read_meta, stamp
from ..output import write_text
from . import preflight


@RUNNERS.register_module()
class EViTRunner(Runner):
    _training = False

    @property
    def bare_model(self) -> nn.Module:
        """The model inside any DDP or test-time augmentation wrapper."""
        model = self.model
        while hasattr(model, 'module'):
            model = model.module
        return model

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        logger.addFilter(is_worth_logging)
        return logger

    @master_only
    def dump_config(self) -> None:
        name = Path(self.cfg.filename or f'{self.timestamp}.py').with_suffix('.py').name
        write_text(Path(self.work_dir, name), escape_templates(self.cfg.pretty_text))

    def train(self) -> nn.Module:
        check_data_exists(self.cfg, 'train')
        check_data_exists(self.cfg, 'val')
        preflight.check_class_count(self.bare_model, self.train_dataloader.dataset)
        if self.val_loop:
            preflight.check_same_classes(self.train_dataloader.dataset, self.val_dataloader.dataset)
            preflight.check_evaluation(self.bare_model, self.val_loop)
        preflight.check_images(self.train_dataloader.dataset)
        self._training = True
        return super().train()

    def test(self) -> dict:
        check_data_exists(self.cfg, 'test')
        self._training = False
        return super().test()

    def load_or_resume(self) -> None:
        super().load_or_resume()
        backbone = getattr(self.bare_model, 'backbone', None)
        if not isinstance(backbone, Pyramid) or backbone.init_cfg or self._has_loaded:
            return
        if any(dataset.get('type') == 'ImageNet' for dataset in datasets(self.cfg, 'train')):
            return
        tables = 'Table 5' if is_classifier(self.cfg) else 'Table 3'
        self.logger.warning(
            f"The backbone starts from random weights. The paper's {tables} needs ImageNet "
            'weights: give them with --pretrained FILE.'
        )

    def load_checkpoint(self, filename: str, map_location: Any = 'cpu', **_: Any) -> dict:
        stored = CheckpointLoader.load_checkpoint(filename, 'cpu')
        state, meta = model_state(stored, filename), read_meta(stored, filename)
        meta.pop('config', None)  # mmengine would execute it
        checkpoint = {**stored, 'state_dict': state, 'meta': meta}
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        new_classes = self._training and not self._resume
        load_model(self.bare_model, checkpoint['state_dict'], meta, filename, new_classes)
        if not self._training and self._test_loop is not None:
            dataset = self.test_dataloader.dataset
            preflight.check_evaluation(self.bare_model, self.test_loop)
            preflight.check_trained_classes(meta, preflight.classes_of(dataset), filename)
        self._has_loaded = True
        return checkpoint

    def save_checkpoint(self, *args: Any, meta: dict | None = None, **options: Any) -> None:
        meta = {**(meta or {}), 'mmevit': stamp(getattr(self.bare_model, 'backbone', None))}
        super().save_checkpoint(*args, meta=meta, **options)
