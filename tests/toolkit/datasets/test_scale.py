"""The work of reading a dataset grows in proportion to its images, and to a mask's pixels."""

import cProfile
import os
import pstats

import numpy as np
import pytest
from PIL import Image

from mmevit.toolkit.datasets.formats import png_masks
from mmevit.toolkit.datasets.reading import read_dataset
from tests.toolkit.datasets.examples import ROW, write, write_image

FRAMES = 10


def clips(root, count, is_declared):
    """Every clip has the same file names, which is the worst case for matching them."""
    for number in range(count // FRAMES):
        if number % 1000 == 0:  # a file system limits the links to one file
            sources = f'{root}{number}.png', f'{root}{number}.txt'
            write_image(sources[0], (8, 8)), write(sources[1], ROW)
        clip = f'{root}/{"train" if number % 5 else "val"}/clip{number}'
        for source, folder in zip(sources, ('images', 'labels'), strict=True):
            os.makedirs(f'{clip}/{folder}')
            for frame in range(FRAMES):
                os.link(source, f'{clip}/{folder}/{frame}{source[-4:]}')
    write(f'{root}/data.yaml', 'train: train\nval: val\n' * is_declared + 'names: [a]')


@pytest.mark.parametrize('is_declared', [True, False])
@pytest.mark.parametrize('fewest', [100, pytest.param(10_000, marks=pytest.mark.slow)])
def test_ten_times_the_images_take_ten_times_the_calls(fewest, is_declared):
    calls = []
    for count in (fewest, 10 * fewest):
        clips(f'set{count}', count, is_declared)
        with cProfile.Profile() as profile:
            summary = read_dataset(f'set{count}').summary()
        assert [counts.used for counts in summary.files] == [count, count]
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[1] < 11 * calls[0]


def test_a_mask_costs_no_pass_for_each_object(monkeypatch):
    class Counted(np.ndarray):
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            pixels_read[-1] += self.size
            return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

    pixels_read, decode = [], png_masks._pixels
    monkeypatch.setattr(png_masks, '_pixels', lambda image: decode(image).view(Counted))
    for side in (1, 32):
        ids = np.arange(1, side**2 + 1, dtype=np.uint16).reshape(side, side)
        mask = np.kron(ids, np.pad(np.ones((512 // side,) * 2, np.uint16), 256 // side))
        mask[0, 0] = 5000  # so that neither is a binary mask
        write_image(f'{side}/images/a.png', mask.shape), os.mkdir(f'{side}/masks')
        Image.fromarray(mask).save(f'{side}/masks/a.png')
        pixels_read.append(0)
        assert len(read_dataset(str(side)).split().labels.annotations) == side**2 + 1
    assert 0 < pixels_read[1] < 2 * pixels_read[0]
