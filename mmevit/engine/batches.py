"""Iterate over a run's batches from any position, without loading those before it."""

from collections.abc import Generator, Iterable, Iterator
from itertools import count, islice
from typing import Any

from mmengine.dist import get_rank
from torch.utils.data import DataLoader, Dataset

from ..compat.loaders import iter_with_signals_blocked
from ..utils.errors import InputError
from .seeding import seed_cpu


def epoch_batches(
    loader: DataLoader, seed: int, epoch: int, start: int, duplicate_single_image: bool
) -> Generator:
    """Return an epoch's batches from batch `start` on.

    With `duplicate_single_image`, a batch of one image gets a second augmented copy of it.
    """
    seed_cpu('order', seed, epoch)
    # Asking for one batch too many lets mmdet's sampler empty its buckets for the next epoch.
    order = list(islice(loader.batch_sampler or (), len(loader) + 1))[: len(loader)]
    # Each epoch has new workers, so that they see what hooks have done to the pipeline.
    return _load(loader, order, (seed, epoch), start, duplicate_single_image)


def endless_batches(
    loader: DataLoader, seed: int, start: int, duplicate_single_image: bool
) -> Generator:
    """Return the batches of an iteration-based run from iteration `start` on."""
    return _load(loader, _endless_order(loader, seed), (seed, 0), start, duplicate_single_image)


def _endless_order(loader: DataLoader, seed: int) -> Iterator[list]:
    """Yield the indices of each batch, and restart a sampler that ends, as for a new epoch."""
    sampler = getattr(loader.batch_sampler, 'sampler', loader.sampler)
    for epoch in count():
        if hasattr(sampler, 'set_epoch'):
            sampler.set_epoch(epoch)
        seed_cpu('order', seed, epoch)
        drawn = 0
        for drawn, indices in enumerate(loader.batch_sampler or (), start=1):
            yield indices
            seed_cpu('order', seed, epoch, drawn)  # some samplers draw anew for each batch
        if not drawn:
            raise InputError('The training data fills no batch. Lower train_dataloader.batch_size.')


def _load(
    loader: DataLoader,
    order: Iterable[list],
    position: tuple,
    start: int,
    duplicate_single_image: bool,
) -> Generator:
    """Iterate a new DataLoader with the settings of `loader`, whose indices each carry a seed."""

    def keys(number: int, indices: list) -> list[tuple[Any, tuple]]:
        if duplicate_single_image and (loader.batch_size or 0) > 1 and len(indices) == 1:
            indices = indices * 2
        seed_key = ('sample', *position, get_rank(), number)
        return [(index, (*seed_key, i)) for i, index in enumerate(indices)]

    seeded = DataLoader(
        SeededSamples(loader.dataset),
        batch_sampler=(keys(*each) for each in islice(enumerate(order), start, None)),
        num_workers=loader.num_workers,
        collate_fn=loader.collate_fn,
        pin_memory=loader.pin_memory,
        timeout=loader.timeout,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
        prefetch_factor=loader.prefetch_factor,
    )
    yield from iter_with_signals_blocked(seeded)


class SeededSamples(Dataset):
    """Seeds each sample's augmentation, whichever worker loads it."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def __getitem__(self, key: tuple[Any, tuple]) -> Any:
        index, position = key
        seed_cpu(*position)
        return self.dataset[index]
