"""Bounded least squares from many starts, over SciPy's trust-region reflective method."""

import math
from typing import final

import attrs
import numpy as np

from venule import InputError, Objective, Optimizer
from venule_plugins.optimizers.parts.bounds import touch_bounds
from venule_plugins.optimizers.parts.gauss_newton import Descent
from venule_plugins.optimizers.parts.sampling import latin_hypercube, ranked


@final
@attrs.frozen
class LeastSquares(Optimizer):
    """Descents from the objective's starts, and then from the best points of random samples."""

    repeats: int = attrs.field(default=3, validator=attrs.validators.ge(1))

    def minimize(self, objective: Objective, generator: np.random.Generator) -> None:
        if not objective.has_residuals:
            raise InputError("least-squares needs residuals")
        ends: list[float] = []
        given = objective.starts
        while objective.remaining:
            size = min(16 + 2 * objective.dimension, 1 + objective.remaining // 10)
            first, _ = ranked(objective, given)
            given = given[:0]
            pool, values = ranked(objective, latin_hypercube(size, objective.dimension, generator))
            for start in [*first, *pool[:3]]:
                descent = Descent(objective, start, float(np.median(values)) if len(values) else 0)
                descent.run()
                touch_bounds(objective)
                ends.append(descent.value)
                limit = objective.best_value * (1 + math.sqrt(objective.noise) + 1e-6)
                hits = sum(end <= limit for end in ends)
                if descent.exact or hits >= self.repeats + (len(ends) - hits) // 3:
                    return
