"""Train a batch of networks at once, with weight decay, early stopping and shrinkage."""

from collections.abc import Iterator, Sequence
from typing import final

import attrs
import numpy as np

from venule.contracts.arrays import Floats
from venule.estimation.splits import Split
from venule_plugins.estimators.networks.descent import Descent
from venule_plugins.estimators.networks.layers import Layers, Reals
from venule_plugins.estimators.networks.losses import Loss

_BLOCK = 2**17  # activations held at once, which then stay in the processor's cache
_BIAS_PRIOR = 0.25
_WARM_UP = 20  # epochs; before these, a network orders the rows much as its random start does
_SHRINKAGES = np.linspace(0.1, 1, 10)
_PROGRESS = 0.002  # the least fall in validation error, as a share, that renews the patience


@final
@attrs.frozen
class Lesson:
    """Rows to learn: ``columns`` as `as_columns` gives them, and (outputs, rows) ``targets``."""

    layers: Layers
    loss: Loss
    columns: Reals
    targets: Reals

    def errors(self, weights: Reals) -> Floats:
        """The mean error of each network, in one product for a whole population."""
        weights = weights.astype(self.columns.dtype)
        total = np.zeros(len(weights))
        for rows in self._blocks(len(weights)):
            outputs = self.layers.forward(weights, self.columns[:, rows])[1]
            total += self.loss.errors(outputs, self.targets[:, rows])[0].sum(axis=1)
        return total / int(self.targets.shape[1])

    def assess(self, weights: Reals, shares: Reals, prior: Reals) -> tuple[Reals, Reals, Reals]:
        """Each network's cost, the cost's gradient, and its validation error.

        ``shares`` is (2, networks, rows): a row's share in the mean learning error, and in the
        mean validation error. The cost is the loss's surprise plus ``prior`` · weights² / 2.
        """
        means = np.zeros(shares.shape[:2], weights.dtype)
        gradients = np.zeros_like(weights)
        for rows in self._blocks(len(weights)):
            columns = self.columns[:, rows]
            activations, outputs = self.layers.forward(weights, columns)
            errors, slopes = self.loss.errors(outputs, self.targets[:, rows])
            means += np.vecdot(shares[..., rows], errors)
            slopes *= shares[0, :, None, rows]
            gradients += self.layers.backward(weights, columns, activations, slopes)
        surprise, factor = self.loss.surprise(means[0])
        pull = prior * weights
        return surprise + np.vecdot(pull, weights) / 2, gradients * factor[:, None] + pull, means[1]

    def _blocks(self, networks: int) -> Iterator[slice]:
        step = max(_BLOCK // (networks * self.layers.hidden), 256)
        return (slice(start, start + step) for start in range(0, self.targets.shape[1], step))


def train(
    lesson: Lesson,
    starts: Floats,
    decays: Sequence[float],
    folds: Sequence[Split],
    epochs: int,
    patience: int,
) -> tuple[Floats, Floats]:
    """Train (trials, folds, size) starting weights, with a decay for each trial.

    Returns each trial's weights at the epoch of its least validation error, and that error. It is
    the mean over the folds, because one fold's few rows would stop at a lucky epoch. An epoch is
    one gradient on all rows, and ``patience`` of them without progress end the training.
    """
    precision, layers = lesson.columns.dtype, lesson.layers
    shares = np.zeros((2, len(folds), lesson.targets.shape[1]), precision)
    for fold, split in enumerate(folds):
        for side, rows in enumerate(split):
            shares[side, fold, rows] = 1 / len(rows)
    shares = np.tile(shares, (1, len(starts), 1))
    # These are inverse variances of normal priors. Growing with the inputs, they keep the
    # expected spread of a hidden unit's sum the same however many inputs there are.
    priors = [layers.fill(decay * layers.inputs, decay, _BIAS_PRIOR) for decay in decays]
    prior = np.array([p / len(learning) for p in priors for learning, _ in folds], precision)

    weights = starts.reshape(-1, layers.size).astype(precision)
    costs, gradients, reached = lesson.assess(weights, shares, prior)
    descent = Descent(weights, costs, gradients)
    best, least = starts.copy(), np.full(len(starts), np.inf)
    mark, marked = np.inf, 0
    for epoch in range(epochs):
        costs, gradients, errors = lesson.assess(descent.trial, shares, prior)
        np.copyto(reached, errors, where=descent.tell(costs, gradients))
        if epoch + 1 < min(_WARM_UP, epochs):
            continue
        errors = reached.reshape(len(starts), -1).mean(axis=1)
        better = errors < least
        best[better], least[better] = descent.points.reshape(starts.shape)[better], errors[better]
        if least.sum() < (1 - _PROGRESS) * mark:
            mark, marked = least.sum(), epoch
        if epoch - marked >= patience:
            break
    return best, least


def shrink(lesson: Lesson, weights: Floats, folds: Sequence[Split]) -> Floats:
    """The folds' networks, drawn towards a constant as far as suits their validation rows.

    Where there is little to learn, this removes false confidence and keeps the rows' order.
    """
    layers, loss = lesson.layers, lesson.loss
    errors = np.zeros(len(_SHRINKAGES))
    constant = loss.best_constant(lesson.targets)[:, None]
    for network, (_, rows) in zip(weights, folds, strict=True):
        outputs = layers.forward(network[None], lesson.columns[:, rows])[1]
        shrunk = constant + _SHRINKAGES[:, None, None] * (outputs - constant)
        errors += loss.errors(shrunk, lesson.targets[:, rows])[0].sum(axis=1)
    share, weights = _SHRINKAGES[errors.argmin()], weights.copy()
    _, second, bias = layers.split(weights)
    second *= share
    bias += (1 - share) * (constant - bias)
    return weights
