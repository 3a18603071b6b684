"""Least squares on a given set of terms."""

from functools import cached_property
from typing import final

import numpy as np
from scipy.linalg import lapack

from venule.contracts.arrays import Floats
from venule_plugins.surrogates.chaos.basis import Points, Terms

_INFLUENCE_ROWS = 4096
_RIDGES = np.logspace(-14, 0, 8)


def gram(points: Points, terms: Terms) -> Floats:
    """The sum over the points of each product of two terms, (p, p)."""
    total = np.zeros((len(terms), len(terms)))
    for _, block in points.blocks(terms):
        total += block @ block.T
    return total


def cholesky(matrix: Floats) -> Floats:
    """The upper triangular root of a Gram matrix.

    If the runs cannot tell some terms apart, its diagonal is raised just enough to have one.
    """
    diagonal = matrix.diagonal().copy()
    for ridge in _RIDGES:
        np.fill_diagonal(matrix, diagonal * (1 + ridge))
        root, failed = lapack.dpotrf(matrix.T)
        if not failed:
            break
    return np.asarray(root)


def amplification(inverse: Floats, runs: int) -> float:
    """How much larger a typical error is over the whole box than among the runs.

    Terms are orthonormal over the box, so this is 1 if the runs fill it. It is large if the
    terms' variance lies where no run is: in a lost region, or far out in a tail.
    """
    terms = len(inverse)
    return max(float(inverse.trace()) * (runs - terms) / terms, 1.0)


def leave_one_out(residuals: Floats, leverage: Floats) -> Floats:
    """The (n, k) error at each run of a fit to all the others, with the terms held fixed."""
    return residuals / np.maximum(1 - leverage, 1e-9)[:, None]


@final
class Regression:
    """The normal equations of ``terms`` at ``points``, for any number of targets."""

    def __init__(self, points: Points, terms: Terms) -> None:
        self.points = points
        self.terms = terms
        root, _ = lapack.dtrtri(cholesky(gram(points, terms)), overwrite_c=True)
        self.inverse: Floats = root @ root.T

    def solve(self, targets: Floats) -> Floats:
        """The (p, k) coefficients that fit (n, k) targets best."""
        rough = self.inverse @ self.points.project(self.terms, targets)
        # A second pass wins back the digits that normal equations lose.
        left = targets - self.points.combine(self.terms, rough)
        return rough + self.inverse @ self.points.project(self.terms, left)

    def residuals(self, targets: Floats) -> Floats:
        """What the best fit leaves of (n, k) targets."""
        return targets - self.points.combine(self.terms, self.solve(targets))

    @cached_property
    def leverage(self) -> Floats:
        """How far each run pulls the fit towards itself, from 0 to 1."""
        blocks = (block for _, block in self.points.blocks(self.terms))
        return np.concatenate([np.einsum("pn,pn->n", self.inverse @ b, b) for b in blocks])

    @cached_property
    def influence(self) -> tuple[Floats, Floats]:
        """For the first few thousand runs: each one's weight in each coefficient, and leverage."""
        block = self.points[:_INFLUENCE_ROWS].evaluate(self.terms)
        weights = self.inverse @ block
        return weights, np.einsum("pn,pn->n", weights, block)
