"""Four parameters of the heart, fitted to each patient's noisy pressure wave."""

from types import SimpleNamespace

import numpy as np

from ..case import RUN, Case, Peer, Problem, write_experiment

NAMES = ["Vblood", "ca", "taur1", "taud1"]
NOISE = 0.1  # kPa
KEYS = {"model": "single-fibre", "data": "patients.csv", "patient": "id", "parameters": NAMES}
ERROR_IS = "A fit's RMSE over that of the true parameters, for the worst patient"


def write_patients(times, values, signal):
    import pandas as pd

    ids = np.repeat([f"P{number:05d}" for number in range(len(values))], len(times))
    table = {"id": ids, "time": np.tile(times, len(values)), signal: values.ravel()}
    pd.DataFrame(table).to_csv("patients.csv", index=False)


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=-1))


def error(problem, rmse):
    return np.max(rmse / problem.true_rmse[: len(rmse)])


def prepare(size, generator):
    import venule as vn

    heart = vn.model("single-fibre")
    defaults = {p.name: p.default for p in heart.parameters}
    laws = {p.name: p.distribution for p in heart.parameters}
    low, high = np.array([(laws[name].low, laws[name].high) for name in NAMES]).T
    times = np.linspace(0, defaults["tcyc"], 101)
    sets = generator.uniform(low, high, (10 * size + 100, len(NAMES)))
    runs = vn.simulate(heart, dict(zip(NAMES, sets.T, strict=True)), signals=["p_lv"], times=times)
    noise = generator.normal(0, NOISE, (size, times.size))
    pressures = runs.signals["p_lv"][runs.plausible][:size] + noise
    write_patients(times, pressures, "p_lv")
    write_experiment("calibrate", **KEYS)
    return Problem(
        defaults=defaults, low=low, high=high, times=times, values=pressures, true_rmse=rms(noise)
    )


def ours(problem):
    import venule as vn

    return vn.calibrate(**KEYS).rmse.to_numpy()[:, 0]


def each_patient(problem, tolerance):
    """For each patient, the function from a point of the unit box to the residuals."""
    from ..heart_peers import SteadyPressure, by_odeint

    pressure = SteadyPressure(problem.times, by_odeint, tolerance)

    def residuals_from(measured):
        def residuals(shares):
            values = (problem.low + shares * (problem.high - problem.low)).tolist()
            m = SimpleNamespace(**problem.defaults | dict(zip(NAMES, values, strict=True)))
            return np.nan_to_num(pressure(m) - measured, nan=10)

        return residuals

    return map(residuals_from, problem.values[: problem.size])


def with_scipy(problem):
    from scipy.optimize import least_squares

    def fit(residuals):
        # Shifted by 1, so that the relative step of the differences is much the same for all.
        options = {"bounds": (1, 2), "diff_step": 2e-3, "ftol": 1e-3, "xtol": 1e-4}
        return least_squares(lambda x: residuals(x - 1), np.full(len(NAMES), 1.5), **options).fun

    return rms([fit(residuals) for residuals in each_patient(problem, 1e-6)])


def with_pints(problem):
    import pints

    def fit(residuals):
        np.random.seed(1)  # noqa: NPY002 (PINTS seeds CMA-ES from the global state)
        box = pints.RectangularBoundaries(np.zeros(len(NAMES)), np.ones(len(NAMES)))
        method, errors = pints.CMAES(np.full(len(NAMES), 0.5), 0.2, box), [1, 2]
        # It stops when a whole generation fits to within 2 % of its best member.
        while max(errors) > 1.02 * min(errors):
            errors = [rms(residuals(x)) for x in method.ask()]
            method.tell(errors)
        return method.f_best()

    return np.array([fit(residuals) for residuals in each_patient(problem, 3e-5)])


CASE = Case(
    work="Four parameters of `single-fibre` from each pressure wave. The peers make one search "
    "over `odeint`. Venule also reads a CSV file, looks for rival fits, and profiles its intervals",
    sizes=(3, 25, 250),
    unit="patients",
    prepare=prepare,
    ours=ours,
    command=RUN,
    peers=(
        Peer("SciPy least_squares", "scipy", with_scipy, share=5),
        Peer("PINTS CMA-ES", "pints", with_pints, share=1),
    ),
    error=error,
    error_is=ERROR_IS,
)
