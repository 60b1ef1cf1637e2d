"""Images without labels, for distillation, in bounded memory."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.dataset import Compose
from torch.utils.data import Dataset

from ...coco.images import ImageReader
from ...coco.labelled_images import image_problems
from ...utils.console import warn
from ...utils.errors import InputError, first_few
from ..datasets.image_inputs import find_images
from ..datasets.reading import holds_labels, read_dataset

HELD_OUT = 4
KEPT_BYTES = 200e6  # a cache of downscaled photographs, which are slow to decode
ATTEMPTS = 100  # at sampling a readable image


class EViTUnlabelledDataset(Dataset):
    """Random crops of the training images, or the few images held out for validation.

    Args:
        inputs: Folders, image files and labelled datasets, relative to `data_root`.
        pipeline: The steps from a decoded image to the model's input.
        samples: The number of crops in an epoch. None gives the held-out images.
        data_root: The folder that relative paths start from.
        images: The folder of the images that COCO files list. By default they are looked for
            around each file.
        bit_depth: How many bits of a 16-bit image hold data.
        shrink_to: Larger images are resized to this shorter side, which is enough for the crops.
        split: The split of a labelled dataset to take. By default its training images.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        pipeline: Sequence[dict],
        samples: int | None = None,
        data_root: str = '',
        images: str | None = None,
        bit_depth: int | None = None,
        shrink_to: int = 1024,
        split: str | None = None,
    ) -> None:
        self.pipeline = Compose(pipeline)
        self.samples = samples
        self.shrink_to = shrink_to
        self._shrunk: dict[str, np.ndarray] = {}
        self.reader = ImageReader('apply', bit_depth)
        inputs = [os.path.join(data_root, path) for path in inputs]
        paths = list_images(inputs, images and os.path.join(data_root, images), split)
        held_out = self._hold_out(paths)
        self.paths = self._readable(sorted(set(paths) - set(held_out))) if samples else held_out
        if not self.paths:
            raise InputError(
                f'{first_few(inputs)} holds fewer than two images that can be read. '
                'Distillation needs dozens, and gains from thousands.'
            )
        self.metainfo = {'pictures': len(self.paths)}

    def __len__(self) -> int:
        return self.samples or len(self.paths)

    def __getitem__(self, index: int) -> Any:
        pixels = self._random_image() if self.samples else self._read(self.paths[index])
        return self.pipeline({'img': pixels})

    def _hold_out(self, paths: list[str]) -> list[str]:
        """Choose a few readable images, the same ones for every split and rank."""
        count = min(HELD_OUT, max(len(paths) // 10, 1))
        chosen: list[str] = []
        for index in np.random.RandomState(0).permutation(len(paths)):
            if len(chosen) == count:
                break
            if not image_problems([paths[index]], self.reader.read, 'Checking images'):
                chosen.append(paths[index])
        return chosen

    def _readable(self, paths: list[str]) -> list[str]:
        readable = set()

        def probe(path: str) -> None:
            self.reader.check(path)
            readable.add(path)

        for problem in image_problems(paths, probe, 'Checking images'):
            warn(f'Skipping an image: {problem}')
        return sorted(readable)

    def _read(self, path: str) -> np.ndarray:
        if path in self._shrunk:
            return self._shrunk[path].copy()
        pixels, was_reduced = self.reader.read_reduced(path, self.shrink_to)
        if was_reduced and sum(kept.nbytes for kept in self._shrunk.values()) < KEPT_BYTES:
            self._shrunk[path] = pixels.copy()
        return pixels

    def _random_image(self) -> np.ndarray:
        for _ in range(ATTEMPTS):
            try:
                return self._read(self.paths[np.random.randint(len(self.paths))])
            except InputError as error:
                warn(f'Skipping an image: {error}')
        raise InputError('Hardly any of the images can be read. Replace those named above.')


def list_images(
    inputs: Sequence[str], images: str | None = None, split: str | None = None
) -> list[str]:
    """List all the images of a plain folder, and one split (train) of a labelled dataset."""
    paths, labelled = [], [path for path in inputs if os.path.exists(path) and holds_labels(path)]
    if split and not labelled:
        raise InputError(f'{first_few(inputs)} has no labels, and so no splits. Drop --split.')
    if plain := [path for path in inputs if path not in labelled]:
        paths += find_images(plain)
    for path in labelled:
        data = read_dataset(path, images, need_images=False).with_images()
        paths += (data.split(split) if split else data.training_split()).paths()
    return sorted(set(map(os.path.abspath, paths)))
