from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.utils.estimator_checks import check_estimator

import venule as vn
from venule_plugins.datasets.ich.cohort import CLINICAL

REAL = Path(__file__).parents[5] / "shared" / "data" / "stroke"
BOTH = ["k-means", "fuzzy-c-means"]


@pytest.fixture(scope="module")
def clinical():
    if not REAL.is_dir():
        pytest.skip("the contest's workbooks are not in ../shared")
    return vn.dataset("ich-patients", folder=REAL)[list(CLINICAL)]


def blobs(count, rows=200, seed=0):
    generator = np.random.default_rng(seed)
    labels = generator.integers(count, size=rows)
    centres = 6 * generator.normal(size=(count, 6))
    return centres[labels] + generator.normal(size=(rows, 6)), labels


@pytest.mark.parametrize(
    "spec", [{"use": "k-means", "clusters": 3}, {"use": "fuzzy-c-means", "exponent": 1.3}], ids=str
)
def test_passes_scikit_learns_checks(spec):
    check_estimator(vn.estimator(spec, starts=2), on_skip=None)


@pytest.mark.parametrize("count", [2, 4, 6])
@pytest.mark.parametrize("rule", ["elbow", "silhouette"])
def test_rules_find_distinct_clusters(rule, count):
    X, labels = blobs(count)
    fitted = vn.estimator("k-means", clusters=rule, standardise=False, starts=5).fit(X)
    assert adjusted_rand_score(labels, fitted.labels_) == 1
    assert fitted.counts_.tolist() == list(range(1, 9))
    assert fitted.inertias_[0] == pytest.approx(len(X) * X.var(axis=0).sum())
    assert fitted.silhouettes_[count - 1] == pytest.approx(silhouette_score(X, labels))


def test_k_means_matches_the_stroke_reference(clinical):
    fitted = vn.estimator("k-means", standardise=False).fit(clinical[:100])
    assert fitted.inertias_[:4] == pytest.approx([108190, 59861, 44953, 35812], rel=5e-4)
    assert len(fitted.cluster_centers_) == 3


@pytest.mark.parametrize(
    ("rows", "objective", "coefficient", "sizes"),
    [(160, 26946.6, 0.4699, [47, 34, 32, 30, 17]), (100, 15332.6, 0.4898, [30, 27, 19, 16, 8])],
)
def test_fuzzy_c_means_matches_the_stroke_reference(clinical, rows, objective, coefficient, sizes):
    fitted = vn.estimator("fuzzy-c-means", clusters=5, standardise=False).fit(clinical[:rows])
    assert fitted.objective_ == pytest.approx(objective, abs=0.05)
    assert fitted.partition_coefficient_ == pytest.approx(coefficient, abs=5e-5)
    assert np.bincount(fitted.labels_).tolist() == sizes


def test_a_partial_collapse_is_an_error(clinical):
    with pytest.raises(vn.RunError, match="only 2 of the 5 centres differ"):
        vn.estimator("fuzzy-c-means", clusters=5).fit(clinical[:100])


@pytest.mark.parametrize("rows", [200, 5000])
def test_a_collapse_is_an_error(rows):
    noise = np.random.default_rng(0).normal(size=(rows, 20))
    with pytest.raises(vn.RunError, match=r"collapsed: every membership is about 0\.25"):
        vn.estimator("fuzzy-c-means", clusters=4).fit(noise)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 4), st.floats(1.1, 2.5), st.integers(0, 99))
def test_fuzzy_c_means_meets_both_of_bezdeks_conditions(count, exponent, seed):
    X, _ = blobs(count, 60, seed)
    options = {"clusters": count, "exponent": exponent, "standardise": False}
    fitted = vn.estimator("fuzzy-c-means", **options).fit(X)
    closeness = cdist(X, fitted.cluster_centers_) ** (-2 / (exponent - 1))
    memberships = closeness / closeness.sum(axis=1, keepdims=True)
    assert fitted.memberships(X) == pytest.approx(memberships, abs=1e-9)
    weights = memberships.T**exponent
    centres = weights @ X / weights.sum(axis=1, keepdims=True)
    assert fitted.cluster_centers_ == pytest.approx(centres, abs=1e-4)
    assert (fitted.labels_ == fitted.memberships_.argmax(axis=1)).all()


@pytest.mark.parametrize("name", BOTH)
def test_tables_with_text_gaps_and_any_units(name):
    X, labels = blobs(3)
    table = pd.DataFrame(X * [1, 1e6, 1, 1, 1e-6, 1], columns=list("abcdef"))
    table["site"] = np.array(["north", "South", "east"])[labels]
    table.loc[::20, "a"], table.loc[1::20, "site"] = np.nan, None
    fitted = vn.estimator(name, clusters=3).fit(table)
    assert adjusted_rand_score(labels, fitted.labels_) == 1
    assert (fitted.predict(table[table.columns[::-1]]) == fitted.labels_).all()
    means = table["b"].groupby(fitted.labels_).mean()
    assert fitted.cluster_centers_[:, 1] == pytest.approx(means, abs=2e5)


@pytest.mark.parametrize("name", BOTH)
def test_a_small_distant_cluster_is_found_among_many_rows(name):
    X, labels = blobs(2, 30_000)
    X[:3], labels[:3] = X[:3] + 1e4, 2
    found = vn.estimator(name, clusters=3, standardise=False, starts=3).fit_predict(X)
    assert len(set(found[:3])) == 1
    assert adjusted_rand_score(labels, found) == 1


@pytest.mark.parametrize("name", BOTH)
def test_too_few_distinct_rows_and_bad_options_are_refused(name):
    X = [[0.0], [1.0]] * 5
    with pytest.raises(vn.InputError, match="at least 3 rows that differ"):
        vn.estimator(name, clusters=3).fit(X)
    with pytest.raises(vn.InputError, match="clusters must be a whole number"):
        vn.estimator(name, clusters=0).fit(X)


@pytest.mark.parametrize("option", ["starts", "most_clusters"])
def test_an_endless_search_is_refused(option):
    with pytest.raises(vn.InputError, match=f"{option} must be"):
        vn.estimator("k-means", **{option: 10**9}).fit([[0.0], [1.0], [2.0]])
