"""The steps that take the place of a pipeline's LoadImageFromFile and LoadAnnotations."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import mmcv
import numpy as np
from mmcv.transforms import LoadImageFromFile
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.structures.mask import BitmapMasks
from mmengine import fileio
from pycocotools import mask as coco_mask

from .annotations import Record
from .images import ImageReader
from .masks import to_rle


def own_step(step: Any, reader: ImageReader) -> Any:
    """Ours for a step that does the usual, and else that step."""
    if type(step) in (LoadImageFromFile, LoadLabelledImage) and _reads_plain_color(step):
        return LoadLabelledImage(step, reader)
    if type(step) is LoadAnnotations and step.with_mask and step.poly2mask:
        return LoadEncodedMasks(step)
    return step


def _reads_plain_color(step: LoadImageFromFile) -> bool:
    settings = (step.color_type, step.imdecode_backend, step.ignore_empty, step.file_client_args)
    return settings == ('color', 'cv2', False, None)


class LoadLabelledImage(LoadImageFromFile):
    """Reads an image by the rules of `ImageReader`."""

    def __init__(self, stock: LoadImageFromFile, reader: ImageReader) -> None:
        super().__init__(stock.to_float32, backend_args=stock.backend_args)
        self.reader = reader

    def transform(self, results: Record) -> Record:
        path, size = results['img_path'], (results['width'], results['height'])
        if self.backend_args or '://' in path:
            image = self.reader.decode(fileio.get(path, self.backend_args), path, size)
        else:
            image = self.reader.read(path, size)
        results['img'] = image.astype(np.float32) if self.to_float32 else image
        results['img_shape'] = results['ori_shape'] = image.shape[:2]
        return results


class LoadEncodedMasks(LoadAnnotations):
    """mmdet draws every mask at the photograph's size at once, which can take gigabytes."""

    def __init__(self, stock: LoadAnnotations) -> None:
        self.__dict__.update(vars(stock))

    def _load_masks(self, results: Record) -> None:
        height, width = results['ori_shape']
        rles = [to_rle(mask, (width, height)) for mask in self._process_masks(results)]
        results['gt_masks'] = EncodedMasks(rles, height, width)


class EncodedMasks(BitmapMasks):
    """Resized one at a time. Any other use decodes them all, and is mmdet's own."""

    def __init__(self, rles: Sequence[Record], height: int, width: int) -> None:
        self.rles, self.height, self.width = rles, height, width

    @cached_property
    def masks(self) -> np.ndarray:
        return BitmapMasks(list(self._decoded()), self.height, self.width).masks

    def __len__(self) -> int:
        return len(self.rles) if self._is_encoded else super().__len__()

    def __getitem__(self, index: Any) -> BitmapMasks:
        if not self._is_encoded:
            return super().__getitem__(index)
        chosen = np.atleast_1d(np.arange(len(self))[index])
        return EncodedMasks([self.rles[i] for i in chosen], self.height, self.width)

    def rescale(self, scale: Any, interpolation: str = 'nearest') -> BitmapMasks:
        return self.resize(mmcv.rescale_size((self.width, self.height), scale)[::-1], interpolation)

    def resize(self, out_shape: tuple[int, int], interpolation: str = 'nearest') -> BitmapMasks:
        if not self._is_encoded:
            return super().resize(out_shape, interpolation)
        size = out_shape[::-1]
        masks = [mmcv.imresize(mask, size, interpolation=interpolation) for mask in self._decoded()]
        return BitmapMasks(masks, *out_shape)

    @classmethod
    def cat(cls, masks: Sequence[BitmapMasks]) -> BitmapMasks:
        return BitmapMasks.cat(masks)

    @property
    def _is_encoded(self) -> bool:
        return 'masks' not in vars(self)  # once decoded, a step may have drawn on them

    def _decoded(self) -> Iterator[np.ndarray]:
        return map(coco_mask.decode, self.rles)
