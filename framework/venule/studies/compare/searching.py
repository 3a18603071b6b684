"""One optimizer's turn at one objective, counted and scored from outside."""

from contextlib import suppress
from typing import final

import attrs
import numpy as np

from venule.contracts.arrays import Floats
from venule.contracts.distributions import Uniform
from venule.contracts.optimizer import Objective, Optimizer
from venule.errors import RunError
from venule.studies.compare.objectives import Posed
from venule.studies.compare.trial import NO_RESULT, OK, OVER_BUDGET, Trial, attempt, checkpoints
from venule.studies.refereeing import Idling, Refereed


@final
class _Meter:
    """Stands between the optimizer's objective, whose books it could alter, and the real one."""

    def __init__(self, real: Objective, budget: int) -> None:
        self._real, self._budget = real, budget
        self.spent = self.asked = 0

    def __call__(self, points: Floats) -> Floats:
        self.asked = max(self.asked, self.spent + len(points))
        if self.asked > self._budget:
            raise RunError("the budget is spent")
        self.spent += len(points)
        return self._real.residuals(points) if self._real.has_residuals else self._real(points)


def search(
    optimizer: Optimizer, posed: Posed, budget: int, generator: np.random.Generator
) -> Trial:
    """Let the optimizer search. Unless it ends in good order, nothing that it found counts."""
    real, meter = posed.objective, _Meter(posed.objective, budget)
    objective = Refereed(
        meter,
        [Uniform(-1, 1)] * real.dimension,
        budget,
        has_residuals=real.has_residuals,
        starts=real.starts,
        noise=real.noise,
    )

    def use(own: Optimizer) -> None:
        with suppress(Idling):  # it gained nothing by those calls, so what it found stands
            own.minimize(objective, generator)

    trial = attempt(optimizer, use, lambda: meter.spent)
    if meter.asked > budget:
        cause = f"it asked for more than its {budget:,} evaluations"
        return attrs.evolve(trial, status=OVER_BUDGET, cause=cause)
    if trial.status != OK:
        return trial
    if real.best_point is None:
        cause = "it found no finite value" if meter.spent else "it evaluated no point"
        return attrs.evolve(trial, status=NO_RESULT, cause=cause)
    so_far, tolerance = np.minimum.accumulate(real.history), posed.tolerance()
    return attrs.evolve(
        trial,
        value=real.best_value,
        optimum=posed.optimum,
        tolerance=tolerance,
        easiest=posed.easiest,
        curve=so_far[np.minimum(checkpoints(budget), len(so_far)) - 1],
        settled=1 + int((so_far > real.best_value + tolerance).sum()),
    )
