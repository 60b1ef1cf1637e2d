"""The similarity of the student's features to the teacher's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch.nn.functional as F
from mmengine.evaluator import BaseMetric


class EViTFeatureMetric(BaseMetric):
    """The mean cosine similarity over all patches: 0 by chance, and 1 for equal features."""

    default_prefix = 'held_out'

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            similarity = F.cosine_similarity(sample['student'], sample['teacher'], dim=-1)
            self.results.append(similarity.mean().item())

    def compute_metrics(self, results: list) -> dict[str, float]:
        return {'similarity': float(np.mean(results))}
