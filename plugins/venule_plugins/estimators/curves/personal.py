"""Forecast a patient's next value from the population's curve and their own earlier values."""

from typing import Any, Self, final

import attrs
import numpy as np
from scipy.special import roots_hermitenorm, stdtrit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from venule import Limits
from venule.contracts.arrays import Bools, Floats, Ints
from venule.contracts.estimator import Forecast
from venule.estimation import check_number, splits
from venule_plugins.estimators.curves.kalman import Spread
from venule_plugins.estimators.curves.process import Curve, Process, Visits, learn
from venule_plugins.estimators.curves.rows import measured, read_input, read_values
from venule_plugins.estimators.curves.scales import TimeScale, ValueScale

_LEAST_ROWS = 5
_NODES = 15


@final
class PersonalCurve(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A spline for the population, and a Gaussian process for each patient's departure from it.

    The scales of time and value and all variances are learnt by restricted maximum likelihood. An
    interval is the model's, widened if it would have missed too many training values. If no
    training patient was seen at two times, a forecast is the population's.

    ``errors_`` holds the training forecasts' absolute errors in standard deviations: those of
    first visits, and those of later ones.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from the times ``X``, values ``y`` and patients ``groups``. NaN values are skipped."""
        times, self.input_name_ = read_input(X)
        visits, _ = _line_up(times, y, groups)
        visits = visits.take(np.flatnonzero(measured(visits.values, _LEAST_ROWS)))
        process = learn(visits)
        curve, _ = process.estimate(visits)
        # Plain numbers and arrays, so that the fitted estimator can be saved.
        self.time_scale_ = attrs.asdict(process.time_scale)
        self.value_scale_ = attrs.asdict(process.value_scale)
        self.fanning_, self.knots_ = process.fanning, process.knots
        self.spread_, self.curve_ = process.spread._asdict(), curve._asdict()
        self.never_negative_ = bool((visits.values >= 0).all())
        mean, deviation = self._scaled(visits)
        errors = np.abs(process.value_scale(visits.values) - mean) / deviation
        later = _any_earlier(visits, ~np.isnan(visits.values))
        self.errors_ = [np.sort(errors[~later]), np.sort(errors[later])]
        return self

    def predict(self, X: Any) -> Floats:
        """The population's mean at these times."""
        check_is_fitted(self)
        times = read_input(X, self.input_name_)[0]
        return self.forecast(times, np.full(len(times), np.nan), None).mean

    def forecast(self, X: Any, y: Any, groups: Any, level: float = 0.95) -> Forecast:
        """Each row's mean and limits, from the population and its patient's strictly earlier rows."""
        check_is_fitted(self)
        check_number("level", level, Limits(0, 1, open=True))
        visits, order = _line_up(read_input(X, self.input_name_)[0], y, groups)
        if not len(self.errors_[1]):
            visits = visits._replace(values=np.full(len(order), np.nan))
        mean, deviation = self._scaled(visits)
        later = _any_earlier(visits, ~np.isnan(visits.values))
        reach = np.where(later, *(_reach(errors, level) for errors in self.errors_[::-1]))
        signed = _any_earlier(visits, visits.values < 0) | (not self.never_negative_)
        floor, scale = np.where(signed, -np.inf, 0), ValueScale(**self.value_scale_)

        def value(deviations: Floats) -> Floats:
            values = np.empty(len(order))
            values[order] = np.maximum(scale.undo(mean + deviations * deviation), floor)
            return values

        nodes, weights = roots_hermitenorm(_NODES)
        expected = (weights / weights.sum()) @ np.array([value(node) for node in nodes])
        return Forecast(expected, value(-reach), value(reach))

    def _scaled(self, visits: Visits) -> tuple[Floats, Floats]:
        scales = TimeScale(**self.time_scale_), ValueScale(**self.value_scale_)
        process = Process(*scales, self.fanning_, Spread(**self.spread_), self.knots_)
        mean, deviation = process.predict(visits, Curve(**self.curve_))
        first = _first_at_time(visits)
        return mean[first], deviation[first]


def _line_up(times: Floats, y: Any, groups: Any) -> tuple[Visits, Ints]:
    """The rows by patient and time, and the place that each came from."""
    values, patients = read_values(y, len(times)), splits.patient_numbers(len(times), groups)
    order = np.lexsort((times, patients))
    return Visits(patients, times, values).take(order), order


def _first_at_time(visits: Visits) -> Ints:
    """For each row, the first one of the same patient and time."""
    new = np.ones(len(visits.times), dtype=bool)
    new[1:] = (np.diff(visits.patients) != 0) | (np.diff(visits.times) != 0)
    return np.flatnonzero(new)[new.cumsum() - 1]


def _any_earlier(visits: Visits, marked: Bools) -> Bools:
    """Whether the row's patient has a marked row at a strictly earlier time."""
    above = marked.cumsum() - marked
    own_start = np.searchsorted(visits.patients, visits.patients)
    found: Bools = above[_first_at_time(visits)] > above[own_start]
    return found


def _reach(errors: Floats, level: float) -> float:
    """Student's quantile, or the conformal one of the sorted training errors if that is larger."""
    student = float(stdtrit(max(len(errors) - 1, 1), (1 + level) / 2))
    rank = min(int(np.ceil(level * (len(errors) + 1))), len(errors))
    return max(student, float(errors[rank - 1])) if rank else student
