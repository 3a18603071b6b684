"""Curves, subgroups and treatments in a simulated cohort of patients with a brain haemorrhage."""

from functools import partial

import numpy as np

from ..case import RUN, Case, Peer, Problem, write_experiment

CLUSTERS, RESAMPLES, STARTS = 3, 20, 12
RANGES = ([0, 0, 10], [300, 5000, 5000])  # those of the model "gaussian"


def write_scans(size, generator):
    import venule as vn

    scans = vn.dataset("ich-scans", patients=size, seed=int(generator.integers(2**31)))
    scans.to_csv("scans.csv", index=False)


def prepare(size, generator):
    from venule_plugins.datasets.ich.cohort import CLINICAL, TREATMENTS

    write_scans(size, generator)
    clustering = {"use": "k-means", "clusters": CLUSTERS, "starts": 10}
    keys = {
        "data": "scans.csv",
        "value": "edema",
        "others": ["hematoma"],
        "folds": "fold",
        "forecaster": False,
        "curves": {
            "squared": {"model": "gaussian"},
            "LAR": {"model": "gaussian", "loss": "absolute"},
        },
        "subgroups": {
            "kind": {"features": list(CLINICAL), "estimator": clustering, "resamples": RESAMPLES}
        },
        "treatments": {"columns": list(TREATMENTS), "summaries": ["minimum slope", "mean decline"]},
    }
    write_experiment("trajectories", **keys)
    return Problem(keys=keys, features=list(CLINICAL), treatments=list(TREATMENTS))


def ours(problem):
    import venule as vn

    result = vn.trajectories(**problem.keys)
    if problem.size >= 1000:  # enough patients to find what the simulation holds
        weights = result.weights.xs("all").reset_index()
        assert {"drain", "icp_lowering"} <= set(weights.treatment[weights.finding == "associated"])
        assert result.comparisons.finding["kind", "squared"] == "better"
    return result.scores.loc["squared", "rmse"]


def peak(t, a, b, c):
    return a * np.exp(-(((t - b) / c) ** 2))


def fit_peak(scans, starts, loss="linear"):
    """The best of descents from a good guess and from the best points of a random sample."""
    from scipy.optimize import least_squares

    t, y = scans["time"].to_numpy(), scans["edema"].to_numpy()
    points = [[y.mean(), np.median(t), t.std()]]
    if starts > 1:
        sample = np.random.default_rng(0).uniform(*RANGES, (8 * starts, 3))
        points += sorted(sample, key=lambda x: np.sum((peak(t, *x) - y) ** 2))[: starts - 1]
    options = {"bounds": RANGES, "x_scale": "jac", "loss": loss, "f_scale": 0.1}
    ends = [least_squares(lambda x: peak(t, *x) - y, start, **options) for start in points]
    return min(ends, key=lambda end: end.cost).x


def fit_all(scans, features, starts):
    """The curves, the smoother and the subgroups. Returns the least-squares curve."""
    from sklearn.cluster import KMeans
    from statsmodels.nonparametric.smoothers_lowess import lowess

    fit_peak(scans, starts, "soft_l1")
    lowess(scans["edema"], scans["time"], frac=0.3, it=0, delta=0.01 * np.ptp(scans["time"]))
    clustering = KMeans(CLUSTERS, n_init=10, random_state=0)
    clustering.fit(features.loc[scans["patient"].unique()])
    for _, members in scans.groupby(clustering.predict(features.loc[scans["patient"]])):
        fit_peak(members, starts)
    return fit_peak(scans, starts)


def regress_slopes(scans, measure, treatments):
    import statsmodels.api as sm

    by_patient = scans.groupby("patient")
    slopes = (by_patient[measure].diff() / by_patient["time"].diff()).set_axis(scans["patient"])
    declines = slopes.where(slopes < 0).groupby("patient").mean().fillna(0)
    given = by_patient[treatments].max().astype(float)
    for summary in slopes.groupby("patient").min(), declines:
        for columns in [treatments, *treatments]:
            sm.OLS(summary, sm.add_constant(given[columns]), missing="drop").fit(cov_type="HC3")


