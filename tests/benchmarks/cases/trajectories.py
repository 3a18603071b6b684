"""Curves, subgroups and treatments in a simulated cohort of patients with a brain haemorrhage."""

import numpy as np

from ..case import RUN, Case, Peer, Problem, write_experiment

CLUSTERS, RESAMPLES = 3, 20
RANGES = ([0, 0, 10], [300, 5000, 5000])  # those of the model "gaussian"


def prepare(size, generator):
    import venule as vn
    from venule_plugins.datasets.ich.cohort import CLINICAL, TREATMENTS

    scans = vn.dataset("ich-scans", patients=size, seed=int(generator.integers(2**31)))
    scans.to_csv("scans.csv", index=False)
    clustering = {"use": "k-means", "clusters": CLUSTERS}
    keys = {
        "data": "scans.csv",
        "value": "edema",
        "others": ["hematoma"],
        "folds": "fold",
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
        assert 0.93 < result.coverage < 0.97
    return result.scores.loc["squared", "rmse"]


def peak(t, a, b, c):
    return a * np.exp(-(((t - b) / c) ** 2))


def fit_peak(scans, loss="linear"):
    from scipy.optimize import least_squares

    t, y = scans["time"].to_numpy(), scans["edema"].to_numpy()
    start = [y.mean(), np.median(t), t.std()]
    options = {"bounds": RANGES, "x_scale": "jac", "loss": loss, "f_scale": 0.1}
    return least_squares(lambda x: peak(t, *x) - y, start, **options).x


def fit_all(scans, features):
    """The curves, the smoother and the subgroups. Returns the least-squares curve."""
    from sklearn.cluster import KMeans
    from statsmodels.nonparametric.smoothers_lowess import lowess

    fit_peak(scans, "soft_l1")
    lowess(scans["edema"], scans["time"], frac=0.3, it=0, delta=0.01 * np.ptp(scans["time"]))
    clustering = KMeans(CLUSTERS, n_init=10, random_state=0)
    clustering.fit(features.loc[scans["patient"].unique()])
    for _, members in scans.groupby(clustering.predict(features.loc[scans["patient"]])):
        fit_peak(members)
    return fit_peak(scans)


def regress_slopes(scans, measure, treatments):
    import statsmodels.api as sm

    by_patient = scans.groupby("patient")
    slopes = (by_patient[measure].diff() / by_patient["time"].diff()).set_axis(scans["patient"])
    declines = slopes.where(slopes < 0).groupby("patient").mean().fillna(0)
    given = by_patient[treatments].max().astype(float)
    for summary in slopes.groupby("patient").min(), declines:
        for columns in [treatments, *treatments]:
            sm.OLS(summary, sm.add_constant(given[columns]), missing="drop").fit(cov_type="HC3")


def with_scipy(problem):
    import pandas as pd
    from sklearn.cluster import KMeans

    scans = pd.read_csv("scans.csv")
    features = pd.get_dummies(scans.groupby("patient")[problem.features].first(), dtype=float)
    features = ((features - features.mean()) / features.std()).fillna(0)
    fit_all(scans, features)
    errors = [
        peak(held["time"], *fit_all(scans.drop(held.index), features)) - held["edema"]
        for _, held in scans.groupby("fold")
    ]
    for seed in range(RESAMPLES):
        sample = features.sample(frac=1, replace=True, random_state=seed)
        KMeans(CLUSTERS, n_init=10, random_state=0).fit(sample).predict(features)
    for measure in "edema", "hematoma":
        regress_slopes(scans, measure, problem.treatments)
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))


CASE = Case(
    work="Two curves, LOWESS and k-means subgroups in five folds, and treatments. The peer is a "
    "script of SciPy, scikit-learn and statsmodels with one descent for each curve. Venule also "
    "searches globally, gives k-means 50 starts for 10, forecasts each patient, and "
    "bootstraps its scores and correlations",
    sizes=(100, 1000, 10_000),
    unit="patients",
    prepare=prepare,
    ours=ours,
    command=RUN,
    peers=(Peer("SciPy and others", "statsmodels", with_scipy),),
    error=lambda problem, rmse: rmse,
    error_is="Held-out RMSE of the least-squares curve, in mL",
)
