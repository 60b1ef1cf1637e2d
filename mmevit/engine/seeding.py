"""Seed the random generators from the position in the run, so that no RNG state is stored."""

import hashlib
import random

import numpy as np
import torch


def seed_cpu(*position: object) -> int:
    digest = hashlib.blake2b(repr(position).encode(), digest_size=8).digest()
    seed = int.from_bytes(digest, 'little')
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))
    torch.default_generator.manual_seed(seed)
    return seed


def seed_all(*position: object) -> None:
    torch.manual_seed(seed_cpu(*position))  # the accelerators' generators too
