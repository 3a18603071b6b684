"""Fuzzy c-means against scikit-fuzzy, and how clusterers and curves scale."""

import time

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import venule as vn


def timed(work):
    """The result, and the least CPU seconds of two runs on one thread."""
    seconds = []
    with threadpool_limits(1):
        for _ in range(2):
            start = time.process_time()
            result = work()
            seconds.append(time.process_time() - start)
    return result, min(seconds)


def blobs(rows, separation):
    generator = np.random.default_rng(0)
    centres = separation * generator.normal(size=(5, 12))
    labels = generator.integers(5, size=rows)
    return centres[labels] + generator.normal(size=(rows, 12)), labels


@pytest.mark.parametrize("separation", [3, 1.5], ids=["apart", "overlapping"])
def test_fuzzy_c_means_against_scikit_fuzzy(separation):
    """The peer gets a single start, and a tolerance that just reaches the same objective."""
    skfuzzy = pytest.importorskip("skfuzzy")
    X, _ = blobs(100_000, separation)
    columns = np.ascontiguousarray(X.T)
    clusterer = vn.estimator("fuzzy-c-means", clusters=5, standardise=False)
    ours, our_time = timed(lambda: clusterer.fit(X))
    for error in (1, 0.1, 0.01, 0.001):
        peer, peer_time = timed(lambda e=error: skfuzzy.cmeans(columns, 5, 2, e, 1000, seed=0))
        if peer[4][-1] <= ours.objective_ * (1 + 1e-6):
            break
    print(
        f"\n100,000 × 12: ours {our_time:.2f} s, scikit-fuzzy {peer_time:.2f} s at error={error}, "
        f"{peer_time / our_time:.1f}×"
    )
    assert ours.objective_ == pytest.approx(peer[4][-1], rel=1e-6)
    assert adjusted_rand_score(ours.labels_, peer[1].argmax(axis=0)) > 0.99


@pytest.mark.parametrize("spec", ["k-means", {"use": "fuzzy-c-means", "clusters": 5}], ids=str)
def test_clusterers_scale(spec):
    for rows in (10_000, 100_000):
        X, labels = blobs(rows, 3)
        fitted, seconds = timed(lambda X=X: vn.estimator(spec).fit(X))
        print(f"\n{spec}, {rows:,} rows: {seconds:.2f} s")
        assert adjusted_rand_score(fitted.labels_, labels) > 0.99


@pytest.mark.parametrize("weights", ["tricube", "gaussian"])
def test_lowess_scales(weights):
    generator, grid = np.random.default_rng(0), np.linspace(0, 3, 50)
    smoother = vn.estimator("lowess", weights=weights, span=0.1)
    for rows in (5000, 50_000):
        x = generator.uniform(0, 3, rows)
        y = np.sin(x) + 0.1 * generator.normal(size=rows)
        _, seconds = timed(lambda x=x, y=y: smoother.fit(x, y))
        print(f"\n{weights}, {rows:,} rows: {seconds:.2f} s")
        assert smoother.predict(grid) == pytest.approx(np.sin(grid), abs=0.03)


def test_the_forecaster_scales():
    for patients in (1000, 10_000):
        scans = vn.dataset("ich-scans", patients=patients)
        data = scans[["time"]], scans["edema"], scans["patient"]
        forecast, seconds = timed(
            lambda data=data: vn.estimator("personal-curve").fit(*data).forecast(*data)
        )
        print(f"\npersonal-curve, {patients:,} simulated patients: {seconds:.2f} s")
        covered = scans["edema"].between(forecast.lower, forecast.upper).mean()
        assert covered == pytest.approx(0.95, abs=0.02)
