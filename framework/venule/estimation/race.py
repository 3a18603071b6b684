"""Cross-validate settings fold by fold, and give up on those that cannot win."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, final

import attrs
import numpy as np

from venule.contracts.arrays import Floats
from venule.estimation.space import Setting

Fold: TypeAlias = Callable[[Setting], Floats]
"""Gives each held-out patient's part of a setting's loss."""

_SURE = 2.5  # standard errors
_LEAST_PATIENTS = 8
_HEAT_MARGIN = 1.1


@final
@attrs.frozen
class Heat:
    """A cheap fold that learns from few rows, and the loss of a constant on it."""

    fold: Fold
    bar: float


@final
class Race:
    """The loss of settings, which is the sum over all folds, with each setting run only once.

    After each fold a setting is compared with the leader, patient by patient. If the remaining
    patients are most unlikely to make up its deficit, its loss is extrapolated from that deficit.
    Such a loss is above the leader's, so the lowest loss is always a complete one.

    Settings that overfit wildly are often the slowest to fit. A ``heat`` drops them before any
    fold, if they do clearly worse in it than a constant, while the leader does better.
    """

    def __init__(self, folds: Sequence[Fold], heat: Heat | None = None) -> None:
        self._folds, self._heat = folds, heat
        self._known: dict[Setting, float] = {}
        self._leader = np.empty(0)
        self._leader_heat = math.inf
        self._lowest = math.inf

    def losses(self, settings: Sequence[Setting]) -> Floats:
        """The loss of each setting, which is infinite if a fold fails."""
        opening = self._heat.fold if self._heat else self._folds[0]
        first = {s: opening(s) for s in dict.fromkeys(settings) if s not in self._known}
        # The most promising go on first, so that the others meet a strong leader.
        for setting in sorted(first, key=lambda setting: float(first[setting].sum())):
            if self._heat:
                loss = self._after_heat(setting, float(first[setting].sum()), self._heat.bar)
            else:
                loss = self._finish(setting, first[setting])
            self._known[setting] = loss
        return np.array([self._known[setting] for setting in settings])

    def _after_heat(self, setting: Setting, loss: float, bar: float) -> float:
        # A failure may be due to the few rows, so it proves nothing.
        if 0 < self._leader_heat < bar < loss / _HEAT_MARGIN < math.inf:
            return self._behind(self._lowest * (loss / self._leader_heat - 1))
        lowest, total = self._lowest, self._finish(setting, self._folds[0](setting))
        if total < lowest:
            self._leader_heat = loss
        return total

    def _behind(self, deficit: float) -> float:
        return max(self._lowest + deficit, math.nextafter(self._lowest, math.inf))

    def _finish(self, setting: Setting, parts: Floats) -> float:
        for fold in self._folds[1:]:
            if not math.isfinite(parts.sum()):
                return math.inf
            if deficit := self._sure_deficit(parts):
                return self._behind(deficit)
            parts = np.concatenate([parts, fold(setting)])
        total = float(parts.sum())
        if total < self._lowest:
            self._leader, self._lowest = parts, total
        return total

    def _sure_deficit(self, parts: Floats) -> float:
        """The expected deficit over all patients if it is surely positive, or else 0."""
        seen, everyone = len(parts), len(self._leader)
        if not everyone or seen < _LEAST_PATIENTS:
            return 0.0
        behind = parts - self._leader[:seen]
        mean = float(behind.sum()) / seen
        variance = max(float(behind @ behind) - seen * mean * mean, 0.0) / (seen - 1)
        error = math.sqrt(variance / seen * (1 - seen / everyone))
        is_sure = mean > _SURE * error or parts.sum() > self._lowest
        return mean * everyone if is_sure else 0.0
