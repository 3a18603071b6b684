"""Gauss-Newton descents within a trust region, several of which can share each batch of runs.

A step solves the linear problem within a radius. As in SciPy's trust-region reflective method, each
coordinate is scaled by the root of its distance from the bound ahead, but no step is reflected.
SciPy's own descents cannot share batches, and each of their steps costs more than a cheap model.
"""

import math
from collections.abc import Generator, Sequence
from typing import TypeAlias, final

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats

_FIRST_RADIUS = 0.5
_MOST_STEPS = 100
_TO_BOUND = 0.9  # the most of its distance from a bound that a step may cover
_MOST_BOUNDS = 3  # that one step turns at; each takes a decomposition
_SAME_PLACE, _SAME_VALUE = 0.02, 0.05  # in the box; and as a share of the way down to it
_REMEMBERED = 500  # points of trails
_RADIUS_ROUNDS, _RADIUS_SLACK = 10, 1.05

Runs: TypeAlias = Generator[Floats, Floats, None]
"""Yields (k, d) points, and is sent their (k, m) residuals."""


@final
class Trails:
    """Where finished descents went. Another that steps onto a trail would end as that did."""

    def __init__(self, dimension: int) -> None:
        self._points, self._values, self._ends = np.empty((0, dimension)), np.empty(0), np.empty(0)

    def add(self, points: Sequence[Floats], values: Sequence[float], end: float) -> None:
        """Note the points of one descent, their sums of squares, and that at its end."""
        self._points = np.vstack([self._points, *points])[-_REMEMBERED:]
        self._values = np.append(self._values, values)[-_REMEMBERED:]
        self._ends = np.append(self._ends, [end] * len(values))[-_REMEMBERED:]

    def end_of(self, trial: Floats, expected: float, value: float) -> float | None:
        """The end of a trail that a step from ``value`` to ``expected`` would meet, if any."""
        level = np.abs(self._values - expected) < _SAME_VALUE * (value - self._ends)
        near = np.abs(self._points[level] - trial).max(axis=1) < _SAME_PLACE
        return float(self._ends[level][near].min()) if near.any() else None


@final
class GaussNewton:
    """A descent from ``start``. ``value`` is the sum of squares at which it ends.

    ``typical`` is the sum of squares of an unfitted point. The fit is ``exact`` once its
    residuals are lost in the function's own error.
    """

    def __init__(self, objective: Objective, trails: Trails, start: Floats, typical: float) -> None:
        self._trails = trails
        self._objective, self._start, self.typical = objective, start, typical
        self._offsets = min(math.sqrt(objective.noise), 0.1) * np.eye(len(start))
        self.value = math.inf
        self.exact = False

    def runs(self) -> Runs:
        """Descend until converged, or onto an earlier descent's trail."""
        points, values = list[Floats](), list[float]()
        yield from self._steps(points, values)
        self._trails.add(points, values, self.value)

    def _steps(self, points: list[Floats], values: list[float]) -> Runs:
        noise = self._objective.noise
        least_gain, least_step = min(max(10 * noise, 1e-12), 1e-3), min(max(noise, 1e-14), 1e-4)
        point = trial = self._start
        radius, length, promised, improving = _FIRST_RADIUS, 0.0, math.inf, True
        for _ in range(_MOST_STEPS):
            # A call costs more than its rows, so while steps succeed, each brings its Jacobian.
            rows = yield np.vstack([trial, self._neighbours(trial)]) if improving else trial[None]
            value = float(rows[0] @ rows[0])
            gain = self.value - value
            if improving := gain > 0:
                point, residuals, self.value = trial, rows[0].copy(), value
                points.append(point)
                values.append(value)
                slopes = yield from self._slopes(point, rows)
                size = min(self.typical, float(np.vdot(slopes, slopes)))
                self.exact = value <= min(max(3 * noise, 1e-13), 1e-3) ** 2 * size
            if self.exact or self.value == math.inf:
                return
            if not gain >= promised / 4:
                radius = length / 4
            elif gain < least_gain * value:
                return
            elif gain > 0.75 * promised:
                radius = max(radius, 2 * length)
            trial, length = _next_point(point, residuals, slopes, radius)
            change = (trial - point) @ slopes
            promised = -float(change @ (2 * residuals + change))
            if not math.dist(trial, point) > least_step:
                return
            if (end := self._trails.end_of(trial, self.value - promised, self.value)) is not None:
                self.value = end
                return

    def _neighbours(self, point: Floats) -> Floats:
        """A small step along each coordinate, towards the centre of the box."""
        return point - np.copysign(self._offsets, point)

    def _slopes(self, point: Floats, rows: Floats) -> Generator[Floats, Floats, Floats]:
        """The (d, m) derivatives. A failed neighbour gives way to its opposite, and then to 0."""
        steps = -np.copysign(self._offsets.diagonal(), point)
        there = rows[1:] if len(rows) > 1 else (yield self._neighbours(point))
        slopes: Floats = (there - rows[0]) / steps[:, None]
        if not math.isfinite(np.vdot(slopes, slopes)):
            lost = ~np.isfinite((slopes**2).sum(axis=1))
            if (retry := lost & (np.abs(point - steps) <= 1)).any():
                opposite = yield point - np.diag(steps)[retry]
                slopes[retry] = (rows[0] - opposite) / steps[retry, None]
            slopes[~np.isfinite((slopes**2).sum(axis=1))] = 0
        return slopes


