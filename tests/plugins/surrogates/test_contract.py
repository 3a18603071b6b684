"""What every surrogate must do, on functions whose indices are known by analysis."""

import numpy as np
import pytest
from scipy import stats

from venule.contracts.distributions import (
    LogNormal,
    LogUniform,
    Normal,
    SciPyDistribution,
    Uniform,
)
from venule.errors import InputError, RunError
from venule_plugins.surrogates.aspce import AsPce
from venule_plugins.surrogates.gpce import GPce
from venule_plugins.surrogates.monte_carlo import MonteCarlo
from venule_plugins.surrogates.sparse_pce import SparsePce

CIRCLE = [Uniform(-np.pi, np.pi)] * 3
UNIT = Uniform(0, 1)
FIRST = np.array([0.313905, 0.442411, 0])
TOTAL = np.array([0.557589, 0.442411, 0.243684])

METHODS = {
    "sparse-pce": (SparsePce(), 400),
    "aspce": (AsPce(max_degree=8), 600),
    "gpce": (GPce(degree=7), 1000),
    "monte-carlo": (MonteCarlo(), 40_000),
}


def ishigami(x):
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


def covers(estimate, truth, slack=1e-6):
    return ((estimate.low - slack <= truth) & (truth <= estimate.high + slack)).all()


class Method:
    def __init__(self, name):
        self.name = name
        self.surrogate, self.budget = METHODS[name]

    def analyse(self, function, laws, budget=None, seed=0):
        def batch(x):
            outputs = function(x)
            return outputs if isinstance(outputs, dict) else {"y": outputs}

        inputs = {f"x{i}": law for i, law in enumerate(laws)}
        generator = np.random.default_rng(seed)
        return self.surrogate.analyse(batch, inputs, budget or self.budget, generator)

    def __call__(self, *arguments, **keywords):
        return self.analyse(*arguments, **keywords).outputs["y"]


@pytest.fixture(params=METHODS)
def method(request):
    return Method(request.param)


@pytest.fixture(params=["sparse-pce", "aspce", "gpce"])
def chaos(request):
    return Method(request.param)


def test_ishigami(method):
    found = method(ishigami, CIRCLE)
    assert covers(found.first, FIRST)
    assert covers(found.total, TOTAL)
    assert found.total.value == pytest.approx(TOTAL, abs=0.015)
    assert (found.total.high - found.total.low).max() < 0.08
    assert not found.doubts


@pytest.mark.parametrize("budget", [333, 1001])
def test_the_budget_is_kept_and_a_larger_one_starts_with_the_same_points(method, budget):
    def points(runs):
        seen = []
        method(lambda x: seen.append(x) or np.sign(x[:, 0] - x[:, 1]), [UNIT] * 2, runs)
        return np.vstack(seen)

    fewer, more = points(budget), points(2 * budget)
    assert 0.95 * budget < len(fewer) <= budget
    assert set(map(tuple, fewer)) <= set(map(tuple, more))


def test_a_seed_repeats_exactly(method):
    def bounds(seed):
        found = method(lambda x: np.abs(x[:, 0] + x[:, 1]), [Normal(0, 1), UNIT], seed=seed).total
        return np.array([found.value, found.low, found.high])

    assert np.array_equal(bounds(3), bounds(3))
    assert not np.array_equal(bounds(3), bounds(4))


def test_a_function_may_overwrite_its_argument(method):
    def careless(x):
        y = x[:, 0] + 2 * x[:, 1]
        x[:] = 0
        return y

    assert covers(method(careless, [UNIT] * 2).total, [0.2, 0.8])


def test_a_hopeless_budget_is_refused_before_any_run(method):
    with pytest.raises(InputError, match=f"budget is 5, but {method.name} needs at least"):
        method(pytest.fail, CIRCLE, budget=5)


@pytest.mark.parametrize("kept", [0, 0.004])
def test_too_few_usable_runs(method, kept):
    with pytest.raises(RunError, match=r"usable.*narrow the ranges"):
        method(lambda x: np.where(x[:, 0] < kept, x[:, 1], np.nan), [UNIT] * 2, budget=1000)


