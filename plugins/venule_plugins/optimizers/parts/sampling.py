"""First points for a search."""

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats


def latin_hypercube(count: int, dimension: int, generator: np.random.Generator) -> Floats:
    """Points of the box that fall once into each of ``count`` slices of every coordinate."""
    # SciPy's sampler would import scipy.stats, which takes longer than most searches.
    slices = generator.random((count, dimension)).argsort(axis=0)
    return 2 * (slices + generator.random((count, dimension))) / count - 1


def first_points(objective: Objective, count: int, generator: np.random.Generator) -> Floats:
    """``count`` points: the objective's starts, and then a spread over the box."""
    spread = latin_hypercube(count, objective.dimension, generator)
    return np.vstack([objective.starts, spread])[:count]


def ranked(objective: Objective, points: Floats) -> tuple[Floats, Floats]:
    """Evaluate points, and return those that did not fail and their values, best first."""
    values = objective(points)
    order = values.argsort(kind="stable")[: np.isfinite(values).sum()]
    return points[order], values[order]
