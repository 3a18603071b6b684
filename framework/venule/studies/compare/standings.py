"""An order of methods, and which of its differences noise cannot explain."""

import itertools
from collections.abc import Sequence
from typing import final

import numpy as np
import pandas as pd

from venule.contracts.arrays import Floats
from venule.studies.compare import statistics
from venule.studies.compare.statistics import LEVEL
from venule.studies.predict.uncertainty import holm

BETTER, WORSE, NOISE, TIED, UNTOLD = "better", "worse", "within noise", "tied", "too few to tell"
_OPPOSITE = {BETTER: WORSE, WORSE: BETTER}


@final
class Standings:
    """``won`` is (blocks, k, k): in each block, the share of contests won less the share lost.

    A pair differs if both Friedman's test and its own Holm-corrected signed-rank test say so.
    """

    def __init__(self, won: Floats, methods: Sequence[str]) -> None:
        self.blocks, self.needed = len(won), statistics.fewest_blocks(len(methods))
        table = statistics.ranks(won)
        self.ranks = pd.Series(table.mean(axis=0), methods).round(9).sort_values(kind="stable")
        self.order: list[str] = list(self.ranks.index)
        self.statistic, self.p = statistics.friedman(table)
        couples = list(itertools.combinations(self.order, 2))
        leads = [won[:, methods.index(a), methods.index(b)] for a, b in couples]
        tests = [statistics.signed_rank(lead) for lead in leads]
        corrected = holm([p for _, p in tests])
        self.pairs = pd.DataFrame(
            [
                (*(int(n.sum()) for n in (lead > 0, lead == 0, lead < 0)), p, p_holm)
                for lead, (_, p), p_holm in zip(leads, tests, corrected, strict=True)
            ],
            pd.MultiIndex.from_tuples(couples, names=["method", "against"]),
            ["wins", "ties", "losses", "p", "p_holm"],
        )
        self._verdicts = {
            couple: self._judge(lead, direction, p)
            for couple, lead, (direction, _), p in zip(
                couples, leads, tests, corrected, strict=True
            )
        }
        self.pairs["verdict"] = list(self._verdicts.values())

    def _judge(self, lead: Floats, direction: int, p: float) -> str:
        if p < LEVEL and not self.p >= LEVEL:  # Friedman's P is NaN for two methods
            return BETTER if direction > 0 else WORSE
        if not np.any(lead):
            return TIED
        return NOISE if self.enough else UNTOLD

    @property
    def enough(self) -> bool:
        """Whether there are enough blocks for any difference to be significant."""
        return self.blocks >= self.needed

    def verdict(self, method: str, against: str) -> str:
        """How one method stands against another."""
        if (method, against) in self._verdicts:
            return self._verdicts[method, against]
        verdict = self._verdicts[against, method]
        return _OPPOSITE.get(verdict, verdict)

    def others(self, method: str, *verdicts: str) -> list[str]:
        """The methods against which this one has any of the verdicts, in order."""
        return [m for m in self.order if m != method and self.verdict(method, m) in verdicts]

    def groups(self) -> list[tuple[int, int]]:
        """The first and last place of each longest stretch of methods in which no two differ."""
        found: list[tuple[int, int]] = []
        for first in range(len(self.order)):
            last = first
            while last + 1 < len(self.order) and not any(
                self.verdict(one, self.order[last + 1]) in _OPPOSITE
                for one in self.order[first : last + 1]
            ):
                last += 1
            if last > max(first, found[-1][1] if found else 0):
                found.append((first, last))
        return found
