"""Fitted polynomials, with errors measured on runs that played no part in choosing them."""

import math
from collections.abc import Callable, Sequence
from typing import final

import attrs
import numpy as np

from venule.contracts.arrays import Floats, Ints
from venule_plugins.surrogates.chaos.basis import Points, Terms, distinct
from venule_plugins.surrogates.chaos.regression import Regression, amplification

Selector = Callable[[Points, Floats], Terms]
"""Chooses terms for (n, k) targets."""

SELECTION_RUNS = 8192
_FOLDS = 5
_HELD_OUT_RUNS = 400
_FEWEST_HELD_OUT = 50
_NEGLIGIBLE, _SMALL = 1e-5, 1e-2  # shares of the variance
_FOLDS_IF_SMALL = 3
_BEHIND = 1.5  # times the leader's error
_COMPONENTS = 12


@final
@attrs.frozen(eq=False)
class Polynomial:
    """Terms and their (p, points) coefficients."""

    terms: Terms
    coefficients: Floats

    def __call__(self, points: Points) -> Floats:
        return points.combine(self.terms, self.coefficients)


def least_squares(points: Points, terms: Terms, targets: Floats) -> Polynomial:
    """The polynomial on these terms that fits the targets best."""
    return Polynomial(terms, Regression(points, terms).solve(targets))


def average(polynomials: Sequence[Polynomial]) -> Polynomial:
    """The mean of polynomials. The first one's terms come first, in their order."""
    terms, where = distinct(np.vstack([each.terms for each in polynomials]))
    given = np.vstack([each.coefficients for each in polynomials])
    coefficients = np.zeros((len(terms), given.shape[1]))
    np.add.at(coefficients, where, given / len(polynomials))
    return Polynomial(terms, coefficients)


@final
@attrs.frozen(eq=False)
class Fit:
    """A polynomial and the evidence on its accuracy.

    ``regression`` is on its leading terms. ``errors`` are its (m, points) errors on unseen runs,
    whose own values are ``unseen``. ``rivals`` are what other choices of runs led to.
    """

    polynomial: Polynomial
    regression: Regression
    errors: Floats
    unseen: Floats
    rivals: Sequence[Polynomial] = ()

    @property
    def q2(self) -> float:
        """The share of the unseen runs' variance that was predicted."""
        variance = self.unseen.var(axis=0).sum()
        return float(1 - mean_square(self.errors) / variance) if variance else 0.0

    @property
    def variance(self) -> float:
        """The polynomial's variance over the whole box, summed over points."""
        return float((self.polynomial.coefficients[1:] ** 2).sum())

    @property
    def amplification(self) -> float:
        """How much larger errors are over the whole box than among the runs."""
        return amplification(self.regression.inverse, len(self.regression.points))

    @property
    def box_error(self) -> float:
        """The mean squared error to expect over the whole box, summed over points."""
        return mean_square(self.errors) * self.amplification


def components(targets: Floats) -> Floats:
    """A waveform's leading principal components, which are enough to choose its terms by."""
    if targets.shape[1] == 1:
        return targets
    _, sizes, directions = np.linalg.svd(targets[:512], full_matrices=False)
    count = min(int((sizes >= 1e-7 * sizes[0]).sum()), _COMPONENTS)
    return np.asarray(targets @ directions[:count].T)


def folds(runs: int) -> list[tuple[Ints, Ints]]:
    """Pairs of rows to fit and rows to hold out, as many as it takes to measure an error.

    Each fold is a stretch of the Sobol sequence, so both parts are evenly spread.
    """
    rows = np.arange(runs)
    if runs > SELECTION_RUNS * _FOLDS // (_FOLDS - 1):
        return [(rows[:SELECTION_RUNS], rows[SELECTION_RUNS:])]
    parts = np.array_split(rows, _FOLDS)[::-1][: math.ceil(_HELD_OUT_RUNS * _FOLDS / runs)]
    return [(np.delete(rows, part), part) for part in parts]


@final
@attrs.frozen(eq=False)
class Validation:
    """The ``fits`` of the folds of ``points``, and their ``errors`` on the ``unseen`` targets.

    ``box_error`` is the mean squared error that they lead one to expect over the whole box.
    """

    points: Points
    fits: Sequence[Polynomial]
    errors: Floats
    unseen: Floats
    box_error: float = math.inf

    def vouch(self, polynomial: Polynomial, regression: Regression, targets: Floats) -> Fit:
        """Attach this evidence to the final fit on all the runs.

        If a rare event fell outside the held-out runs, the fit's own residuals are the worse
        news, and they are used instead.
        """
        residuals = targets - polynomial(regression.points)
        if (residuals**2).mean() > (self.errors**2).mean():
            return Fit(polynomial, regression, residuals, targets, self.fits)
        return Fit(polynomial, regression, self.errors, self.unseen, self.fits)


def cross_validate(select: Selector, choices: Sequence[Points], targets: Floats) -> Validation:
    """Choose and fit terms afresh in each fold, since each run helps to choose the terms.

    ``choices`` are the same runs in different bases, which race: one that is plainly behind gets
    no further folds. It all stops early once the error is too small to put the fit in doubt.
    """
    reduced = components(targets)
    variance = targets.var(axis=0).sum()

    def extend(so_far: Validation, seen: Ints, held_out: Ints) -> Validation:
        points = so_far.points[seen]
        regression = Regression(points, select(points, reduced[seen]))
        fit = Polynomial(regression.terms, regression.solve(targets[seen]))
        errors = np.vstack([so_far.errors, targets[held_out] - fit(so_far.points[held_out])])
        unseen = np.vstack([so_far.unseen, targets[held_out]])
        box_error = mean_square(errors) * amplification(regression.inverse, len(seen))
        return Validation(so_far.points, [*so_far.fits, fit], errors, unseen, box_error)

    race = [Validation(points, [], targets[:0], targets[:0]) for points in choices]
    for fold in folds(len(targets)):
        race = sorted((extend(one, *fold) for one in race), key=lambda one: one.box_error)
        if len((leader := race[0]).errors) >= _FEWEST_HELD_OUT:
            enough = _SMALL if len(leader.fits) >= _FOLDS_IF_SMALL else _NEGLIGIBLE
            if mean_square(leader.errors) <= enough * variance:
                break
            race[1:] = [one for one in race[1:] if one.box_error < _BEHIND * leader.box_error]
    return race[0]


def mean_square(errors: Floats) -> float:
    """The mean square of (n, points) errors, summed over points."""
    return float((errors**2).mean(axis=0).sum())
