"""The optimizer's turn at a fit, and a record of where it went."""

import contextlib
from typing import final

import numpy as np

from venule.contracts.arrays import Floats
from venule.contracts.distributions import Uniform
from venule.contracts.optimizer import Objective
from venule.studies.calibrate.misfit import Misfit
from venule.studies.calibrate.noise import memory
from venule.studies.calibrate.patient import rms
from venule.studies.calibrate.survey import Survey

_APART = 0.3  # in the box
_PATIENCE = 20  # runs for each unknown
_LONG_SIGNAL = 50  # values, enough to show a pattern in their residuals
_CLOSE = 0.1  # of a signal's standard deviation


class _OnlyNoiseLeft(BaseException):
    """Ends a search. Not an `Exception`, so that a plugin's broad handler cannot swallow it."""


@final
class Search:
    """A search with half of the budget that is left, on residuals divided by ``scale``.

    Unless the user set the budget, it ends once it has stalled at a close fit to long signals
    whose residuals are white noise: a lower loss would only follow that noise.
    """

    def __init__(self, misfit: Misfit, seen: Survey, scale: Floats) -> None:
        self._misfit, self._seen, self._scale = misfit, seen, scale
        self._points: list[Floats] = []
        self._losses: list[Floats] = []
        self._best_loss = self._last_gain = np.inf
        self._stalled_at = misfit.runs
        self.best_point, self.best_predictions = seen.points[0], seen.predictions[0]
        self._record(seen.points, seen.predictions)

    def run(self, generator: np.random.Generator) -> Floats:
        """Search, and return the loss of every run so far."""
        misfit, seen = self._misfit, self._seen
        objective = Objective(
            self._squares,
            [Uniform(-1, 1)] * len(misfit.names),
            misfit.left // 2,
            has_residuals=True,
            starts=np.unique([seen.points[0], self.best_point], axis=0),
            noise=seen.roughness,
        )
        with contextlib.suppress(_OnlyNoiseLeft):
            misfit.problem.optimizer.minimize(objective, generator)
        return np.concatenate(self._losses)

    def far_apart(self, point: Floats, count: int) -> Floats:
        """Up to ``count`` of the best points visited, far from this one and from each other."""
        losses = np.concatenate(self._losses)
        left = np.concatenate(self._points)[losses.argsort()[: np.isfinite(losses).sum()]]
        chosen = [point]
        while len(chosen) <= count:
            if not len(left := left[np.abs(left - chosen[-1]).max(axis=1) > _APART]):
                break
            chosen.append(left[0])
        return np.array(chosen)[1:]

    def _squares(self, points: Floats) -> Floats:
        misfit = self._misfit
        if misfit.runs - self._stalled_at > _PATIENCE * (len(misfit.names) + 1):
            if misfit.problem.budget is None and self._only_noise_left():
                raise _OnlyNoiseLeft
            self._stalled_at = misfit.runs
        return self._record(points, misfit(points))

    def _record(self, points: Floats, predictions: Floats) -> Floats:
        residuals = (self._misfit.values - predictions) / self._scale
        squares = self._misfit.problem.loss.as_squares(residuals)
        losses = np.fmin(np.einsum("ij,ij->i", squares, squares), np.inf)
        self._points.append(points)
        self._losses.append(losses)
        if losses[best := losses.argmin()] < self._best_loss:
            self._best_loss = losses[best]
            self.best_point, self.best_predictions = points[best], predictions[best]
        # A gain counts if it is more than one measurement's share of the loss.
        if self._best_loss * (1 + 1 / len(self._scale)) < self._last_gain:
            self._last_gain, self._stalled_at = self._best_loss, self._misfit.runs
        return squares

    def _only_noise_left(self) -> bool:
        patient, errors = self._misfit.patient, self._misfit.values - self.best_predictions
        close = all(
            one.times is not None
            and len(one.values) >= _LONG_SIGNAL
            and rms(errors[part]) < _CLOSE * one.values.std()
            for one, part in zip(patient.measured, patient.parts, strict=True)
        )
        return close and memory(patient.measured, errors / self._scale, len(self.best_point)) == 1
