from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import venule as vn

ARK = Path(__file__).parents[4] / "shared" / "data" / "gfr" / "ark.csv"


@pytest.fixture
def data():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(80, 3)), columns=["a", "b", "c"])
    return X, np.sin(2 * X.a) + 0.1 * generator.normal(size=80)


def test_the_value_is_that_of_refitting_every_step_in_each_fold(data):
    X, y = data
    X = X.assign(d=X.a + 0.3 * X.b).mask(np.eye(80, 4, dtype=bool))
    groups = np.arange(80) % 4  # as many patients as folds, so the folds are known
    spec = {"use": "pca", "estimator": "linear"}
    tuned = vn.tune(spec, "pso", budget=30, folds=4).fit(X, y, groups)
    peer = make_pipeline(
        SimpleImputer(strategy="median"),
        StandardScaler(),
        PCA(0.85),
        StandardScaler(),
        Ridge(tuned.best_params_["estimator__alpha"]),
    )
    predicted = cross_val_predict(peer, X, y, groups=groups, cv=LeaveOneGroupOut())
    assert tuned.best_value_ == pytest.approx(np.mean((predicted - y) ** 2))
    assert tuned.predict(X) == pytest.approx(peer.fit(X, y).predict(X))


def test_it_comes_within_reach_of_a_full_grid(data):
    X, y = data
    groups = np.arange(80) % 5
    tuned = vn.tune("svr", "ipso", budget=200).fit(X, y, groups)

    def error(**options):
        svr = vn.estimator("svr", **options)
        predicted = cross_val_predict(svr, X.values, y, groups=groups, cv=LeaveOneGroupOut())
        return np.mean((predicted - y) ** 2)

    assert len(tuned.history_) == 200
    assert tuned.history_.min() == tuned.best_value_ == pytest.approx(error(**tuned.best_params_))
    grid = [error(C=C, gamma=gamma) for C in (1, 8, 64, 256) for gamma in (0.01, 0.05, 0.2, 1)]
    assert tuned.best_value_ < min(grid)


def test_a_seed_repeats_and_leaves_the_global_state_alone(data):
    tree = DecisionTreeRegressor(splitter="random")
    before = np.random.get_state()[1:3]  # noqa: NPY002
    space = {"max_depth": (1, 8), "max_features": ["sqrt", None], "ccp_alpha": (1e-5, 0.1)}
    first, again, other = (vn.tune(tree, "pso", 15, s, space=space).fit(*data) for s in (0, 0, 1))
    assert list(first.history_) == list(again.history_) != list(other.history_)
    assert type(first.best_params_["max_depth"]) is int
    assert tree.max_depth is None
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize(("inner", "space"), [("logistic", None), (SVC(), {"C": (1e-3, 10)})])
def test_tunes_classifiers(data, inner, space):
    X = data[0]
    labels = np.where(X.a > 0, "ill", "well")
    tuned = vn.tune(inner, "random", budget=10, space=space).fit(X, labels)
    assert is_classifier(tuned)
    assert list(tuned.classes_) == ["ill", "well"]
    assert hasattr(tuned, "predict_proba") == (space is None)
    assert tuned.best_value_ < 0.1
    assert tuned.score(X, labels) > 0.9


def test_options_that_change_the_preparation_can_be_tuned():
    x = np.linspace(0, 5, 30)
    space = {"log_target": [False, True]}
    tuned = vn.tune("linear", "random", budget=6, space=space).fit(x[:, None], np.exp(x))
    assert tuned.best_params_ == {"log_target": True}


def test_settings_that_fail_are_passed_over(data):
    tuned = vn.tune(Ridge(), "random", budget=20, space={"alpha": (-1.0, 1.0)}).fit(*data)
    assert np.isinf(tuned.history_).any()
    assert tuned.best_params_["alpha"] >= 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": Ridge()}, '"Ridge" has no search space'),
        ({"space": {"gama": (1, 2)}}, 'did you mean "gamma"'),
        ({"space": {"C": (2, 1)}}, "lower end first"),
        ({"space": {"C": (-2.0, -1.0)}}, "C must be a number that is above 0"),
        ({"space": {"C": []}}, "list of values"),
        ({"optimizer": "psso"}, 'did you mean "pso"'),
        ({"budget": 0}, "budget must be"),
        ({"folds": 1}, "folds must be"),
    ],
)
def test_refuses_bad_options(data, options, message):
    with pytest.raises(vn.InputError, match=message):
        vn.tune(**{"estimator": "svr", "budget": 5, **options}).fit(*data)


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(data):
    X = data[0].astype(object)
    X.loc[60, "b"] = "high"
    with pytest.raises(vn.InputError, match='row 61, column "b"'):
        vn.tune("svr", budget=5).fit(X, data[1])


@pytest.mark.skipif(not ARK.exists(), reason="the ARK table is not beside the checkout")
def test_beats_the_equations_on_real_patients():
    table = pd.read_csv(ARK)
    X = table[["age", "creatinine_umol_l", "sex", "weight_kg", "height_cm"]]
    tuned = vn.tune("svr", "pso", budget=10, folds=3).fit(X[::2], table.gfr[::2])
    measured = table.gfr[1::2]
    assert np.mean(abs(tuned.predict(X[1::2]) - measured) < 0.3 * measured) > 0.75  # EKFC: 0.707
