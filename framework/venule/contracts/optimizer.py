"""The optimizer contract. The objective keeps the books, so an optimizer is only its algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import final

import numpy as np

from venule.contracts.arrays import Floats
from venule.contracts.distributions import Distribution
from venule.errors import InputError


@final
class Objective:
    """A batched function to minimise, seen through the box [−1, 1] in every dimension.

    It owns the bounds, the budget, the history and the best point. ``function`` maps (n, d)
    points in their own units to (n,) values or, if ``has_residuals``, to (n, m) residuals whose
    sum of squares is the value. A value that is not finite is a failure and reads as +inf.
    """

    def __init__(
        self,
        function: Callable[[Floats], Floats],
        ranges: Sequence[Distribution],
        budget: int,
        *,
        has_residuals: bool = False,
    ) -> None:
        self._function = function
        self._ranges = ranges
        self._values: list[Floats] = []
        self.dimension = len(ranges)
        self.has_residuals = has_residuals
        self.remaining = budget
        self.best_point: Floats | None = None
        self.best_value = np.inf

    def __call__(self, points: Floats) -> Floats:
        """The value at each point. Points past the budget are not run, and read as +inf."""
        values = np.full(len(points), np.inf)
        if self.remaining and len(points):
            found = self._spend(points)[0]
            values[: len(found)] = found
        return values

    def residuals(self, points: Floats) -> Floats:
        """The residuals at as many of the points as the budget allows."""
        if not self.has_residuals:
            raise InputError("this objective has no residuals; choose an optimizer that needs none")
        return self._spend(points)[1]

    @property
    def history(self) -> Floats:
        """The value of every evaluation so far, in order."""
        return np.concatenate([np.empty(0), *self._values])

    def _spend(self, points: Floats) -> tuple[Floats, Floats]:
        shares = (np.clip(np.nan_to_num(points[: self.remaining]), -1, 1) + 1) / 2
        columns = zip(self._ranges, shares.T, strict=True)
        actual = np.column_stack([law.quantile(share) for law, share in columns])
        raw = self._function(actual.copy())
        values = np.einsum("ij,ij->i", raw, raw) if self.has_residuals else raw
        values = np.where(np.isfinite(values), values, np.inf)
        self.remaining -= len(values)
        self._values.append(values)
        if values.min(initial=np.inf) < self.best_value:
            self.best_value, self.best_point = float(values.min()), actual[values.argmin()]
        return values, raw


class Optimizer(ABC):
    """A search method."""

    @abstractmethod
    def minimize(self, objective: Objective, generator: np.random.Generator) -> None:
        """Search until done or until ``objective.remaining`` is 0. The objective keeps the best."""
