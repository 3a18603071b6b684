"""The analytic test models, against values worked out by hand and SciPy's estimator."""

import numpy as np
import pytest
from scipy import stats

from venule.contracts.model import Batch
from venule.contracts.surrogate import KnowsIndices
from venule.errors import InputError
from venule_plugins.models.borehole import Borehole
from venule_plugins.models.ishigami import Ishigami
from venule_plugins.models.sobol_g import SobolG

WELL = [0.1, 0.1 * np.exp(10), 80_000, 1000, 80, 700, 1000, 10_000]


@pytest.mark.parametrize(
    ("model", "values", "expected"),
    [
        (Ishigami(), [np.pi / 2, np.pi / 6, 2], {"y": 1 + 7 / 4 + 1.6}),
        (SobolG(a=[0, 1]), [0, 0.5], {"y": 2 * 0.5}),
        (Borehole(), WELL, {"flow": 2 * np.pi * 80_000 * 300 / (10 * 1001 + 1.6e6)}),
    ],
)
def test_values(model, values, expected):
    features = model.run(Batch(np.array([values]))).features
    assert {name: column[0] for name, column in features.items()} == pytest.approx(expected)
    assert list(model.features) == list(expected)


@pytest.mark.parametrize("model", [Ishigami(), Ishigami(2, -0.3), SobolG(), SobolG([3, 0])])
def test_exact_indices(model):
    ranges = [parameter.distribution.support for parameter in model.parameters]
    sampled = stats.sobol_indices(
        func=lambda x: model.run(Batch(x.T)).features["y"],
        n=2**15,
        dists=[stats.uniform(low, high - low) for low, high in ranges],
        rng=0,
    )
    assert isinstance(model, KnowsIndices)
    assert model.exact_indices()["y"].first == pytest.approx(sampled.first_order, abs=0.003)
    assert model.exact_indices()["y"].total == pytest.approx(sampled.total_order, abs=0.003)


def test_a_borehole_wider_than_its_influence_fails():
    outcome = Borehole().run(Batch(np.array([WELL, [2, 1, *WELL[2:]]])))
    assert outcome.ok.tolist() == [True, False]


@pytest.mark.parametrize("a", [[], [1, -1], 3, ["x"], [np.nan]])
def test_bad_coefficients(a):
    with pytest.raises(InputError, match="a must list"):
        SobolG(a)
