"""A Gaussian process for each patient around one population curve, and how it is learnt."""

import warnings
from functools import lru_cache
from typing import Any, NamedTuple, final

import attrs
import numpy as np
from scipy.optimize import minimize

from venule.contracts.arrays import Bools, Floats, Ints
from venule_plugins.estimators.curves.kalman import Spread, one_step
from venule_plugins.estimators.curves.scales import (
    TimeScale,
    ValueScale,
    choose_knots,
    spline_basis,
)

# Each setting's start, which is also the centre of a weak prior, and its bounds. None has a unit:
# the knees are relative to the data, and the deviations to that of the patients' intercepts.
_SETTINGS = {
    "log_time_knee": (-2, -8, 2),
    "log_value_knee": (-1, -8, 3),
    "power": (0.5, 1e-3, 1),
    "fanning": (0, -1, 1),
    "atanh_correlation": (0, -3, 3),
    "log_slope": (-1, -6, 4),
    "log_smooth": (-0.5, -6, 4),
    "log_smooth_length": (0, -6, 4),
    "log_rough": (-0.5, -6, 4),
    "log_rough_length": (0, -6, 4),
    "log_noise": (-1, -6, 4),
}
_PRIOR_WIDTH = 2.0
_LEAST_KNEE_WITH_ZEROS = -3  # the likelihood of an exact zero grows without end as the knee falls
_SEARCH_ROWS, _SEARCH_PATIENTS = 2500, 50
_COST_ROWS = 10  # the cost is that of so many rows, which makes its curvature about 1
_LEAST_VARIANCE, _ROUND_OFF = 1e-24, 1e-15


class Visits(NamedTuple):
    """Rows sorted by patient, then time. A value is NaN where it was not measured."""

    patients: Ints
    times: Floats
    values: Floats

    def take(self, rows: Ints) -> "Visits":
        """These rows."""
        return Visits(self.patients[rows], self.times[rows], self.values[rows])

    def ranked_patients(self) -> Ints:
        """The patients by their number of rows, then their values: the same for any row order."""
        counts = np.bincount(self.patients)
        order = np.lexsort([np.bincount(self.patients, self.values), counts])
        present: Ints = order[counts[order] > 0]
        return present

    def first_at_time(self) -> Ints:
        """For each row, the first one of the same patient and time."""
        new = np.ones(len(self.times), dtype=bool)
        new[1:] = (np.diff(self.patients) != 0) | (np.diff(self.times) != 0)
        first: Ints = np.flatnonzero(new)[new.cumsum() - 1]
        return first

    def any_earlier(self, marked: Bools) -> Bools:
        """Whether the row's patient has a marked row at a strictly earlier time."""
        above = marked.cumsum() - marked
        own_start = np.searchsorted(self.patients, self.patients)
        found: Bools = above[self.first_at_time()] > above[own_start]
        return found


class Curve(NamedTuple):
    """The population curve at its knots, its covariance, and the variance that scales `Spread`."""

    heights: Floats
    covariance: Floats
    variance: float


class Timing(NamedTuple):
    """What depends on the time scale alone: scaled times and knots, and the spline basis."""

    scale: TimeScale
    times: Floats
    knots: Floats
    basis: Floats
    log_volume: float

    @classmethod
    def of(cls, scale: TimeScale, times: Floats, knots: Floats) -> "Timing":
        """From times and knots in their own unit."""
        times, knots = scale(times), scale(knots)
        basis = spline_basis(times, knots)
        return cls(scale, times, knots, basis, np.linalg.slogdet(basis.T @ basis)[1])


