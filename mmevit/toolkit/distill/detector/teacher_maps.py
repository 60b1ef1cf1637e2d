"""A teacher's features, computed once for each image and resampled for each crop of it."""

import hashlib
import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures import DetDataSample
from torch import Tensor

from ....utils.files import atomic
from ....utils.machine import cpu_has_bf16
from ..distiller import STRIDE
from ..teacher import Teacher


@TRANSFORMS.register_module()
class EViTLoadTeacherMap(BaseTransform):
    """Add `teacher_map`, the whole image's features. Put it before any crop or flip.

    Args:
        teacher: A model's name on the Hugging Face Hub, or a folder that holds one.
        cache: The folder that keeps the maps. With DINOv2-Small each takes about 170 kB.
        patches: About how many cells a map has.
    """

    def __init__(self, teacher: str, cache: str, patches: int = 224) -> None:
        self.name, self.cache, self.patches = teacher, Path(cache), patches

    @cached_property
    def teacher(self) -> Teacher:
        return Teacher(self.name)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        bgr = results['img']
        key = hashlib.sha256(f'{self.name} {self.patches} {bgr.shape}'.encode() + bgr.tobytes())
        path = self.cache / f'{key.hexdigest()[:32]}.npy'
        if not path.exists():
            with atomic(path) as partial, partial.open('wb') as file:
                np.save(file, self._features(bgr))
        results['teacher_map'] = np.load(path)
        return results

    def _features(self, bgr: np.ndarray) -> np.ndarray:
        height, width = bgr.shape[:2]
        rows = max(round(math.sqrt(self.patches * height / width)), 1)
        columns = max(round(self.patches / rows), 1)
        rgb = torch.from_numpy(bgr).flip(2).permute(2, 0, 1)[None] / 255
        with torch.autocast('cpu', torch.bfloat16, enabled=cpu_has_bf16()):
            return self.teacher(rgb, (rows, columns))[0].half().numpy()


def view_targets(sample: DetDataSample, grid: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Return the teacher's features for each cell of a crop, and which cells are not padding."""
    y, x = torch.meshgrid([(torch.arange(side) + 0.5) * STRIDE for side in grid], indexing='ij')
    is_image = (y < sample.img_shape[0]) & (x < sample.img_shape[1])
    to_stored = torch.tensor(np.linalg.inv(sample.homography_matrix), dtype=torch.float32)
    points = torch.stack([x, y, torch.ones_like(x)], dim=-1) @ to_stored.T
    points = 2 * points[..., :2] / torch.tensor(sample.ori_shape[::-1]) - 1
    whole = torch.from_numpy(sample.teacher_map).float().permute(2, 0, 1)
    cells = F.grid_sample(whole[None], points[None], padding_mode='border', align_corners=False)
    return cells[0].permute(1, 2, 0), is_image
