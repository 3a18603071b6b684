import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVR, NuSVR
from sklearn.utils.estimator_checks import check_estimator

import venule as vn

REGRESSORS = [
    "svr",
    {"use": "svr", "nu": 0.5},
    "linear",
    "constant",
    {"use": "pca", "estimator": "linear", "share": 1},
    {"use": "tune", "estimator": "linear", "optimizer": "random", "budget": 2, "folds": 2},
]
CLASSIFIERS = [
    "logistic",
    {"use": "pca", "estimator": "logistic"},
    {"use": "tune", "estimator": "logistic", "optimizer": "random", "budget": 1, "folds": 2},
]


@pytest.fixture
def data():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(90, 3)) @ [[1, 80, 0], [0, 50, 0], [0, 9, 1e-3]] + 1000
    return X, 4000 + 300 * np.sin(X[:, 0]) + 20 * generator.normal(size=90)


@pytest.mark.parametrize("spec", REGRESSORS + CLASSIFIERS, ids=str)
def test_passes_scikit_learns_checks(spec):
    check_estimator(vn.estimator(spec), on_skip=None)


@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        ({"use": "svr", "C": 4, "epsilon": 0.2}, SVR(C=4, epsilon=0.2, gamma=1 / 3)),
        ({"use": "svr", "nu": 0.3, "gamma": 0.5}, NuSVR(nu=0.3, gamma=0.5)),
        ("linear", LinearRegression()),
        ({"use": "linear", "alpha": 30}, Ridge(30)),
    ],
)
def test_regressors_agree_with_scikit_learn_on_scaled_data(data, spec, peer):
    X, y = data
    scaled = make_pipeline(StandardScaler(), peer)
    peer = TransformedTargetRegressor(scaled, transformer=StandardScaler()).fit(X[:60], y[:60])
    predicted = vn.estimator(spec).fit(X[:60], y[:60]).predict(X[60:])
    assert predicted == pytest.approx(peer.predict(X[60:]), abs=0.003 * y.std())


def test_svr_gives_the_same_without_a_kernel_matrix(data, monkeypatch):
    expected = vn.estimator("svr").fit(*data).predict(data[0])
    monkeypatch.setattr("venule_plugins.estimators.svr._MOST_ROWS_WITH_MATRIX", 10)
    monkeypatch.setattr("venule_plugins.estimators.svr._BLOCK", 500)
    assert vn.estimator("svr").fit(*data).predict(data[0]) == pytest.approx(expected, abs=0.5)


def test_logistic_agrees_with_scikit_learn(data):
    X, labels = data[0], np.where(data[1] > 4000, "high", "low")
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, labels)
    ours = vn.estimator("logistic").fit(X, labels)
    assert ours.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-6)


def test_logarithms_recover_a_power_law():
    X = pd.DataFrame({"x": [1.0, 2, 4, 9]})
    linear = vn.estimator("linear", log_inputs=["x"], log_target=True).fit(X, 3 * X.x**-1.2)
    assert linear.predict(pd.DataFrame({"x": [20]})) == pytest.approx(3 * 20**-1.2)


@pytest.mark.parametrize("spec", REGRESSORS, ids=str)
def test_takes_text_gaps_and_a_constant_target(spec):
    X = pd.DataFrame({"sex": ["f", "m", None] * 4, "age": [np.nan, *range(11)]})
    fitted = vn.estimator(spec).fit(X, np.full(12, 7.5))
    assert fitted.predict(X[["age", "sex"]]) == pytest.approx(7.5)


@pytest.mark.parametrize(
    ("target", "predicted", "shares"),
    [
        ([1.5, 2.5, 3.5, 90], 3, None),
        (["b", "a", "b", "b"], "b", [0.25, 0.75]),
        ([0, 1, 0, 1], 0, [0.5, 0.5]),
        ([True, True, False, True], True, [0.25, 0.75]),
    ],
)
def test_constant_serves_numbers_and_classes(target, predicted, shares):
    X = np.eye(4)
    constant = vn.estimator("constant").fit(X, pd.Series(target))
    assert list(constant.predict(X)) == [predicted] * 4
    found = constant.predict_proba(X)[0].tolist() if hasattr(constant, "predict_proba") else None
    assert found == shares


@pytest.mark.parametrize("share", [0.5, 0.85, 0.99])
def test_pca_agrees_with_scikit_learn(data, share):
    ours = vn.estimator("pca", estimator="linear", share=share).fit(*data)
    peer = PCA(share).fit(scale(data[0]))
    assert ours.contributions_ == pytest.approx(peer.explained_variance_ratio_)
    assert ours.loadings_ == pytest.approx(peer.components_)


@pytest.mark.parametrize(
    ("spec", "target", "message"),
    [
        ("logistic", ["a", "a", "a"], 'only one class, "a"'),
        ("logistic", [0, 1, 0.5], "row 3.*needs a regressor"),
        ("linear", [1, np.nan, 2], 'row 2, column "y".*drop that row'),
        ("linear", [1, "high", 2], '"high" is not a number'),
        ({"use": "svr", "nu": 2}, [1, 2, 3], "nu must be"),
        ({"use": "svr", "log_target": True}, [1, 0, 3], "no logarithm"),
        ({"use": "pca", "estimator": "svr", "share": 85}, [1, 2, 3], "as in 0.85"),
    ],
)
def test_refusals(spec, target, message):
    with pytest.raises(vn.InputError, match=message):
        vn.estimator(spec).fit(np.eye(3), pd.Series(target))
