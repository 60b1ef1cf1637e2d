"""A loaded classifier."""

from typing import Any

import numpy as np

from .predictor import Predictor
from .results import Prediction

TOP = 5


class Classifier(Predictor):
    """Predicts the five highest-scoring classes."""

    score_thr = 0.0

    def result(self, rgb: np.ndarray, output: Any) -> Prediction:
        top = output.pred_score.float().cpu().topk(min(TOP, len(self.classes)))
        labels = top.indices.numpy()
        return Prediction(rgb, top.values.numpy(), labels, self.names(labels))
