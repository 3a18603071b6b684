"""The order in which `auto` tries its methods on a function without residuals."""

import math
from typing import final

import numpy as np

from venule import Objective
from venule.contracts.search_box import latin_hypercube
from venule_plugins.optimizers.parts.bounds import TOUCHES, touch_bounds
from venule_plugins.optimizers.parts.evolution import WIDE, evolve, usual_population
from venule_plugins.optimizers.parts.interpolation import InterpolantSearch
from venule_plugins.optimizers.parts.quasi_newton import QuasiNewton
from venule_plugins.optimizers.parts.sampling import first_points, ranked
from venule_plugins.optimizers.parts.separable import is_separable, search_lines

# Evaluations for each dimension.
_LEAST_FOR_DESCENT = 4
_LEAST_FOR_RESTART = 40
_LEAST_FOR_LINES, _MOST_FOR_LINES = 40, 250
# Generations for each dimension, in which CMA-ES is expected to converge.
_GENERATIONS = 30
_LARGEST_POPULATION = 1000
_SMALL_BUDGET = 250
_MOST_FOR_GRADIENTS = 2500  # dimensions; their memory grows as the square
_FINE = 0.01  # a step size
_SAME = 1e-9  # relative


def affords_gradients(objective: Objective) -> bool:
    """Whether there is budget for a few gradients, and memory for one."""
    dimension = objective.dimension
    enough = objective.remaining >= _LEAST_FOR_DESCENT * (dimension + 1)
    return enough and dimension <= _MOST_FOR_GRADIENTS


@final
class Portfolio:
    """Runs cheap specialists first, and gives the rest of the budget to what works.

    It spends the whole budget, and carries on from the objective's best point.
    """

    def __init__(self, objective: Objective, generator: np.random.Generator) -> None:
        self._objective = objective
        self._generator = generator
        self._leader: QuasiNewton | None = None  # the best descent

    def run(self) -> None:
        """Search, try the best point on any bound that it is near, and refine it with the rest."""
        objective = self._objective
        if objective.remaining <= _SMALL_BUDGET and affords_gradients(objective):
            self._search_thriftily()
        else:
            self._search_widely()
        touch_bounds(objective)
        population = usual_population(objective.dimension)
        while objective.remaining:
            evolve(objective, self._generator, objective.best_in_box, _FINE, population)

    def _search_thriftily(self) -> None:
        objective, budget = self._objective, self._objective.remaining
        search = InterpolantSearch(objective, self._generator, budget // 10)
        search.run(max(budget // 2, budget - 20 * objective.dimension))
        if self._is_repeatable():
            self._descend_from_best(keep=TOUCHES)
        search.run(TOUCHES)

    def _search_widely(self) -> None:
        objective, budget = self._objective, self._objective.remaining
        dimension = objective.dimension
        self._find_foothold()
        if not (affords_gradients(objective) and self._is_repeatable()):
            self._evolve(keep=TOUCHES)
            return
        if budget >= _LEAST_FOR_LINES * dimension and is_separable(objective, self._generator):
            search_lines(objective, min(objective.remaining // 2, _MOST_FOR_LINES * dimension))
        # A first descent that is still gaining is cut short, and resumed at the end.
        leader = self._descend_from_best(keep=objective.remaining // 3)
        keep = budget // 25 if leader.converged else budget // 6
        self._descend_from_random(budget // 10, keep)
        self._evolve(keep)
        self._descend_from_best(keep=TOUCHES)

    def _find_foothold(self) -> None:
        """Sample the box until a point has not failed, and try the mean of the better points."""
        objective = self._objective
        dimension = objective.dimension
        count = min(objective.remaining // 10 + 1, 4 * dimension + 4, _LARGEST_POPULATION)
        points, _ = ranked(
            objective, first_points(objective, len(objective.starts) + count, self._generator)
        )
        while objective.best_point is None and objective.remaining:
            points, _ = ranked(objective, latin_hypercube(count, dimension, self._generator))
        if len(better := points[: len(points) // 4]) > 1:
            objective(better.mean(axis=0, keepdims=True))

    def _is_repeatable(self) -> bool:
        """Whether the function is as accurate as it claims. Differences of noise are useless."""
        objective = self._objective
        first = objective.best_value
        again = float(objective(objective.best_in_box[None])[0])
        return abs(again - first) <= 100 * objective.noise * abs(first)

    def _leads(self, value: float) -> bool:
        """Whether a descent has done as well as ``value``."""
        return self._leader is not None and self._leader.value <= value + _SAME * abs(value)

    def _descend_from_best(self, keep: int) -> QuasiNewton:
        objective = self._objective
        if self._leader is None or not self._leads(objective.best_value):
            self._leader = QuasiNewton(objective, objective.best_in_box, objective.best_value)
        self._leader.run(keep)
        return self._leader

    def _descend_from_random(self, evaluations: int, keep: int) -> None:
        objective = self._objective
        dimension = objective.dimension
        stop = max(objective.remaining - evaluations, keep)
        while objective.remaining > stop + _LEAST_FOR_DESCENT * dimension:
            starts, values = ranked(
                objective, latin_hypercube(dimension, dimension, self._generator)
            )
            if len(starts):
                descent = QuasiNewton(objective, starts[0], values[0])
                descent.run(keep, rival=objective.best_value)
                if not self._leads(descent.value):
                    self._leader = descent

    def _evolve(self, keep: int) -> None:
        """Restart CMA-ES with the largest population that has time to converge.

        It starts from the best point if time is short, and once if the objective has starts.
        Where it does no better than a descent, the landscape has no overall shape to follow,
        and random descents get twice its share.
        """
        objective = self._objective
        dimension = objective.dimension
        usual = usual_population(dimension)
        most, best = 4 * usual, math.inf
        advised = len(objective.starts) > 0
        while (available := objective.remaining - keep) > 0:
            population = max(usual, min(most, available // (_GENERATIONS * dimension)))
            most = min(2 * population, _LARGEST_POPULATION)
            if advised or available < _LEAST_FOR_RESTART * dimension:
                start, step = objective.best_in_box, min(WIDE / 2, 1 / math.sqrt(dimension))
            else:
                start, step = self._generator.uniform(-0.5, 0.5, dimension), WIDE
            found = evolve(objective, self._generator, start, step, population, keep)
            best, advised = min(best, found), False
            if self._leads(best):
                self._descend_from_random(2 * (available + keep - objective.remaining), keep)
