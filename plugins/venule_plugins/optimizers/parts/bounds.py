"""How searches that know no bounds stay inside the box, and come to rest on its faces."""

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats

_MARGIN = 0.05
_NEAR = (1e-2, 1e-5)

TOUCHES = len(_NEAR)
"""The most evaluations that `touch_bounds` spends."""


def fold(free: Floats) -> Floats:
    """Map all of space onto the box, by mirrors whose corners are rounded to parabolas.

    An optimum on a bound becomes a smooth minimum. Points away from the bounds do not move.
    """
    if np.abs(free).max() <= 1 - _MARGIN:
        return free
    reach = 1 + _MARGIN
    mirrored = np.abs((free - reach) % (4 * reach) - 2 * reach) - reach
    mirrored = np.where(np.abs(free) <= reach, free, mirrored)
    into_corner = np.maximum(np.abs(mirrored) - (1 - _MARGIN), 0)
    return np.asarray(mirrored - np.copysign(into_corner**2 / (4 * _MARGIN), mirrored))


def unfold(point: Floats) -> Floats:
    """The nearest point that `fold` maps to ``point``."""
    corner = 1 + _MARGIN - np.sqrt(4 * _MARGIN * (1 - np.abs(point)))
    return np.where(np.abs(point) > 1 - _MARGIN, np.copysign(corner, point), point)


def touch_bounds(objective: Objective) -> None:
    """Try the best point with its coordinates that are close to a bound moved onto it."""
    best = objective.best_in_box
    moved = {tuple(np.where(np.abs(best) > 1 - gap, np.sign(best), best)) for gap in _NEAR}
    objective(np.array(sorted(moved - {tuple(best)})))


def try_nearest_bounds(objective: Objective, count: int) -> None:
    """Try the ``count`` outermost coordinates of the best point on their bounds, one by one."""
    for coordinate in np.argsort(-np.abs(objective.best_in_box))[:count]:
        point = objective.best_in_box.copy()
        if abs(point[coordinate]) < 1:
            point[coordinate] = np.copysign(1, point[coordinate])
            objective(point[None])
