"""BFGS without derivatives, in the product form of Brodlie, Gourlay and Greenstadt.

The inverse Hessian is held as A Aᵀ, and differences are taken along the columns of A, where the
curvature is about 1. That keeps a one-sided gradient accurate in a narrow valley, where SciPy's
methods, which difference along the coordinates, stall. Bounds are kept by `fold`.
"""

import math
from typing import final

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats
from venule_plugins.optimizers.parts.bounds import fold, unfold
from venule_plugins.optimizers.parts.parabola import vertex

_FIRST_STEP = 0.2
_LONGEST_STEP = 2.0
_TRIALS = 12  # in one line search
_CLOSE_ENOUGH = 0.3  # the relative change in a step's length that ends its line search
_HOPE = 10  # how many times its recent gain a descent is still expected to make


@final
class QuasiNewton:
    """A descent from ``start``, whose ``value`` is known. It can be run in instalments."""

    def __init__(self, objective: Objective, start: Floats, value: float) -> None:
        self._objective = objective
        self._free = unfold(start)
        self._axes = np.eye(len(start))
        self._last: tuple[Floats, Floats] | None = None  # a step and its gradient, along the axes
        self._trail = [float(value)]
        self.converged = False

    @property
    def value(self) -> float:
        """The lowest value that this descent has reached."""
        return self._trail[-1]

    def run(self, reserve: int, rival: float = math.inf) -> None:
        """Descend until converged, down to ``reserve`` evaluations, or unable to beat ``rival``."""
        objective, trail = self._objective, self._trail
        while not self.converged and objective.remaining > reserve + objective.dimension:
            if len(trail) > 3 and self.value - _HOPE * (trail[-4] - self.value) > rival:
                return
            with np.errstate(all="ignore"):
                gradient = self._update_axes(self._gradient())
                length = self._search(-self._axes @ gradient, -float(gradient @ gradient))
                self._last = -length * gradient, gradient
            self.converged = trail[-2] - self.value <= 4 * objective.noise * abs(self.value)

    def _gradient(self) -> Floats:
        """The slope along each axis, in one batch. A failed neighbour gives way to its opposite."""
        lengths = np.linalg.norm(self._axes, axis=0)
        noise = self._objective.noise
        ideal = 2 * math.sqrt(noise * abs(self.value)) * lengths if self._last else math.sqrt(noise)
        steps = np.clip(ideal, 1e-12, 0.1) / lengths
        moves = (self._axes * steps).T
        rises = self._objective(fold(self._free + moves)) - self.value
        if (lost := np.isinf(rises)).any():
            rises[lost] = self.value - self._objective(fold(self._free - moves[lost]))
        return np.where(np.isfinite(rises), rises / steps, 0.0)

    def _update_axes(self, gradient: Floats) -> Floats:
        """Learn from the last step, and return the gradient along the new axes."""
        if self._last is None:
            scale = math.sqrt(_FIRST_STEP / (math.hypot(*gradient) or 1.0))
            self._axes *= scale
            return gradient * scale
        step, change = self._last[0], gradient - self._last[1]
        curvature = step @ change
        if not curvature > 0:
            return gradient
        # BFGS is quick to shorten an axis and slow to lengthen one, so all may grow together.
        grow = math.sqrt(max(1.0, float(curvature / (change @ change))))
        step, change, gradient = step / grow, change * grow, gradient * grow
        u = step / np.sqrt(curvature * (step @ step)) - change / curvature
        self._axes *= grow
        self._axes += np.outer(self._axes @ step, u)
        return np.asarray(gradient + u * (step @ gradient))

    def _search(self, direction: Floats, slope: float) -> float:
        """Move to the best point found along ``direction``, and return the multiple taken."""
        tried, best = {0.0: self.value}, 0.0
        if -math.inf < slope < 0 and 0 < (size := float(np.abs(direction).max())) < math.inf:
            longest = _LONGEST_STEP / size
            length = min(1.0, longest)
            for _ in range(_TRIALS):
                point = fold(self._free + length * direction)
                tried[length] = float(self._objective(point[None])[0])
                best = min(tried, key=tried.__getitem__)
                length = min(_next_length(tried, best, slope), longest)
                if abs(length - best) <= _CLOSE_ENOUGH * best or length in tried:
                    break
            self._free = self._free + best * direction
        self._trail.append(tried[best])
        return best


def _next_length(tried: dict[float, float], best: float, slope: float) -> float:
    """The bottom of a parabola through the best length tried and what is known beside it."""
    lengths = sorted(tried)
    at = lengths.index(best)
    if at in (0, len(lengths) - 1):
        end = lengths[at or 1]
        bend = tried[end] - tried[0.0] - slope * end
        share = -slope * end / (2 * bend) if bend > 0 else math.inf
        return end * (min(share, 10.0) if at else max(share, 0.05))
    beside = lengths[at - 1], lengths[at + 1]
    left, right = (length - best for length in beside)
    rise_left, rise_right = (tried[length] - tried[best] for length in beside)
    shift = vertex(left, rise_left, right, rise_right)
    return best + (shift if math.isfinite(shift) else right / 2)
