"""Run several processes on the CPU. mmengine 0.10's launchers assume CUDA."""

from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from mmengine.dist import init_dist


def init_gloo(launcher: str, **options: Any) -> None:
    with (
        mock.patch.object(torch.cuda, 'set_device'),
        mock.patch.object(torch.cuda, 'device_count', return_value=1),
    ):
        init_dist(launcher, **options | {'backend': 'gloo'})


def mean_in_rank_order(state: None, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    """A DDP hook whose rounding is the same after a resume.

    gloo's order of addition depends on a gradient's place in its bucket, and DDP rearranges the
    buckets after a process's first step.
    """
    own = bucket.buffer()
    parts = [torch.empty_like(own) for _ in range(dist.get_world_size())]
    gathered = dist.all_gather(parts, own, async_op=True).get_future()
    return gathered.then(lambda _: sum(parts[1:], parts[0]) / len(parts))