@pytest.mark.parametrize("share", [0, 0.15])
def test_runs_lost_at_random_leave_the_indices_of_the_box(method, share):
    dice, calls = np.random.default_rng(1), []

    def unreliable(x):
        y = np.where(dice.random(len(x)) < share, np.nan, ishigami(x))
        y[0] = y[0] if calls else np.inf
        calls.append(len(x))
        return y

    analysis = method.analyse(unreliable, CIRCLE)
    assert analysis.domain == "box"
    assert "lost" in analysis.meaning
    assert covers(analysis.outputs["y"].total, TOTAL)
    assert analysis.outputs["y"].total.value == pytest.approx(TOTAL, abs=0.03)


def test_a_polynomial_is_extended_over_a_lost_region(chaos):
    analysis = chaos.analyse(lambda x: np.where(x[:, 2] > 0.7 * np.pi, np.nan, ishigami(x)), CIRCLE)
    assert analysis.domain == "box"
    assert "extended" in analysis.meaning
    assert covers(analysis.outputs["y"].total, TOTAL)


@pytest.mark.parametrize("seed", range(3))
def test_wild_extrapolation_is_not_confident(chaos, seed):
    def kinked(x):
        return np.where(x[:, 0] > 0.7, np.nan, np.abs(x[:, 0] - 0.5) + x[:, 1] / 2)

    found = chaos(kinked, [UNIT] * 2, seed=seed)
    assert found.q2 > 0.9
    assert found.doubts or covers(found.total, [0.5, 0.5])


def test_an_infinite_variance_is_doubted(method):
    found = method(lambda x: x.sum(axis=1), [SciPyDistribution(stats.cauchy()), UNIT])
    assert found.doubts


def test_constants_and_round_off_have_no_indices_but_small_signals_do(method):
    def outputs(x):
        y, one = ishigami(x), np.sin(x[:, 0]) ** 2 + np.cos(x[:, 0]) ** 2
        constants = {"zero": 0 * y, "one": one, "nil": one - 1, "cancelled": (y + 1e3) - y - 1e3}
        signals = {"y": y, "tiny": 1e-12 * y, "shifted": y + 1e6, "huge": 1e200 * y}
        return constants | signals

    analysis = method.analyse(outputs, CIRCLE)
    alone = method(ishigami, CIRCLE).total.value
    for name in ("zero", "one", "nil", "cancelled"):
        assert analysis.outputs[name].constant
        assert np.isnan(analysis.outputs[name].total.value).all()
    for name in ("y", "tiny", "shifted", "huge"):
        assert not analysis.outputs[name].constant
        assert analysis.outputs[name].total.value == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize(("offset", "size"), [(0, 1e-12), (1e10, 1)])
def test_a_two_valued_output_is_not_round_off(method, offset, size):
    found = method(lambda x: offset + size * (x[:, 0] > 0.5), [UNIT] * 2)
    assert found.total.value == pytest.approx([1, 0], abs=0.03)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_an_inert_input_includes_zero(method, noise, seed):
    dice = np.random.default_rng(seed)

    def rough(x):
        return np.abs(x[:, 0] - 0.3) * (1 + x[:, 1]) + noise * dice.normal(size=len(x))

    found = method(rough, [UNIT] * 3, seed=seed)
    assert found.total.low[2] == 0
    assert found.first.low[2] < 0.01


@pytest.mark.parametrize("budget", [60, 400])
def test_noise_never_looks_like_a_good_fit(chaos, budget):
    for seed in range(5):
        dice = np.random.default_rng(seed)
        found = chaos(lambda x, dice=dice: dice.normal(size=len(x)), [UNIT] * 2, budget, seed)
        assert found.q2 < 0.2
        assert "below 0.9" in found.doubts[0]
        assert "Try" in found.doubts[0]
        assert (found.total.low == 0).all()


def test_a_rare_event_is_not_hidden_by_the_held_out_runs(chaos):
    def spike(x):
        y = x[:, 0].copy()
        y[5] += 100
        return y

    assert chaos(spike, [UNIT] * 2, budget=4000).doubts


def test_a_waveform_has_indices_by_point_and_weighted(method):
    t = np.linspace(0, 1, 200)
    parts = np.array([t, np.sin(np.pi * t), 0 * t])
    found = method(lambda x: 5 + x @ parts, [UNIT] * 3, budget=min(method.budget, 10_000))
    assert found.total_by_point.value.shape == (3, 200)
    assert np.isnan(found.first_by_point.value[:, 0]).all()
    by_point = parts[:, 1:] ** 2 / (parts[:, 1:] ** 2).sum(axis=0)
    assert found.total_by_point.value[:, 1:] == pytest.approx(by_point, abs=0.01)
    assert (found.total_by_point.low[:, 1:] <= by_point + 1e-9).all()
    assert (found.total_by_point.high[:, 1:] >= by_point - 1e-9).all()
    weighted = (parts**2).sum(axis=1) / (parts**2).sum()
    assert found.first.value == pytest.approx(weighted, abs=0.01)
    assert covers(found.total, weighted)


