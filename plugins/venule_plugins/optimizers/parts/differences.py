"""Finite differences inside the box, with every coordinate in one batch."""

import math
from collections.abc import Callable

import numpy as np

from venule.contracts.arrays import Floats


class OutOfBudget(Exception):
    """Ends a library's search from inside the function that it calls."""


def neighbours(point: Floats, noise: float) -> Floats:
    """A point one step from ``point`` along each coordinate, on the side of the box's centre."""
    return point - np.diag(np.copysign(min(math.sqrt(noise), 0.1), point))


def slopes(
    function: Callable[[Floats], Floats], point: Floats, here: Floats, near: Floats, there: Floats
) -> Floats:
    """The (d, m) derivatives, from (m,) outputs at ``point`` and (d, m) at its `neighbours`.

    A neighbour that failed is replaced by the one opposite. If that fails too, the slope is 0,
    which holds its coordinate still for one step.
    """
    steps = near.diagonal() - point
    found: Floats = (there - here) / steps[:, None]
    lost = ~np.isfinite(found).all(axis=1)
    if (retry := lost & (np.abs(point - steps) <= 1)).any():
        found[retry] = (here - function(2 * point - near[retry])) / steps[retry, None]
    if lost.any():
        found[~np.isfinite(found).all(axis=1)] = 0
    return found