@final
@attrs.frozen(eq=False)
class Process:
    """The model for one choice of settings. Deviations grow as exp(``fanning`` · scaled time)."""

    time_scale: TimeScale
    value_scale: ValueScale
    fanning: float
    spread: Spread
    knots: Floats

    def estimate(self, visits: Visits, timing: Timing | None = None) -> tuple[Curve, float]:
        """The curve by generalised least squares, and minus the restricted log-likelihood."""
        timing = timing or Timing.of(self.time_scale, visits.times, self.knots)
        series, predicted, variances = self._filter(visits, timing)
        whitened = (series - predicted) / np.sqrt(variances)[:, None]
        basis, values = whitened[:, :-1], whitened[:, -1]
        sizes, axes = np.linalg.eigh(basis.T @ basis)
        kept = sizes > _ROUND_OFF * sizes[-1]
        inverse = (axes[:, kept] / sizes[kept]) @ axes[:, kept].T
        heights = inverse @ (values @ basis)
        freedom = len(values) - len(heights)
        variance = max(((values - basis @ heights) ** 2).sum() / freedom, _LEAST_VARIANCE)
        # The basis moves with the time scale, so its own volume is taken out.
        volume = np.log(np.fmax(sizes, _ROUND_OFF * sizes[-1])).sum() - timing.log_volume
        cost = (freedom * np.log(variance) + np.log(variances).sum() + volume) / 2
        cost -= freedom * self.value_scale.log_slope(visits.values)
        return Curve(heights, variance * inverse, float(variance)), float(cost)

    def predict(self, visits: Visits, curve: Curve) -> tuple[Floats, Floats]:
        """Each row's mean and deviation on the value scale, given the patient's earlier rows."""
        timing = Timing.of(self.time_scale, visits.times, self.knots)
        series, predicted, variances = self._filter(visits, timing)
        unexplained = (series - predicted)[:, :-1]
        of_curve = ((unexplained @ curve.covariance) * unexplained).sum(axis=1)
        mean = predicted[:, -1] + unexplained @ curve.heights
        first = visits.first_at_time()
        return mean[first], np.sqrt(curve.variance * variances + of_curve)[first]

    def errors(self, visits: Visits, curve: Curve) -> Floats:
        """How far each value is from its forecast, in standard deviations."""
        mean, deviation = self.predict(visits, curve)
        return np.abs(self.value_scale(visits.values) - mean) / deviation

    def _filter(self, visits: Visits, timing: Timing) -> tuple[Floats, Floats, Floats]:
        times, knots = timing.times, timing.knots
        series = np.column_stack([timing.basis, self.value_scale(visits.values)])
        loadings = np.exp(self.fanning * times.clip(knots[0], knots[-1]))
        used = ~np.isnan(visits.values)
        return series, *one_step(visits.patients, times, loadings, series, used, self.spread)


def learn(visits: Visits) -> Process:
    """The likeliest process. Its settings come from a bounded number of rows."""
    some = visits.take(_search_rows(visits))
    knots, start, duration = choose_knots(some.times), visits.times.min(), np.ptp(visits.times)
    sizes = np.abs(visits.values[visits.values != 0])
    size = float(np.median(sizes)) if len(sizes) else 1.0

    @lru_cache(2)  # all but one of the differences in a gradient leave this setting as it is
    def timing(log_knee: float) -> Timing:
        scale = TimeScale(float(start), float(np.exp(log_knee) * (duration or 1.0)))
        return Timing.of(scale.standardised(some.times), some.times, knots)

    def process(settings: Floats) -> Process:
        time_knee, value_knee, power, fanning, correlation, log_slope, *logs = settings.tolist()
        value_scale = ValueScale(float(np.exp(value_knee) * size), power)
        spread = Spread(1.0, np.exp(log_slope), np.tanh(correlation), *np.exp(logs))
        return Process(timing(time_knee).scale, value_scale, fanning, spread, knots)

    table = np.array(list(_SETTINGS.values()))
    if len(sizes) < len(visits.values):
        table[list(_SETTINGS).index("log_value_knee"), 1] = _LEAST_KNEE_WITH_ZEROS
    usual, bounds = table[:, 0], table[:, 1:]

    def cost(settings: Floats) -> float:
        penalty = float((((settings - usual) / _PRIOR_WIDTH) ** 2).sum()) / 2
        # Measuring values in `size` makes the search the same in any unit.
        shift = (len(some.times) - len(knots)) * np.log(size)
        _, unlikely = process(settings).estimate(some, timing(float(settings[0])))
        return _COST_ROWS * float(unlikely - shift + penalty) / len(some.times)

    # SLSQP's full BFGS matrix gets there in about half the evaluations of L-BFGS-B.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")  # by round-off
        options: Any = {"ftol": 1e-5, "eps": 1e-6, "maxiter": 100}
        best = minimize(cost, usual, method="SLSQP", bounds=bounds.tolist(), options=options)
    return attrs.evolve(process(best.x), knots=choose_knots(visits.times))


def _search_rows(visits: Visits) -> Ints:
    """Evenly spread patients, with long courses thinned."""
    counts, order = np.bincount(visits.patients), visits.ranked_patients()
    chosen = []
    # Patients seen once say nothing about change, so they must not crowd out the others.
    for among in (order[counts[order] == 1], order[counts[order] > 1]):
        step = min(1 + counts[among].sum() // _SEARCH_ROWS, len(among) // _SEARCH_PATIENTS)
        chosen.append(among[:: max(step, 1)])
    rows = np.flatnonzero(np.isin(visits.patients, np.concatenate(chosen)))
    visit = rows - np.searchsorted(visits.patients, visits.patients[rows])
    thinned: Ints = rows[visit % (1 + len(rows) // (4 * _SEARCH_ROWS)) == 0]
    return thinned
