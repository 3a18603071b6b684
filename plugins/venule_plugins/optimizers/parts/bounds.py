"""The last step of a search that approaches a bound without ever touching it."""

import numpy as np

from venule import Objective

_NEAR = (1e-2, 1e-5)


def touch_bounds(objective: Objective) -> None:
    """Try the best point with its coordinates that are close to a bound moved onto it."""
    best = objective.best_in_box
    moved = {tuple(np.where(np.abs(best) > 1 - gap, np.sign(best), best)) for gap in _NEAR}
    objective(np.array(sorted(moved - {tuple(best)})))
