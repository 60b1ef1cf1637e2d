"""mmengine's runner, with early checks."""

from typing import Any

from mmengine.logging import MMLogger
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from torch import nn

from ..compat.log_noise import is_worth_logging
from ..data.locations import check_data_exists
from ..models.pyramid import Pyramid


@RUNNERS.register_module()
class EViTRunner(Runner):
    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        logger.addFilter(is_worth_logging)
        return logger

    def train(self) -> nn.Module:
        check_data_exists(self.cfg, 'train')
        check_data_exists(self.cfg, 'val')
        return super().train()

    def test(self) -> dict:
        check_data_exists(self.cfg, 'test')
        return super().test()

    def load_or_resume(self) -> None:
        super().load_or_resume()
        backbone = getattr(getattr(self.model, 'module', self.model), 'backbone', None)
        if isinstance(backbone, Pyramid) and not backbone.init_cfg and not self._has_loaded:
            self.logger.warning(
                "The backbone starts from random weights. The paper's Table 3 needs ImageNet "
                'weights: this run will not reach its accuracy.'
            )
