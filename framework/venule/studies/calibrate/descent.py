"""Short Levenberg-Marquardt descents from many points at once, one model call a step.

The optimizer finds the fit. These descents test it: they look for other fits that are as good.
"""

import math
from typing import final

import attrs
import numpy as np

from venule.contracts.arrays import Bools, Floats
from venule.studies.calibrate.losses import Loss
from venule.studies.calibrate.misfit import Misfit

_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-3, 1e-14, 1e3
_REWEIGHTINGS = 8  # of a robust loss in each step; they cost no runs
_CRAWL = 0.01  # the least share of the way down to the best fit that a step must promise
_SAME_PLACE = 0.01  # in the box
_FLAT = 1e-100  # squared slopes so small that their damping could underflow


@final
@attrs.frozen(eq=False)
class Ends:
    """Where k descents stopped, (k, d), with their predictions and losses.

    ``starved`` says that the budget stopped them.
    """

    points: Floats
    predictions: Floats
    losses: Floats
    starved: bool

    def at(self, point: Floats) -> Bools:
        """Which descents ended at this point."""
        return _same_place(self.points, point)


def _same_place(points: Floats, point: Floats) -> Bools:
    return np.asarray(np.abs(points - point).max(axis=1) <= _SAME_PLACE)


@final
@attrs.frozen(eq=False)
class Descent:
    """Descents on the loss of residuals divided by ``scale``, which leave ``reserve`` runs."""

    misfit: Misfit
    scale: Floats
    roughness: float
    reserve: int = 0

    def __call__(
        self,
        starts: Floats,
        steps: int,
        tolerance: float,
        *,
        to_beat: float = math.inf,
        home: Floats | None = None,
        held: Bools | None = None,
        good_enough: Floats | float = -math.inf,
    ) -> Ends:
        """Descend until a step promises to gain less than ``tolerance``.

        A descent also stops when it crawls far above ``to_beat``, when it arrives at ``home``,
        or when it gets below ``good_enough``. The coordinates marked in ``held`` do not move.
        """
        loss, (count, dimension) = self.misfit.problem.loss, starts.shape
        held = np.zeros(starts.shape, bool) if held is None else held
        points, trials = starts.copy(), starts.copy()
        residuals = np.full((count, len(self.scale)), np.nan)
        slopes = np.zeros((count, dimension, len(self.scale)))
        losses, damping = np.full(count, np.inf), np.full(count, _FIRST_DAMPING)
        active, starved = np.arange(count), False
        for _ in range(steps):
            affordable = max(self.misfit.left - self.reserve, 0) // (dimension + 1)
            starved |= affordable < len(active)
            if not (active := active[:affordable]).size:
                break
            found, found_slopes = self._linearise(trials[active])
            found_losses = loss.total(found)
            better = found_losses < losses[active]
            moved = active[better]
            points[moved], losses[moved] = trials[moved], found_losses[better]
            residuals[moved], slopes[moved] = found[better], found_slopes[better]
            damping[active] = np.fmax(damping[active] * np.where(better, 0.1, 30), _LEAST_DAMPING)

            going = np.isfinite(losses) & (losses > good_enough) & (damping < _MOST_DAMPING)
            if home is not None:
                going &= ~_same_place(points, home)
            if not (active := active[going[active]]).size:
                break
            local = _Local(loss, points[active], residuals[active], slopes[active], held[active])
            trials[active], promised = local.step(damping[active])
            needed = np.fmax(tolerance, _CRAWL * (losses[active] - to_beat))
            # Heavy damping alone can make a step promise little.
            weak = promised < needed
            if weak.any():
                lighter = np.fmax(damping[active] * 1e-3, _LEAST_DAMPING)
                weak &= local.step(lighter)[1] < needed
            active = active[~weak]
        return Ends(points, self.misfit.values - residuals * self.scale, losses, starved)

    def _linearise(self, points: Floats) -> tuple[Floats, Floats]:
        """The residuals, (k, n), and the slopes of the scaled predictions, (k, d, n)."""
        count, dimension = points.shape
        step = -np.copysign(min(2 * math.sqrt(self.roughness), 0.1), points)
        stencil = points[:, None].repeat(dimension + 1, axis=1)
        stencil[:, 1:] += step[:, None] * np.eye(dimension)
        found = self.misfit(stencil.reshape(-1, dimension)).reshape(count, dimension + 1, -1)
        slopes = (found[:, 1:] - found[:, :1]) / (step[:, :, None] * self.scale)
        slopes[np.isnan(slopes)] = 0
        return (self.misfit.values - found[:, 0]) / self.scale, slopes


@attrs.frozen(eq=False)
class _Local:
    """The linear models around k points."""

    loss: Loss
    points: Floats
    residuals: Floats
    slopes: Floats
    held: Bools

    def step(self, damping: Floats) -> tuple[Floats, Floats]:
        """The next points, inside the box, and the gain in loss that they promise."""
        expected = self.residuals
        for _ in range(1 if self.loss.name == "squared" else _REWEIGHTINGS):
            step = self._solve(self.loss.weights(expected), damping)
            expected = self.residuals - (step[:, None] @ self.slopes)[:, 0]
        gain = self.loss.total(self.residuals) - self.loss.total(expected)
        # A step that the walls of the box have spoilt says nothing about convergence.
        return (self.points + step).clip(-1, 1), np.where(gain < 0, np.inf, gain)

    def _solve(self, weights: Floats, damping: Floats) -> Floats:
        weighted = self.slopes * weights[:, None]
        matrix = weighted @ self.slopes.mT
        downhill = (weighted @ self.residuals[:, :, None])[:, :, 0]
        identity = np.eye(self.points.shape[1])
        size = np.trace(matrix, axis1=1, axis2=2) / len(identity)
        matrix += (damping * np.where(size > _FLAT, size, 1))[:, None, None] * identity
        stuck = self.held | ((np.abs(self.points) == 1) & (downhill * self.points > 0))
        step = np.zeros_like(self.points)
        for _ in range(3):  # a coordinate that meets a wall stops there, and the others adjust
            system = np.where(stuck[:, :, None], identity, matrix)
            free = np.linalg.solve(system, np.where(stuck, step, downhill)[:, :, None])[:, :, 0]
            free = np.where(stuck, step, free)
            crossing = (np.abs(self.points + free) > 1) & ~stuck
            step = (self.points + free).clip(-1, 1) - self.points
            if not crossing.any():
                break
            stuck = stuck | crossing
        return step
