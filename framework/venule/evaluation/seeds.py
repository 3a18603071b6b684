"""Random streams that follow from a study's one seed."""

import hashlib

import numpy as np

from venule.contracts.arrays import Ints
from venule.evaluation.budget import check_count


def stream(seed: int, *purpose: int) -> np.random.Generator:
    """The generator for one purpose of a study. Different purposes are independent."""
    entropy = check_count("seed", seed, 0, 2**63 - 1)
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=purpose))


def row_seeds(generator: np.random.Generator, rows: int) -> Ints:
    """A seed for each run of a noisy model, small enough for any library to accept."""
    return generator.integers(2**32, size=rows)


def label_key(label: object) -> int:
    """A `stream` purpose for a label, such as a patient's id. It is the same in every process."""
    return int.from_bytes(hashlib.sha256(str(label).encode()).digest()[:8])
