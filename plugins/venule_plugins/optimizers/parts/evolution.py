"""One run of CMA-ES, over the cmaes package, inside the box."""

import math
from collections import deque

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats
from venule_plugins.optimizers.parts.bounds import fold, unfold

WIDE = 0.4
"""A first step size that reaches across the box."""

_MOST_FOR_FULL_COVARIANCE = 100  # dimensions
_LEVEL = 1e-13
_NARROWEST, _WIDEST = 1e-13, 20.0


def usual_population(dimension: int) -> int:
    """Hansen's default."""
    return 4 + int(3 * math.log(dimension))


def evolve(
    objective: Objective,
    generator: np.random.Generator,
    start: Floats,
    step: float,
    population: int,
    reserve: int = 0,
) -> float:
    """Search until converged or down to ``reserve`` evaluations, and return the best value."""
    dimension, available = objective.dimension, objective.remaining - reserve
    if available <= population:  # one generation learns nothing, so it needs no strategy
        if available <= 0:
            return math.inf
        scatter = step * generator.standard_normal((available, dimension))
        return float(objective(fold(unfold(start) + scatter)).min())

    import cmaes  # slow, as its mixed-integer methods bring in scipy.stats

    kind = cmaes.CMA if dimension <= _MOST_FOR_FULL_COVARIANCE else cmaes.SepCMA
    seed = int(generator.integers(2**32))
    strategy = kind(unfold(start), step, seed=seed, population_size=population)
    recent: deque[float] = deque(maxlen=10 + math.ceil(10 * dimension / population))
    best = math.inf
    while objective.remaining > reserve:
        free = np.array([strategy.ask() for _ in range(population)])
        values = objective(fold(free)[: objective.remaining - reserve]).tolist()
        recent.append(min(values))
        best = min(best, recent[-1])
        if best == math.inf or len(values) < population:
            break
        # The package's own rules for stopping depend on the function's unit.
        level = max(recent) - min(recent) <= max(objective.noise, _LEVEL) * abs(best)
        spread = np.ptp(free, axis=0).max()
        if (level and len(recent) == recent.maxlen) or not _NARROWEST < spread < _WIDEST:
            break
        try:
            with np.errstate(divide="raise", invalid="raise"):
                strategy.tell(list(zip(free, values, strict=True)))
        except FloatingPointError:  # along a level valley, the covariance becomes singular
            break
    return best
