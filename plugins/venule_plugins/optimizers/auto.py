"""The default optimizer."""

from typing import final

import attrs
import numpy as np

from venule import Objective, Optimizer
from venule_plugins.optimizers.least_squares import LeastSquares
from venule_plugins.optimizers.pso import Pso


@final
@attrs.frozen
class Auto(Optimizer):
    """Least squares where there are residuals, and a swarm elsewhere."""

    def minimize(self, objective: Objective, generator: np.random.Generator) -> None:
        (LeastSquares() if objective.has_residuals else Pso()).minimize(objective, generator)
