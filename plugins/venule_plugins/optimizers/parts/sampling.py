"""First points for a search."""

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats
from venule.contracts.search_box import latin_hypercube


def first_points(objective: Objective, count: int, generator: np.random.Generator) -> Floats:
    """``count`` points: the objective's starts, and then a spread over the box."""
    spread = latin_hypercube(count, objective.dimension, generator)
    return np.vstack([objective.starts, spread])[:count]


def ranked(objective: Objective, points: Floats) -> tuple[Floats, Floats]:
    """Evaluate points, and return those that did not fail and their values, best first."""
    values = objective(points)
    order = values.argsort(kind="stable")[: np.isfinite(values).sum()]
    return points[order], values[order]
