"""Restore the aspect ratio of images that were stored as squares."""

from typing import Any

from mmdet.datasets.transforms import Resize
from mmdet.registry import DATASETS, TRANSFORMS

from ....coco.dataset import EViTCocoDataset


@DATASETS.register_module()
class EViTStretchedCocoDataset(EViTCocoDataset):
    """A COCO file in which an image's record may have `orig_width` and `orig_height`."""

    def parse_data_info(self, raw_data_info: dict[str, Any]) -> dict[str, Any]:
        image = raw_data_info['raw_img_info']
        width, height = (image.get(f'orig_{side}', image[side]) for side in ('width', 'height'))
        return super().parse_data_info(raw_data_info) | {'aspect_ratio': width / height}


@TRANSFORMS.register_module()
class EViTUnstretch(Resize):
    """Lengthen one side until the image has its `aspect_ratio`, so that no detail is lost."""

    def __init__(self) -> None:
        super().__init__(scale_factor=1.0)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        (height, width), ratio = results['img_shape'], results['aspect_ratio']
        self.scale = (max(width, round(height * ratio)), max(height, round(width / ratio)))
        return super().transform(results)