def test_a_constant_waveform(method):
    found = method(lambda x: np.tile([1.0, 2.0, 0.0], (len(x), 1)), [UNIT] * 2)
    assert found.constant
    assert found.total_by_point.value.shape == (2, 3)


@pytest.mark.parametrize(
    ("law", "link", "variance"),
    [
        (Normal(3, 0.5), np.square, 4 * 9 * 0.25 + 2 * 0.5**4),
        (Normal(0, 1), np.sin, (1 - np.exp(-2)) / 2),
        (Normal(0, 1, low=0), np.positive, 1 - 2 / np.pi),
        (LogNormal(0, 0.5), np.positive, np.exp(0.25) * np.expm1(0.25)),
        (LogNormal(1, 2), np.log, 4),
        (LogNormal(0, 1, 0.5, 4), np.log, stats.truncnorm(np.log(0.5), np.log(4)).var()),
        (LogUniform(1e-9, 1e-3), np.log10, 3),
        (LogUniform(1e-3, 1), np.positive, stats.loguniform(1e-3, 1).var()),
        (SciPyDistribution(stats.gamma(2)), np.positive, 2),
    ],
    ids=str,
)
def test_inputs_that_are_not_uniform(method, law, link, variance):
    found = method(lambda x: link(x[:, 0]) + np.sqrt(4 * variance) * x[:, 1], [law, UNIT])
    assert found.total.value == pytest.approx([0.75, 0.25], abs=0.02)
    assert covers(found.total, [0.75, 0.25])
    assert not found.doubts


@pytest.mark.parametrize(
    ("surrogate", "budget"),
    [(SparsePce(), 1000), (AsPce(), 1000), (GPce(degree=1), 4000), (MonteCarlo(), 100_000)],
    ids=METHODS,
)
def test_ten_active_inputs_among_a_hundred(surrogate, budget):
    def sparse(x):
        return {"y": x[:, ::10] @ np.arange(1, 11) + 12 * (x[:, 0] - 0.5) * (x[:, 90] - 0.5)}

    truth = np.zeros(100)
    truth[::10] = np.arange(1, 11) ** 2
    truth[[0, 90]] += 12
    inputs = {f"x{i}": UNIT for i in range(100)}
    found = surrogate.analyse(sparse, inputs, budget, np.random.default_rng(0)).outputs["y"]
    assert covers(found.total, truth / 397)
    assert found.total.value == pytest.approx(truth / 397, abs=0.04)


def test_pairs_and_predictor(chaos):
    def outputs(x):
        return {"y": ishigami(x), "wave": np.outer(x[:, 0], [0, 1, 2]), "flat": 0 * x[:, 0] + 4}

    analysis = chaos.analyse(outputs, CIRCLE)
    pairs = np.zeros((3, 3))
    pairs[0, 2] = pairs[2, 0] = TOTAL[2]
    assert analysis.outputs["y"].pairs == pytest.approx(pairs, abs=0.015)
    fresh = np.random.default_rng(5).uniform(-np.pi, np.pi, (2000, 3))
    predicted, actual = analysis.predictor(fresh), outputs(fresh)
    q2 = 1 - np.mean((predicted["y"] - actual["y"]) ** 2) / actual["y"].var()
    assert q2 == pytest.approx(analysis.outputs["y"].q2, abs=0.01)
    assert predicted["wave"] == pytest.approx(actual["wave"])
    assert predicted["flat"] == pytest.approx(4)


def test_intervals_cover_on_a_kinked_function_with_few_runs(method):
    alone = 1 / (3 * np.array([1, 2]) ** 2)
    variance = np.prod(1 + alone) - 1
    total = alone * (1 + variance) / (1 + alone) / variance

    def kinked(x):
        return np.abs(4 * x[:, 0] - 2) * (np.abs(4 * x[:, 1] - 2) + 1)

    found = [method(kinked, [UNIT] * 2, method.budget // 8, seed) for seed in range(20)]
    assert sum(covers(f.total, total) and covers(f.first, alone / variance) for f in found) >= 18