def with_scipy(problem, starts):
    import pandas as pd
    from sklearn.cluster import KMeans

    scans = pd.read_csv("scans.csv")
    features = pd.get_dummies(scans.groupby("patient")[problem.features].first(), dtype=float)
    features = ((features - features.mean()) / features.std()).fillna(0)
    fit_all(scans, features, starts)
    errors = [
        peak(held["time"], *fit_all(scans.drop(held.index), features, starts)) - held["edema"]
        for _, held in scans.groupby("fold")
    ]
    for seed in range(RESAMPLES):
        sample = features.sample(frac=1, replace=True, random_state=seed)
        KMeans(CLUSTERS, n_init=10, random_state=0).fit(sample).predict(features)
    for measure in "edema", "hematoma":
        regress_slopes(scans, measure, problem.treatments)
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))


CASE = Case(
    work="Two curves, LOWESS and k-means subgroups in five folds, and treatments, with no "
    "forecaster. The peers are a script of SciPy, scikit-learn and statsmodels. The first searches "
    "globally, as Venule does, and the second makes one descent for each curve. Venule also "
    "bootstraps its scores and correlations",
    sizes=(100, 1000, 10_000),
    unit="patients",
    prepare=prepare,
    ours=ours,
    command=RUN,
    peers=(
        Peer("SciPy and others, 12 starts", "statsmodels", partial(with_scipy, starts=STARTS)),
        Peer("SciPy and others, 1 start", "statsmodels", partial(with_scipy, starts=1)),
    ),
    error=lambda problem, rmse: rmse,
    error_is="Held-out RMSE of the least-squares curve, in mL",
)


def prepare_forecast(size, generator):
    write_scans(size, generator)
    keys = {"data": "scans.csv", "value": "edema", "folds": "fold"}
    write_experiment("trajectories", **keys)
    return Problem(keys=keys)


def our_forecast(problem):
    import venule as vn

    result = vn.trajectories(**problem.keys)
    assert problem.size < 1000 or 0.93 < result.coverage < 0.97
    return result.follow_up_scores.loc["personal forecast", "rmse"]


def forecast_errors(fit, fixed, random, scaled):
    """One patient's errors in mL, each from the mixed model given the earlier visits."""
    covariance = random @ fit.cov_re @ random.T + fit.scale * np.eye(len(scaled))
    root = np.linalg.cholesky(covariance)
    surprises = np.diag(root) * np.linalg.solve(root, scaled - fixed @ fit.fe_params)
    return ((scaled - surprises) ** 2 + np.diag(root) ** 2 - scaled**2)[1:]


def with_mixed_model(problem):
    import pandas as pd
    from sklearn.preprocessing import SplineTransformer
    from statsmodels.regression.mixed_linear_model import MixedLM

    scans = pd.read_csv("scans.csv").sort_values(["patient", "time"], ignore_index=True)
    time, scaled = np.log1p(scans[["time"]].to_numpy()), np.sqrt(scans["edema"].to_numpy())
    fixed = SplineTransformer(knots="quantile").fit_transform(time)
    random = np.hstack([np.ones_like(time), (time - time.mean()) / time.std()])

    def fit(rows):
        groups = scans["patient"].to_numpy()[rows]
        # The methods that use gradients fail here: they are slower, or stop at a poor fit.
        model = MixedLM(scaled[rows], fixed[rows], groups, random[rows])
        try:
            return model.fit(method="powell")
        except np.linalg.LinAlgError:  # its line search met a singular covariance
            return model.fit(method="nm", maxiter=1000)

    fit(scans.index)
    errors = []
    for _, held in scans.groupby("fold"):
        fitted = fit(scans.index.difference(held.index))
        for rows in held.groupby("patient").groups.values():
            errors.append(forecast_errors(fitted, fixed[rows], random[rows], scaled[rows]))
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))


FORECAST = Case(
    work="Each follow-up forecast from the patient's earlier scans, in five folds. The peer fits a "
    "spline with a random intercept and slope, on given scales of time and value. Venule learns "
    "those scales, adds two random wanders, fits LOWESS, and bootstraps its scores",
    sizes=(100, 1000, 10_000),
    unit="patients",
    prepare=prepare_forecast,
    ours=our_forecast,
    command=RUN,
    peers=(Peer("statsmodels MixedLM", "statsmodels", with_mixed_model, largest=1000),),
    error=lambda problem, rmse: rmse,
    error_is="Held-out RMSE of the forecasts, in mL",
)
