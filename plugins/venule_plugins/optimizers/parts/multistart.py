"""Least-squares descents from more and more starts, until they agree."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats
from venule.contracts.search_box import latin_hypercube
from venule_plugins.optimizers.parts.bounds import fold, touch_bounds
from venule_plugins.optimizers.parts.gauss_newton import GaussNewton, Trails, run_together
from venule_plugins.optimizers.parts.sampling import ranked

REPEATS = 3

_STARTS_PER_SAMPLE = 3
_MISSES_BEFORE_HOPS = 2
_HOP = 0.4
_POOR = 0.25  # of an unfitted point's sum of squares
_CAUTION = 4
_BATCH = 16  # runs; as many as the ODE solver advances for the price of one


def descend_until_agreed(
    objective: Objective, generator: np.random.Generator, repeats: int, reserve: int = 0
) -> bool:
    """Whether the fit became exact, or enough descents agreed, before ``reserve`` was reached.

    ``repeats`` descents must end at the best value, and one more for each two that ended
    elsewhere. A poor fit needs more of them, and closer: where a model explains little, as at a
    wrong frequency, unrelated optima have almost the same value.
    """
    ends: list[float] = []
    starts, wanted = _starts(objective, generator, reserve), 1
    descent_from = partial(GaussNewton, objective, Trails(objective.dimension))
    most = max(_BATCH // (objective.dimension + 1), 1)
    while descents := [descent_from(*one) for one in islice(starts, min(wanted, most))]:
        if _descend(objective, descents):
            return True
        ends += [descent.value for descent in descents if descent.value < math.inf]
        typical = descents[-1].typical
        poor = objective.best_value > _POOR * typical
        tolerance = 10 * (objective.noise if poor else math.sqrt(objective.noise))
        same = objective.best_value * (1 + min(max(tolerance, 1e-6), 0.01))
        hits = sum(end <= same for end in ends)
        misses = len(ends) - hits
        if (wanted := (repeats + misses // 2) * (_CAUTION if poor else 1) - hits) <= 0:
            return True
        if misses >= _MISSES_BEFORE_HOPS:
            # Where optima are many, better ones often lie near the best. A hop is not
            # independent of the best, so it never counts as agreement.
            hops = _HOP * generator.standard_normal((len(descents), objective.dimension))
            hops = fold(objective.best_in_box + hops)
            if _descend(objective, [descent_from(hop, typical) for hop in hops]):
                return True
        if objective.remaining <= reserve:
            break
    return False


def _descend(objective: Objective, descents: Sequence[GaussNewton]) -> bool:
    """Whether one of these descents ends in an exact fit."""
    before = objective.best_value
    run_together(objective, descents)
    if objective.best_value < before:
        touch_bounds(objective)
    return any(descent.exact for descent in descents)


def _starts(
    objective: Objective, generator: np.random.Generator, reserve: int
) -> Iterator[tuple[Floats, float]]:
    """The objective's starts, then the best of random samples, with the sample's lower quartile."""
    given, _ = ranked(objective, objective.starts)
    while objective.remaining > reserve:
        size = min(16 + 2 * objective.dimension, 1 + objective.remaining // 10)
        sample, values = ranked(objective, latin_hypercube(size, objective.dimension, generator))
        typical = float(values[len(values) // 4]) if len(values) else 0.0
        for start in [*given, *sample[:_STARTS_PER_SAMPLE]]:
            yield start, typical
        given = given[:0]
