"""A cheap curve in plain Python, fitted to each patient: the case where overhead shows most."""

import numpy as np

from ..case import RUN, Case, Peer, Problem, write_experiment
from .calibrate import ERROR_IS, error, rms, write_patients

RANGES = {"peak": (2.0, 10.0), "uptake": (0.8, 3.0), "decay": (0.05, 0.4), "base": (0.5, 2.0)}
LOW, HIGH = np.array(list(RANGES.values())).T
STARTS = 12
KEYS = {"data": "patients.csv", "patient": "id", "parameters": list(RANGES)}


def concentration(t, peak, uptake, decay, base):
    return base + peak * (np.exp(-decay * t) - np.exp(-uptake * t))


def model():
    import venule as vn

    return vn.CurveModel(concentration, RANGES)


def prepare(size, generator):
    times = np.sort(24 * generator.random(24) ** 2)
    sets = generator.uniform(LOW, HIGH, (size, len(RANGES)))
    noise = generator.normal(0, 0.1, (size, times.size))
    values = concentration(times, *sets.T[:, :, None]) + noise
    write_patients(times, values, "y")
    write_experiment("calibrate", model, model="own", **KEYS)
    return Problem(times=times, values=values, true_rmse=rms(noise))


def ours(problem):
    import venule as vn

    return vn.calibrate(model(), **KEYS).rmse.to_numpy()[:, 0]


def with_scipy(problem):
    from scipy.optimize import curve_fit

    def fit(values):
        best, _ = curve_fit(concentration, problem.times, values, bounds=(LOW, HIGH))
        return concentration(problem.times, *best) - values

    return rms([fit(values) for values in problem.values])


def with_starts_and_profiles(problem):
    from scipy.optimize import least_squares
    from scipy.stats import qmc, t

    generator, count = np.random.default_rng(0), len(RANGES)
    spare = len(problem.times) - count
    quantile = t.ppf(0.975, spare)

    def descend(values, start, free):
        def residuals(moved):
            point = start.copy()
            point[free] = moved
            return concentration(problem.times, *point) - values

        return least_squares(residuals, start[free], bounds=(LOW[free], HIGH[free]), ftol=1e-4)

    def fit(values):
        starts = qmc.scale(qmc.LatinHypercube(count, rng=generator).random(STARTS), LOW, HIGH)
        ends = [descend(values, start, np.arange(count)) for start in starts]
        best = min(ends, key=lambda end: end.cost)
        covariance = np.linalg.pinv(best.jac.T @ best.jac) * 2 * best.cost / spare
        for j, column in enumerate(covariance):
            for side in -1, 1:
                start = best.x + side * quantile * column / np.sqrt(column[j])
                if LOW[j] < start[j] < HIGH[j]:
                    descend(values, start.clip(LOW, HIGH), np.arange(count) != j)
        return best.fun

    return rms([fit(values) for values in problem.values])


CASE = Case(
    work="Four parameters of a plain Python curve from 24 values. Venule reads a CSV file, looks "
    "for rival fits, and profiles its intervals. The first peer does that work, with 12 starts and "
    "one refit at each end of each interval. `curve_fit` makes one descent, and gives a covariance",
    sizes=(5, 25, 250),
    unit="patients",
    prepare=prepare,
    ours=ours,
    command=RUN,
    peers=(
        Peer("SciPy, 12 starts and profiles", "scipy", with_starts_and_profiles),
        Peer("SciPy curve_fit", "scipy", with_scipy),
    ),
    error=error,
    error_is=ERROR_IS,
)
