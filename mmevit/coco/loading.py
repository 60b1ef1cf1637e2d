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


def replace_step(step: Any, reader: ImageReader, strict: bool) -> Any:
    """Return mmevit's step in place of a stock loading step, and any other step unchanged."""
    if type(step) in (LoadImageFromFile, LoadLabelledImage) and _has_usual_settings(step):
        return LoadLabelledImage(step, reader, strict)
    if type(step) is LoadAnnotations and step.with_mask and step.poly2mask:
        return LoadEncodedMasks(step)
    return step


def _has_usual_settings(step: LoadImageFromFile) -> bool:
    settings = (step.imdecode_backend, step.ignore_empty, step.file_client_args)
    return step.color_type in ('color', 'grayscale') and settings == ('cv2', False, None)


class LoadLabelledImage(LoadImageFromFile):
    """Reads an image with an `ImageReader`."""

    def __init__(self, stock: LoadImageFromFile, reader: ImageReader, strict: bool) -> None:
        super().__init__(stock.to_float32, stock.color_type, backend_args=stock.backend_args)
        self.reader, self.strict = reader, strict

    def transform(self, results: Record) -> Record:
        path, size = results['img_path'], (results['width'], results['height'])
        gray = self.color_type == 'grayscale'
        if self.backend_args or '://' in path:
            data = fileio.get(path, self.backend_args)
            image = self.reader.decode(data, path, size, self.strict, gray)
        else:
            image = self.reader.read(path, size, self.strict, gray)
        results['img'] = image.astype(np.float32) if self.to_float32 else image
        results['img_shape'] = results['ori_shape'] = image.shape[:2]
        return results


class LoadEncodedMasks(LoadAnnotations):
    """Keeps masks as RLEs. mmdet decodes all of them at full size, which can take gigabytes."""

    def __init__(self, stock: LoadAnnotations) -> None:
        self.__dict__.update(vars(stock))

    def _load_masks(self, results: Record) -> None:
        height, width = results['ori_shape']
        rles = [to_rle(mask, (width, height)) for mask in self._process_masks(results)]
        results['gt_masks'] = EncodedMasks(rles, height, width)


class EncodedMasks(BitmapMasks):
    """RLEs that are resized one at a time. Any other use decodes them all, as in mmdet."""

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
