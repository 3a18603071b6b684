"""Cross-validate settings fold by fold, and give up on those that cannot win."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, final

import numpy as np

from venule.contracts.arrays import Floats
from venule.estimation.space import Setting

Fold: TypeAlias = Callable[[Setting], Floats]
"""Gives each held-out patient's part of a setting's loss."""

_SURE = 2.5  # standard errors
_LEAST_PATIENTS = 8


@final
class Race:
    """The loss of settings, which is the sum over all folds, with each setting run only once.

    After each fold a setting is compared with the leader, patient by patient. If the remaining
    patients are most unlikely to make up its deficit, its loss is extrapolated from that deficit.
    Such a loss is above the leader's, so the lowest loss is always a complete one.
    """

    def __init__(self, folds: Sequence[Fold]) -> None:
        self._folds = folds
        self._known: dict[Setting, float] = {}
        self._leader = np.empty(0)
        self._lowest = math.inf

    def losses(self, settings: Sequence[Setting]) -> Floats:
        """The loss of each setting, which is infinite if a fold fails."""
        first = {s: self._folds[0](s) for s in dict.fromkeys(settings) if s not in self._known}
        # The most promising go on first, so that the others meet a strong leader.
        for setting in sorted(first, key=lambda setting: float(first[setting].sum())):
            self._known[setting] = self._finish(setting, first[setting])
        return np.array([self._known[setting] for setting in settings])

    def _finish(self, setting: Setting, parts: Floats) -> float:
        for fold in self._folds[1:]:
            if not math.isfinite(parts.sum()):
                return math.inf
            if deficit := self._sure_deficit(parts):
                return max(self._lowest + deficit, math.nextafter(self._lowest, math.inf))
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