def run_together(objective: Objective, descents: Sequence[GaussNewton]) -> None:
    """Advance the descents in shared batches, until all end, one is exact or the budget is gone."""
    asked = {runs: next(runs) for runs in (descent.runs() for descent in descents)}
    with np.errstate(all="ignore"):
        while asked and not any(descent.exact for descent in descents):
            rows = objective.residuals(np.concatenate(list(asked.values())))
            for runs, points in list(asked.items()):
                if len(rows) < len(points):
                    return
                try:
                    asked[runs] = runs.send(rows[: len(points)])
                except StopIteration:
                    del asked[runs]
                rows = rows[len(points) :]


def _next_point(
    point: Floats, residuals: Floats, slopes: Floats, radius: float
) -> tuple[Floats, float]:
    """The best point of the linear model within the radius, and its scaled distance.

    It stays short of the bounds: a descent that meets them early ends in a corner more often.
    """
    uphill = slopes @ residuals
    reach = np.sqrt(1 + np.sign(uphill) * point)
    columns = np.hstack([slopes * reach[:, None], np.diag(np.sqrt(np.abs(uphill)))])
    residuals = np.concatenate([residuals, np.zeros(len(point))])
    trial, free = point.copy(), np.arange(len(point))
    for _ in range(min(len(point), _MOST_BOUNDS)):
        scaled = _within(radius, columns[free], residuals)
        ends = trial[free] + (step := scaled * reach[free])
        if not np.abs(ends).max() > 1:
            trial[free] = ends
            break
        # Go most of the way to the first bound, and on from there without that coordinate.
        shares = np.where(np.abs(ends) > 1, (np.sign(step) - trial[free]) / step, np.inf)
        share = _TO_BOUND * shares.min()
        residuals, radius = residuals + share * scaled @ columns[free], radius * (1 - share)
        trial[free] += share * step
        free = np.delete(free, shares.argmin())
    return trial, float(np.linalg.norm((trial - point) / np.fmax(reach, 1e-100)))


def _within(radius: float, slopes: Floats, residuals: Floats) -> Floats:
    """The least-squares step, damped until it is about as long as the radius, if it is longer."""
    left, sizes, right = np.linalg.svd(slopes.T, full_matrices=False)
    if not (radius > 0 and sizes[0] > 0):
        return np.zeros(len(slopes))
    pulls, squares = (residuals @ left / sizes[0]) * (sizes / sizes[0]), (sizes / sizes[0]) ** 2
    damping = 1e-24
    for _ in range(_RADIUS_ROUNDS):
        step = pulls / (squares + damping)
        if (length := math.sqrt(step @ step)) <= _RADIUS_SLACK * radius:
            break
        damping += (length / radius - 1) * length**2 / (step @ (step / (squares + damping)))
    return np.asarray(-step @ right)
