"""How a run is set up: its processes, its log, and the config that it records."""

import inspect
import os
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.device import get_device
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import OPTIMIZERS
from mmengine.runner import Runner
from torch import nn
from torch.utils.data import DataLoader

from ..checkpoints.files import restricted_loading
from ..compat import cpu_distributed
from ..compat.device import is_device_chosen
from ..compat.loaders import start_worker
from ..compat.log_noise import is_worth_logging, without_mmdets_own_deprecations
from ..config.backbone_fit import check_neck
from ..config.building import is_evit
from ..config.loading import escape_templates
from ..models.base import EViTBase
from ..utils.errors import InputError
from ..utils.files import write_text
from ..utils.machine import check_gpu_is_usable
from ..utils.modules import check_norms_are_plain
from . import precision
from .compiling import compile_backbone
from .console import take_over_console
from .parts import own_parts

DUMP_HEADER = '# The whole config of the latest run in this folder. The next run replaces it.\n'


class BaseRunner(Runner):
    """Takes the arguments of Runner."""

    def __init__(self, *args: Any, **options: Any) -> None:
        settings = inspect.signature(Runner).bind(*args, **options).arguments
        parts, cfg = own_parts(settings), settings.get('cfg') or {}
        if 'model' in cfg:  # otherwise it does not describe the run
            for key, part in parts.items():
                cfg[key] = part
            cfg['tensorboard'] = _uses_tensorboard(cfg)
        load_from, resume = settings.get('load_from'), settings.get('resume')
        if isinstance(settings['model'], dict) and (load_from or resume):
            parts['model'] = _loading_later(settings['model'])
        super().__init__(**settings | parts)

    @property
    def bare_model(self) -> Any:
        """The model inside any DDP or test-time augmentation wrapper."""
        model = self.model
        while hasattr(model, 'module'):
            model = model.module
        return model

    def setup_env(self, env_cfg: dict) -> None:
        if not is_device_chosen():
            check_gpu_is_usable()
        if self.launcher == 'mpi' and 'OMPI_COMM_WORLD_LOCAL_RANK' in os.environ:
            os.environ['LOCAL_RANK'] = os.environ['OMPI_COMM_WORLD_LOCAL_RANK']  # its GPU
        if self.distributed and not dist.is_distributed() and get_device() == 'cpu':
            cpu_distributed.init_gloo(self.launcher, **env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)
        # The log's folder is named by the second, which an earlier run may have had too.
        names = (f'{self.timestamp}_{n}' if n > 1 else self.timestamp for n in count(1))
        chosen = [next(name for name in names if not Path(self.work_dir, name).exists())]
        dist.broadcast_object_list(chosen)
        self._timestamp = chosen[0]

    def build_logger(self, *args: Any, **options: Any) -> MMLogger:
        logger = super().build_logger(*args, **options)
        logger.addFilter(is_worth_logging)
        self.console = take_over_console(logger)
        return logger

    def build_visualizer(self, visualizer: Any = None) -> Any:
        if isinstance(visualizer, dict) and _uses_tensorboard(self.cfg):
            backends = list(visualizer.get('vis_backends') or [])
            if not any('Tensorboard' in str(backend['type']) for backend in backends):
                backends.append(dict(type='TensorboardVisBackend'))
            visualizer = {**visualizer, 'vis_backends': backends}
        return super().build_visualizer(visualizer)

    def build_model(self, model: Any) -> nn.Module:
        with without_mmdets_own_deprecations():
            built = super().build_model(model)
        if isinstance(model, dict) and isinstance(getattr(built, 'backbone', None), EViTBase):
            check_neck(model, built.backbone)
        return built

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        precision.keep_boxes_in_fp32(model)
        if self.cfg.get('sync_bn'):
            check_norms_are_plain(model)
        if any(hasattr(module, 'assigner') for module in model.modules()):
            from .assigner import bound_assigners  # imports all of mmdet's models

            bound_assigners(model)
        if not self.distributed or get_device() != 'cpu' or model_wrapper_cfg:
            return super().wrap_model(model_wrapper_cfg, model)
        if self.cfg.get('sync_bn'):
            raise InputError('SyncBN needs GPUs, and this run is on the CPU. Remove sync_bn.')
        if any(isinstance(module, nn.SyncBatchNorm) for module in model.modules()):
            self.logger.warning('SyncBN needs GPUs, so each process normalizes its own batch.')
            model = revert_sync_batchnorm(model)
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

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict):
            optimizer = optim_wrapper.get('optimizer')
            kind = optimizer.get('type') if isinstance(optimizer, dict) else None
            with OPTIMIZERS.switch_scope_and_registry(None) as known:
                if isinstance(kind, str) and known.get(kind) is None:
                    raise InputError(f'There is no optimizer {kind!r}. Check its spelling.')
            if optim_wrapper.get('type') == 'AmpOptimWrapper' and get_device() in ('cpu', 'mps'):
                raise InputError(
                    f'fp16 training needs CUDA, and this run is on {get_device()}. Drop --amp, '
                    "or set optim_wrapper.type='OptimWrapper' and remove its dtype."
                )
        return super().build_optim_wrapper(optim_wrapper)

    @dist.master_only
    def dump_config(self) -> None:
        name = Path(self.cfg.filename or f'{self.timestamp}.py').with_suffix('.py').name
        path = Path(self.work_dir, name)
        if path.exists():
            is_source = Path(self.cfg.filename or '').resolve() == path.resolve()
            if is_source or not path.read_bytes().startswith(DUMP_HEADER.encode()):
                path = Path(self.log_dir, name)  # that file is the user's
        write_text(path, DUMP_HEADER + escape_templates(self.cfg.pretty_text))

    def _init_model_weights(self) -> None:
        with restricted_loading():  # any part's `init_cfg` may name a file
            super()._init_model_weights()

    def _maybe_compile(self, target: str) -> None:
        # The heads' code depends on the data, and would break into dozens of graphs.
        if (options := self.cfg.get('compile')) not in (None, False):
            compile_backbone(self.bare_model.backbone, **({} if options is True else options))
            self.logger.info('Compiling the backbone: the first iteration will take minutes.')


def _loading_later(model: Any) -> Any:
    """A run that has other weights must not need the backbone's file, which may be gone."""
    backbone = model.get('backbone')
    file = backbone.get('pretrained') if is_evit(backbone) else None
    if not isinstance(file, str) or file == 'auto' or backbone.get('init_cfg'):
        return model
    start = dict(pretrained=None, init_cfg=dict(type='Pretrained', checkpoint=file))
    return type(model)(model, backbone=type(backbone)(backbone, **start))


def _uses_tensorboard(cfg: Any) -> bool:
    return bool(cfg.get('tensorboard', True) and find_spec('tensorboard'))
