"""How near a student's features are to its teacher's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch.nn.functional as F
from mmengine.evaluator import BaseMetric


class EViTFeatureMetric(BaseMetric):
    """The cosine similarity of the two at each patch, averaged: 0 for chance and 1 for a copy."""

    default_prefix = 'held_out'

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            similarity = F.cosine_similarity(sample['student'], sample['teacher'], dim=-1)
            self.results.append(similarity.mean().item())

    def compute_metrics(self, results: list) -> dict[str, float]:
        return {'similarity': float(np.mean(results))}
