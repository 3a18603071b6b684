"""One number for each patient's course, in the measure's unit per unit of time."""

from collections.abc import Callable, Mapping, Sequence
from typing import final

import attrs
import numpy as np
import pandas as pd

from venule.contracts.arrays import Floats
from venule.errors import InputError, unknown
from venule.evaluation import check_count
from venule.studies.trajectories.visits import Course

_LEAST_VISITS, _MOST_VISITS = 2, 1_000_000


def _slopes(course: Course) -> "pd.Series[float]":
    later = np.flatnonzero(course.later)
    rise, run = (values[later] - values[later - 1] for values in (course.value, course.time))
    return pd.Series(rise / run, course.patient[later])


def _overall_slope(course: Course) -> "pd.Series[float]":
    visits = pd.DataFrame({"time": course.time, "value": course.value}, course.patient)
    centred = visits - visits.groupby(level=0).transform("mean")
    sums = centred.mul(centred["time"], axis=0).groupby(level=0).sum()
    return sums["value"] / sums["time"]


def _minimum_slope(course: Course) -> "pd.Series[float]":
    return _slopes(course).groupby(level=0).min()


def _mean_decline(course: Course) -> "pd.Series[float]":
    slopes = _slopes(course)
    return slopes.where(slopes < 0).groupby(level=0).mean().fillna(0)


@final
@attrs.frozen
class Summary:
    """A rule, which applies to the patients who have at least ``least_visits``.

    ``words`` describe a smaller and a larger result.
    """

    rule: Callable[[Course], "pd.Series[float]"]
    meaning: str
    words: tuple[str, str] = ("lower", "higher")
    least_visits: int = _LEAST_VISITS

    def of(self, course: Course, patients: int) -> Floats:
        """The value for each of the patients, or NaN. The course may have missing values."""
        known = course.take(~np.isnan(course.value))
        enough = np.bincount(known.patient, minlength=patients) >= self.least_visits
        found = self.rule(known.take(enough[known.patient]))
        return np.asarray(found.reindex(range(patients)), dtype=float)


_SUMMARIES = {
    "overall slope": Summary(_overall_slope, "that of the least-squares line through the visits"),
    "minimum slope": Summary(_minimum_slope, "the lowest slope between consecutive visits"),
    "mean decline": Summary(
        _mean_decline,
        "the mean of the negative slopes between consecutive visits, or 0",
        ("steeper", "gentler"),
    ),
}


def read_summaries(given: Sequence[str] | Mapping[str, int]) -> dict[str, Summary]:
    """The summaries of these names, each with the fewest visits that it needs."""
    if not given:
        raise InputError(f"summaries is empty; choose from {', '.join(_SUMMARIES)}")
    found = {}
    for name in given:
        if name not in _SUMMARIES:
            raise unknown("summary", name, _SUMMARIES)
        least = given[name] if isinstance(given, Mapping) else _LEAST_VISITS
        least = check_count(f'the visits for "{name}"', least, _LEAST_VISITS, _MOST_VISITS)
        found[name] = attrs.evolve(_SUMMARIES[name], least_visits=least)
    return found
