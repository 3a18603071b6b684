"""Grow a network of Gaussian neurons by adding and deleting, with its weights found directly.

    for each learning row, in rank-gap order:
        add a neuron centred on it, and find the least-squares weights
        keep it if the validation error fell; otherwise delete it
        stop after too many deletions in a row

The paper takes a pseudo-inverse for each neuron. Here a QR factorisation is extended instead,
which gives the same weights in time proportional to rows × neurons.
"""

import functools
import heapq
from collections.abc import Iterator
from typing import final

import attrs
import numpy as np
from scipy.linalg import solve_triangular

from venule.contracts.arrays import Floats
from venule.estimation.splits import Split

# A neuron is deleted if less than this share of its activations is new. Past that, weights grow
# so large that their sum loses its digits.
_LEAST_NEW = 1e-7
_LEAST_EXPONENT = -200.0  # products of smaller activations are denormal, and slow
_BATCH = 32


@attrs.frozen
class StopRule:
    """Stop after ``proposals`` neurons were tried, or ``patience`` in a row were deleted, or
    one raised the validation error by more than the share ``tolerance``."""

    proposals: int
    patience: int
    tolerance: float


@attrs.frozen
class Grown:
    """A network, ``bias + weights @ activations``, and the score by which widths are compared.

    ``score`` is the validation mean squared error, raised for each neuron. Those rows chose the
    neurons, so their bare error favours narrow networks with many lucky ones.
    """

    centres: Floats
    weights: Floats
    bias: float
    score: float


@functools.lru_cache(maxsize=32)
def rank_gap_order(count: int, most: int) -> tuple[int, ...]:
    """At most ``most`` of ``count`` ranks: both ends, then the middle of the widest, lowest gap."""
    ranks = sorted({0, count - 1})[:most]
    gaps = [(1 - count, 0, count - 1)]
    while len(ranks) < min(count, most):
        _, low, high = heapq.heappop(gaps)
        ranks.append(middle := (low + high) // 2)
        heapq.heappush(gaps, (low - middle, low, middle))
        heapq.heappush(gaps, (middle - high, middle, high))
    return tuple(ranks)


def activations(centres: Floats, inputs: Floats, width: float) -> Floats:
    """exp(−‖input − centre‖² / 2σ²), as (centres, inputs)."""
    exponents = centres @ inputs.T
    exponents -= np.vecdot(inputs, inputs) / 2
    exponents -= np.vecdot(centres, centres)[:, None] / 2
    exponents *= width**-2.0
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)


def grow(inputs: Floats, target: Floats, split: Split, width: float, rule: StopRule) -> Grown:
    """The best network of this width on (n, d) inputs, given its learning and validation rows."""
    learning, rows = split[0], np.concatenate(split)
    by_rank = learning[np.argsort(target[learning], kind="stable")]
    centres = inputs[by_rank[list(rank_gap_order(len(learning), rule.proposals))]]
    fit = GrowingFit(target[rows], len(learning), len(centres))
    kept: list[int] = []
    deleted = 0
    for proposal, column in enumerate(_columns(centres, inputs[rows], width)):
        error = fit.offer(column)
        if error < fit.error:
            fit.keep()
            kept.append(proposal)
            deleted = 0
            continue
        deleted += 1
        if deleted >= rule.patience or error - fit.error > rule.tolerance * fit.error:
            break
    weights = fit.weights()
    score = fit.error * (1 + len(kept) / (2 * len(split[1])))
    return Grown(centres[kept], weights[1:], weights[0], score)


def _columns(centres: Floats, inputs: Floats, width: float) -> Iterator[Floats]:
    for start in range(0, len(centres), _BATCH):
        yield from activations(centres[start : start + _BATCH], inputs, width)


@final
class GrowingFit:
    """Least squares on a constant and up to ``capacity`` columns, which come one at a time.

    The first ``learning`` rows set the weights, and ``error`` is the mean squared error of the
    rest. Those rows go through the same Gram-Schmidt steps, so scoring a column needs no weights.
    """

    def __init__(self, target: Floats, learning: int, capacity: int) -> None:
        self._learning = learning
        self._basis = np.empty((capacity + 1, len(target)))
        self._triangle = np.zeros((capacity + 1, capacity + 1))
        self._gains = np.empty(capacity + 1)
        self._residual = target.copy()
        self._size = 0
        self.offer(np.ones(len(target)))
        self.keep()

    def offer(self, column: Floats) -> float:
        """The validation error if this column were kept; ``error`` if it adds nothing new."""
        size, split = self._size, self._learning
        parts = self._triangle[:size, size] = self._basis[:size, :split] @ column[:split]
        new = np.subtract(column, parts @ self._basis[:size], out=self._basis[size])
        square = new[:split] @ new[:split]
        if square <= _LEAST_NEW**2 * (parts @ parts):
            return self.error
        left = (
            self._residual[split:] - (new[:split] @ self._residual[:split] / square) * new[split:]
        )
        return float(left @ left) / len(left)

    def keep(self) -> None:
        """Keep the column last offered."""
        size, split = self._size, self._learning
        new = self._basis[size]
        # Wide Gaussians are nearly parallel: only a second pass leaves the basis orthogonal.
        parts = self._basis[:size, :split] @ new[:split]
        new -= parts @ self._basis[:size]
        self._triangle[:size, size] += parts
        self._triangle[size, size] = norm = np.sqrt(new[:split] @ new[:split])
        new /= norm
        self._gains[size] = gain = new[:split] @ self._residual[:split]
        self._residual -= gain * new
        self._size += 1
        left = self._residual[split:]
        self.error: float = float(left @ left) / len(left)

    def weights(self) -> Floats:
        """The constant's weight, then that of each kept column."""
        size = self._size
        return np.asarray(solve_triangular(self._triangle[:size, :size], self._gains[:size]), float)
