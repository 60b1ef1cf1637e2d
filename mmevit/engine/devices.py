"""Choose a run's device, start its processes, and wrap its model for distributed training."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from mmengine import dist
from mmengine.device import get_device
from mmengine.model import revert_sync_batchnorm
from torch import Tensor, nn

from ..compat import cpu_distributed
from ..compat.device import is_device_chosen, set_device
from ..config.building import Task, task_of
from ..utils.console import warn
from ..utils.errors import InputError
from ..utils.machine import check_gpu_is_usable
from ..utils.modules import check_norms_are_plain
from .optimizer import unfrozen


def check_device(cfg: Mapping[str, Any]) -> None:
    """Refuse a GPU that cannot run the model. On a Mac, move a detector to the CPU."""
    if not is_device_chosen():
        check_gpu_is_usable()
    # mmengine's InstanceData refuses an Apple GPU's tensors as indices.
    if get_device() == 'mps' and task_of(cfg) is Task.DETECTION:
        if is_device_chosen():
            raise InputError("mmdet's detectors do not run on an Apple GPU. Use the device cpu.")
        set_device('cpu')


def start_processes(launcher: str, dist_cfg: Mapping[str, Any]) -> None:
    """Do what mmengine's launchers leave out: choose each MPI rank's GPU, and support the CPU."""
    if launcher == 'mpi' and 'OMPI_COMM_WORLD_LOCAL_RANK' in os.environ:
        os.environ['LOCAL_RANK'] = os.environ['OMPI_COMM_WORLD_LOCAL_RANK']
    if launcher != 'none' and not dist.is_distributed() and get_device() == 'cpu':
        cpu_distributed.init_gloo(launcher, **dist_cfg)


def wrap_model(
    runner: Any, model: nn.Module, wrapper_cfg: dict | None, stock_wrap: Callable
) -> nn.Module:
    """Wrap the model with `stock_wrap`, which is `Runner.wrap_model`, also on the CPU."""
    if runner.cfg.get('sync_bn'):
        check_norms_are_plain(model)
    if runner.distributed and get_device() == 'cpu' and not wrapper_cfg:
        wrapped = _wrap_on_cpu(model, runner.cfg, stock_wrap)
    else:
        wrapped = stock_wrap(wrapper_cfg, model)
    if isinstance(wrapped, nn.parallel.DistributedDataParallel):
        # DDP averages only the gradients of parameters that were trainable when it was built.
        with unfrozen(wrapped.parameters()) as frozen:
            for parameter in frozen:
                parameter.register_hook(_mean_over_ranks)
    return wrapped


def _wrap_on_cpu(model: nn.Module, cfg: Mapping[str, Any], stock_wrap: Callable) -> nn.Module:
    if cfg.get('sync_bn'):
        raise InputError('SyncBN needs GPUs, and this run is on the CPU. Remove sync_bn.')
    if any(isinstance(module, nn.SyncBatchNorm) for module in model.modules()):
        warn('SyncBN needs GPUs, so each process normalizes its own batch.')
        model = revert_sync_batchnorm(model)
    unused = cfg.get('find_unused_parameters', False)
    options = dict(device_ids=None, broadcast_buffers=False, find_unused_parameters=unused)
    wrapped = stock_wrap(options, model)
    wrapped.register_comm_hook(None, cpu_distributed.mean_in_rank_order)
    return wrapped


def _mean_over_ranks(gradient: Tensor) -> Tensor:
    mean = gradient.clone()
    dist.all_reduce(mean, 'mean')
    return mean
