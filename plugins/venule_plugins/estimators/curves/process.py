"""A Gaussian process for each patient around one population curve, and how it is learnt."""

from typing import NamedTuple, final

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
_LEAST_VARIANCE = 1e-24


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


@final
@attrs.frozen(eq=False)
class Process:
    """The model for one choice of settings. Deviations grow as exp(``fanning`` · scaled time)."""

    time_scale: TimeScale
    value_scale: ValueScale
    fanning: float
    spread: Spread
    knots: Floats

    def estimate(self, visits: Visits) -> tuple[Curve, float]:
        """The curve by generalised least squares, and minus the restricted log-likelihood."""
        series, predicted, variances = self._filter(visits)
        whitened = (series - predicted) / np.sqrt(variances)[:, None]
        basis, values = whitened[:, :-1], whitened[:, -1]
        information = basis.T @ basis
        inverse = np.linalg.pinv(information, hermitian=True)
        heights = inverse @ (values @ basis)
        freedom = len(values) - len(heights)
        variance = max(((values - basis @ heights) ** 2).sum() / freedom, _LEAST_VARIANCE)
        # The basis moves with the time scale, so its own volume is taken out.
        plain = series[:, :-1].T @ series[:, :-1]
        volume = np.linalg.slogdet(information)[1] - np.linalg.slogdet(plain)[1]
        cost = (freedom * np.log(variance) + np.log(variances).sum() + volume) / 2
        cost -= freedom * self.value_scale.log_slope(visits.values)
        return Curve(heights, variance * inverse, float(variance)), float(cost)

    def predict(self, visits: Visits, curve: Curve) -> tuple[Floats, Floats]:
        """Each row's mean and deviation on the value scale, given the patient's earlier rows."""
        series, predicted, variances = self._filter(visits)
        unexplained = (series - predicted)[:, :-1]
        of_curve = ((unexplained @ curve.covariance) * unexplained).sum(axis=1)
        mean = predicted[:, -1] + unexplained @ curve.heights
        first = visits.first_at_time()
        return mean[first], np.sqrt(curve.variance * variances + of_curve)[first]

    def errors(self, visits: Visits, curve: Curve) -> Floats:
        """How far each value is from its forecast, in standard deviations."""
        mean, deviation = self.predict(visits, curve)
        return np.abs(self.value_scale(visits.values) - mean) / deviation

    def _filter(self, visits: Visits) -> tuple[Floats, Floats, Floats]:
        times, knots = self.time_scale(visits.times), self.time_scale(self.knots)
        series = np.column_stack([spline_basis(times, knots), self.value_scale(visits.values)])
        loadings = np.exp(self.fanning * times.clip(knots[0], knots[-1]))
        used = ~np.isnan(visits.values)
        return series, *one_step(visits.patients, times, loadings, series, used, self.spread)


def learn(visits: Visits) -> Process:
    """The likeliest process. Its settings come from a bounded number of rows."""
    some = visits.take(_search_rows(visits))
    knots, start, duration = choose_knots(some.times), visits.times.min(), np.ptp(visits.times)
    sizes = np.abs(visits.values[visits.values != 0])
    size = float(np.median(sizes)) if len(sizes) else 1.0

    def process(settings: Floats) -> Process:
        time_knee, value_knee, power, fanning, correlation, log_slope, *logs = settings.tolist()
        time_scale = TimeScale(float(start), float(np.exp(time_knee) * (duration or 1.0)))
        value_scale = ValueScale(float(np.exp(value_knee) * size), power)
        spread = Spread(1.0, np.exp(log_slope), np.tanh(correlation), *np.exp(logs))
        return Process(time_scale.standardised(some.times), value_scale, fanning, spread, knots)

    table = np.array(list(_SETTINGS.values()))
    if len(sizes) < len(visits.values):
        table[list(_SETTINGS).index("log_value_knee"), 1] = _LEAST_KNEE_WITH_ZEROS
    usual, bounds = table[:, 0], table[:, 1:]

    def cost(settings: Floats) -> float:
        penalty = float((((settings - usual) / _PRIOR_WIDTH) ** 2).sum()) / 2
        # Measuring values in `size` makes the search the same in any unit.
        shift = (len(some.times) - len(knots)) * np.log(size)
        return float(process(settings).estimate(some)[1] - shift + penalty) / len(some.times)

    best = minimize(
        cost,
        usual,
        method="L-BFGS-B",
        bounds=bounds.tolist(),
        options={"ftol": 1e-7, "eps": 1e-6, "maxiter": 100},
    )
    return attrs.evolve(process(best.x), knots=choose_knots(visits.times))


def _search_rows(visits: Visits) -> Ints:
    """Evenly spread patients, with long courses thinned."""
    counts, order = np.bincount(visits.patients), visits.ranked_patients()
    chosen = []
    # Patients seen once say nothing about change, so they must not crowd out the others.
    for among in (order[counts[order] == 1], order[counts[order] > 1]):
        step = min(counts[among].sum() // _SEARCH_ROWS, len(among) // _SEARCH_PATIENTS)
        chosen.append(among[:: max(step, 1)])
    rows = np.flatnonzero(np.isin(visits.patients, np.concatenate(chosen)))
    visit = rows - np.searchsorted(visits.patients, visits.patients[rows])
    thinned: Ints = rows[visit % (1 + len(rows) // (4 * _SEARCH_ROWS)) == 0]
    return thinned
