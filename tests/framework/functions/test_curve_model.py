"""A user's function of time as a model."""

import numpy as np
import pytest

import venule as vn
from venule.evaluation import evaluate


def decay(t, tau):
    if np.any(tau > 5):
        raise ArithmeticError
    return np.exp(-t / tau)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("times", [[0, 1, 2], [[0, 1], [2, 3], [4, 5]]])
def test_each_row_is_sampled_at_its_times_and_fails_alone(times, vectorized):
    tau, times = np.array([[1.0], [9], [2]]), np.array(times, float)
    runs = evaluate(vn.CurveModel(decay, {"tau": (1, 9)}, vectorized), vn.Batch(tau, None, times))
    assert list(runs.status) == ["ok", "ArithmeticError", "ok"]
    np.testing.assert_allclose(runs.signals["y"], np.where(tau > 5, np.nan, np.exp(-times / tau)))


def test_a_flat_curve_and_several_signals():
    model = vn.CurveModel(
        lambda t, a: {"level": a, "ramp": a * t},
        {"a": (0, 4)},
        times=[1, 2],
        signals={"level": "mL", "ramp": "mL"},
    )
    signals = vn.simulate(model).signals
    assert (signals["level"].tolist(), signals["ramp"].tolist()) == ([[2, 2]], [[2, 4]])


def test_mistakes_are_named():
    with pytest.raises(vn.InputError, match="needs times"):
        vn.simulate(vn.CurveModel(decay, {"tau": (1, 2)}))
    with pytest.raises(vn.InputError, match="cannot be called with the times and tau"):
        vn.CurveModel(lambda tau: tau, {"tau": (1, 2)})
    with pytest.raises(vn.RunError, match="list them in signals"):
        vn.sensitivity(vn.CurveModel(lambda t, a: {"v": t}, {"a": (1, 2)}, times=[1, 2]))


def test_a_reused_array_is_copied_and_a_later_complex_row_fails_alone():
    kept = np.empty(3)

    def root(t, a):
        return np.multiply(t, a**0.5, out=kept) if a > 0 else t * a**0.5

    model = vn.CurveModel(root, {"a": (-9, 9)}, times=[1, 2, 3])
    runs = vn.simulate(model, {"a": [1, 4, 9, -1]}, signals=["y"])
    np.testing.assert_array_equal(runs.signals["y"], np.outer([1, 2, 3, np.nan], [1, 2, 3]))
