"""Randomness that depends only on the seed and the position in the run, so that none is stored."""

import hashlib
import random
from collections.abc import Generator
from itertools import islice
from typing import Any

import numpy as np
import torch
from mmengine.dist import get_rank
from torch.utils.data import DataLoader, Dataset


def seed_cpu(*position: object) -> int:
    digest = hashlib.blake2b(repr(position).encode(), digest_size=8).digest()
    seed = int.from_bytes(digest, 'little')
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))
    torch.default_generator.manual_seed(seed)
    return seed


def seed_all(*position: object) -> None:
    torch.manual_seed(seed_cpu(*position))  # the accelerators' generators too


class SeededSamples(Dataset):
    """Seeds each sample's augmentation, whichever worker loads it."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def __getitem__(self, key: tuple[Any, tuple]) -> Any:
        index, position = key
        seed_cpu(*position)
        return self.dataset[index]


def epoch_batches(
    loader: DataLoader, seed: int, epoch: int, start: int, fill_single: bool
) -> Generator:
    """The batches of one epoch from batch `start` on. Those before it are never loaded.

    With `fill_single`, a last batch of one picture gets a second view of it.
    """
    seed_cpu('order', seed, epoch)
    # Asking for one batch too many lets mmdet's sampler empty its buckets for the next epoch.
    order = list(islice(loader.batch_sampler or (), len(loader) + 1))[: len(loader)]
    if fill_single and (loader.batch_size or 0) > 1 and len(order[-1]) == 1:
        order[-1] *= 2
    keys = [
        [(index, ('sample', seed, epoch, get_rank(), b, i)) for i, index in enumerate(order[b])]
        for b in range(start, len(order))
    ]
    # A new loader, and so new workers, each epoch: they see what hooks did to the pipeline.
    yield from DataLoader(
        SeededSamples(loader.dataset),
        batch_sampler=keys,
        num_workers=loader.num_workers,
        collate_fn=loader.collate_fn,
        pin_memory=loader.pin_memory,
        timeout=loader.timeout,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
        prefetch_factor=loader.prefetch_factor,
    )
