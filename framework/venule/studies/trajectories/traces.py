"""Curves as points, since a saved result does not hold a curve that is the user's own code."""

from typing import final

import attrs
import numpy as np
import pandas as pd

from venule.contracts.arrays import Floats
from venule.studies.trajectories.evidence import Evidence
from venule.studies.trajectories.visits import Course

_POINTS = 300
_USUAL = 0.95  # the share of visits in view where a few late ones would squeeze the rest
POOLED = 0


@final
@attrs.frozen(eq=False)
class Trace:
    """Points on a curve, in order of time."""

    times: Floats
    values: Floats

    def until(self, end: float) -> tuple[Floats, Floats]:
        """The times and values up to ``end``."""
        return self.times[self.times <= end], self.values[self.times <= end]


Traces = dict[tuple[str, int], Trace]
"""By label and by the number of the subgroup, which is `POOLED` for a curve through everyone."""


def usual_end(course: Course) -> float:
    """The last time worth drawing: the last of all, unless a few visits lie far beyond the rest."""
    first, usual, last = np.quantile(course.time, [0, _USUAL, 1])
    return float(usual if usual > first and last - first > 2 * (usual - first) else last)


def trace(evidence: Evidence) -> Traces:
    """Every curve, finely enough to draw, up to the last of the visits that it was fitted to."""
    course, whole = evidence.visits.course, evidence.whole
    times = np.unique(
        np.linspace(course.time.min(), [usual_end(course), course.time.max()], _POINTS)
    )
    found = {
        (label, POOLED): Trace(times, curve.at(times)) for label, curve in whole.curves.items()
    }
    for label, partition in whole.partitions.items():
        parts = zip(partition.members, partition.curves, strict=True)
        for number, (members, curve) in enumerate(parts, 1):
            if curve:
                own = times[times <= course.time[members[course.patient]].max()]
                found[label, number] = Trace(own, curve.at(own))
    return found


def trace_visits(evidence: Evidence, visits: pd.DataFrame) -> Traces:
    """Every curve at the times of the visits, from the residuals in their table."""
    course, whole = evidence.visits.course, evidence.whole
    groups = {(label, POOLED): np.ones(len(course.time), bool) for label in whole.curves}
    for label, partition in whole.partitions.items():
        for number, curve in enumerate(partition.curves):
            if curve:
                groups[label, number + 1] = partition.labels[course.patient] == number
    found = {}
    for (label, number), own in groups.items():
        times, first = np.unique(course.time[own], return_index=True)
        values = course.value - visits[f"residual: {label}"].to_numpy()
        found[label, number] = Trace(times, values[own][first])
    return found
