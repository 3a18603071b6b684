"""Count the runs that failed or were screened out, by reason."""

from collections import Counter

import numpy as np
import pandas as pd

from venule.contracts.arrays import Bools
from venule.contracts.model import Model, Outcome


def reasons(outcome: Outcome) -> dict[str, Bools]:
    """The rows lost to each kind of failure, then to each rule of the screen."""
    failures = dict.fromkeys(outcome.status[~outcome.ok])
    broken = {rule: rows for rule, rows in outcome.violations.items() if rows.any()}
    return {failure: outcome.status == failure for failure in failures} | broken


class Tally:
    """Running totals. A run fails for one reason, but may break several rules."""

    def __init__(self, model: Model) -> None:
        self._rules = model.rules
        self._runs: Counter[str] = Counter()
        self._alone: Counter[str] = Counter()
        self.total = self.failed = self.accepted = 0
        self.cause = ""

    @property
    def lost(self) -> int:
        """The runs that failed or were screened out."""
        return self.total - self.accepted

    def add(self, outcome: Outcome) -> None:
        """Count a batch."""
        masks = reasons(outcome)
        single = sum(mask.astype(int) for mask in masks.values()) == 1
        for reason, mask in masks.items():
            self._runs[reason] += int(mask.sum())
            self._alone[reason] += int((mask & single).sum())
        self.total += len(outcome.status)
        self.failed += int((~outcome.ok).sum())
        self.accepted += int(outcome.plausible.sum())
        self.cause = self.cause or outcome.cause

    def table(self) -> pd.DataFrame:
        """A row for each reason, the commonest first."""
        names = [reason for reason, _ in self._runs.most_common()]
        runs = np.array([self._runs[reason] for reason in names], int)
        columns = {
            "meaning": list(map(self._meaning, names)),
            "runs": runs,
            "share": runs / self.total,
            "for this alone": [self._alone[reason] for reason in names],
        }
        return pd.DataFrame(columns, pd.Index(names, name="reason"))

    def _meaning(self, reason: str) -> str:
        return f"screen: {self._rules[reason]}" if reason in self._rules else "the run failed"
