"""A loaded model for semantic segmentation."""

import math
from typing import Any

import cv2
import numpy as np
import torch
from pycocotools import mask as coco_mask

from ...coco.masks import as_text
from .predictor import Predictor, Prepared
from .results import Segmentation

MOST_LOGITS = 2**27  # mmseg upsamples the logits of every class to the image's size


class Segmenter(Predictor):
    """Predicts a class for each pixel."""

    score_thr = 0.0

    def prepare(self, pixels: np.ndarray, source: object = None) -> Prepared:
        prepared = super().prepare(pixels, source)
        sample = prepared.sample['data_samples']
        fitting = MOST_LOGITS / len(self.classes)
        shrink = math.sqrt(max(fitting, math.prod(sample.img_shape)) / math.prod(sample.ori_shape))
        if shrink < 1:
            sample.set_metainfo({'ori_shape': [math.ceil(n * shrink) for n in sample.ori_shape]})
        return prepared

    def result(self, rgb: np.ndarray, output: Any) -> Segmentation:
        chosen, logits = output.pred_sem_seg.data[0].long(), output.seg_logits.data.float()
        if len(logits) == 1:  # a binary head gives the probability of class 1
            probability = torch.where(chosen == 1, logits[0], 1 - logits[0])
        else:
            probability = logits.softmax(0).amax(0)
        small = chosen.cpu().numpy()
        pixels = np.bincount(small.ravel())
        means = np.bincount(small.ravel(), probability.cpu().numpy().ravel()) / np.maximum(
            pixels, 1
        )
        labels = np.argsort(-means, kind='stable')[: np.count_nonzero(pixels)]

        kind = np.uint8 if len(self.classes) <= 256 else np.uint16
        label_map = cv2.resize(
            small.astype(kind), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )
        masks = (np.asfortranarray(label_map == label, np.uint8) for label in labels)
        rles = [as_text(coco_mask.encode(mask)) for mask in masks]
        scores = means[labels].astype(np.float32)
        return Segmentation(rgb, scores, labels, self.names(labels), label_map, rles)
