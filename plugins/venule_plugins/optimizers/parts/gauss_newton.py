"""One descent of SciPy's trust-region reflective least squares, with each Jacobian as one batch."""

import contextlib
import math
from typing import final

import numpy as np
from scipy import optimize

from venule import Objective
from venule.contracts.arrays import Bools, Floats

_FIRST_RADIUS = 0.5
_MOST_STEPS = 100


class _Finished(Exception):
    """Ends SciPy's search from inside the functions that it calls."""


@final
class GaussNewton:
    """A descent from ``start``. ``value`` is the lowest sum of squares that it has reached.

    ``typical`` is the sum of squares of an unfitted point. The fit is ``exact`` once its
    residuals are lost in the function's own error.
    """

    def __init__(self, objective: Objective, start: Floats, typical: float) -> None:
        self._objective = objective
        self._typical = typical
        # SciPy takes its first trust radius from the length of the start, so move the origin.
        self._origin = start - _FIRST_RADIUS / math.sqrt(len(start))
        self._scale = 1.0
        self._improving = True
        self._point = start
        self._rows = np.empty((0, 0))
        self.value = math.inf
        self.exact = False

    def run(self) -> None:
        """Descend until converged or out of budget."""
        noise = self._objective.noise
        with contextlib.suppress(_Finished), np.errstate(all="ignore"):
            optimize.least_squares(
                self._residuals,
                self._point - self._origin,
                self._jacobian,
                bounds=(-1 - self._origin, 1 - self._origin),
                ftol=min(max(10 * noise, 1e-12), 1e-3),
                xtol=min(max(noise, 1e-14), 1e-4),
                gtol=1e-15,
                max_nfev=_MOST_STEPS,
            )

    def _run_rows(self, points: Floats) -> Floats:
        rows = self._objective.residuals(points)
        if len(rows) < len(points):
            raise _Finished
        return rows

    def _steps(self) -> Floats:
        """A difference step for each coordinate, towards the centre of the box."""
        return -np.copysign(min(math.sqrt(self._objective.noise), 0.1), self._point)

    def _residuals(self, shifted: Floats) -> Floats:
        self._point = shifted + self._origin
        points = self._point[None]
        # A call costs more than its rows, so while steps succeed, each brings its Jacobian.
        if self._improving:
            points = np.vstack([points, self._point + np.diag(self._steps())])
        self._rows = self._run_rows(points)
        value = float(self._rows[0] @ self._rows[0])
        if self.value == math.inf:
            if not math.isfinite(value):
                raise _Finished
            self._scale = math.sqrt(value) or 1.0  # so that the tolerances have no unit
        self._improving = value < self.value
        if self._improving:
            self.value = value
        return np.asarray(self._rows[0] / self._scale)

    def _jacobian(self, _: Floats) -> Floats:
        jacobian = self._slopes().T
        size = min(self._typical, float(np.vdot(jacobian, jacobian)))
        self.exact = self.value <= min(max(3 * self._objective.noise, 1e-13), 1e-3) ** 2 * size
        if self.exact:
            raise _Finished
        return jacobian / self._scale

    def _slopes(self) -> Floats:
        """The (d, m) derivatives. A failed neighbour gives way to its opposite, and then to 0."""
        point, here, steps = self._point, self._rows[0], self._steps()
        there = self._rows[1:] if len(self._rows) > 1 else self._run_rows(point + np.diag(steps))
        slopes: Floats = (there - here) / steps[:, None]
        if (lost := _unusable(slopes)).any():
            if (retry := lost & (np.abs(point - steps) <= 1)).any():
                opposite = self._run_rows(point - np.diag(steps)[retry])
                slopes[retry] = (here - opposite) / steps[retry, None]
            slopes[_unusable(slopes)] = 0
        return slopes


def _unusable(slopes: Floats) -> Bools:
    return np.asarray(~np.isfinite(np.einsum("ij,ij->i", slopes, slopes)))
