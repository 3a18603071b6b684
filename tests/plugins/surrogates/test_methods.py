"""What is particular to each surrogate."""

import numpy as np
import pytest

from venule.contracts.distributions import Uniform
from venule.errors import InputError, RunError
from venule_plugins.surrogates.aspce import AsPce
from venule_plugins.surrogates.gpce import GPce
from venule_plugins.surrogates.monte_carlo import MonteCarlo
from venule_plugins.surrogates.sparse_pce import SparsePce


def analyse(surrogate, function, inputs, budget):
    """Analyse a function of inputs on −1 to 1. Returns the analysis and the runs that it made."""
    runs = []

    def batch(x):
        runs.append(len(x))
        return {"y": function(x.T)}

    box = {f"x{i}": Uniform(-1, 1) for i in range(inputs)}
    return surrogate.analyse(batch, box, budget, np.random.default_rng(0)), sum(runs)


def indices(*arguments):
    return analyse(*arguments)[0].outputs["y"]


def test_aspce_stops_growing_at_its_target():
    analysis, runs = analyse(AsPce(), lambda x: x[0] + x[1] * x[2], 5, 4000)
    assert runs < 300
    assert analysis.outputs["y"].q2 == pytest.approx(1)
    assert analysis.outputs["y"].total.value == pytest.approx([0.75, 0.25, 0.25, 0, 0])


def test_aspce_spends_the_budget_and_remarks_on_a_missed_target():
    analysis, runs = analyse(AsPce(), lambda x: np.abs(x[0]) + x[1], 2, 1500)
    found = analysis.outputs["y"]
    assert runs == 1500
    # The quadratic leaves 1/16 of the variance of |x|, which is a fifth of the whole.
    assert found.q2 == pytest.approx(1 - 1 / 80, abs=0.003)
    assert not found.doubts
    assert "short of the target 0.99" in found.remarks[0]


@pytest.mark.parametrize(("threshold", "terms"), [(0.001, 2), (0.0001, 3)])
def test_aspce_forward_threshold_is_a_gain_in_r2(threshold, terms):
    surrogate = AsPce(q2_target=1, forward_threshold=threshold, backward_threshold=0, max_degree=2)
    assert indices(surrogate, lambda x: x[0] + 0.02 * x[1], 2, 4096).terms == terms


@pytest.mark.parametrize(("threshold", "kept"), [(0.001, True), (0.05, False)])
def test_aspce_backward_step_removes_older_terms(threshold, kept):
    surrogate = AsPce(backward_threshold=threshold)
    found = indices(surrogate, lambda x: 0.1 * x[0] + 2 * x[1] ** 2, 2, 1024)
    assert (found.total.value[0] > 0.005) == kept


def test_aspce_rank_limit():
    assert indices(AsPce(max_rank=2), lambda x: x[0] * x[1] * x[2], 3, 512).doubts
    assert indices(AsPce(), lambda x: x[0] * x[1] * x[2], 3, 512).q2 == pytest.approx(1)


@pytest.mark.parametrize(
    ("surrogate", "inputs", "message"),
    [
        (AsPce(max_degree=8, max_rank=8), 100, "lower max_degree or max_rank"),
        (GPce(degree=10), 100, "at most 5,000 terms"),
        (GPce(), 27, "at least 6,090 runs for the 4,060 terms"),
    ],
)
def test_an_impossible_basis_is_refused_before_any_run(surrogate, inputs, message):
    with pytest.raises(InputError, match=message):
        analyse(surrogate, pytest.fail, inputs, 4060)


def test_gpce_refuses_when_too_many_runs_are_lost():
    with pytest.raises(RunError, match=r"only 2\d of 100 runs .* 53 runs for the 35 terms"):
        analyse(GPce(), lambda x: np.where(x[0] < -0.5, x[1], np.nan), 4, 100)


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (AsPce, "q2_target", 99),
        (AsPce, "forward_threshold", float("nan")),
        (AsPce, "backward_threshold", "0.1"),
        (AsPce, "max_rank", True),
        (GPce, "degree", 2.5),
        (GPce, "degree", 0),
    ],
)
def test_bad_options_are_named(kind, option, value):
    with pytest.raises(InputError, match=f"{option} must be"):
        kind(**{option: value})


@pytest.mark.parametrize(
    ("function", "total"),
    [
        (lambda x: 3 * x[0] * x[4] * x[7] + x[2], [0.5, 0, 0.5, 0, 0.5, 0, 0, 0.5]),
        (lambda x: np.sin(4 * np.pi * x[0]) + np.cos(3 * np.pi * x[1]), [0.5, 0.5, *[0] * 6]),
    ],
    ids=["pure interaction", "fast oscillation"],
)
def test_sparse_pce_finds_terms_that_have_no_parents(function, total):
    assert indices(SparsePce(), function, 8, 400).total.value == pytest.approx(total, abs=1e-4)


def test_sparse_pce_works_with_fewer_runs_than_inputs():
    found = indices(SparsePce(), lambda x: x[3] + 2 * x[70], 100, 60)
    assert found.total.value[[3, 70]] == pytest.approx([0.2, 0.8])


def test_sparse_pce_uses_runs_beyond_those_that_choose_its_terms():
    dice = np.random.default_rng(0)
    found = indices(SparsePce(), lambda x: x[0] + x[1] + dice.normal(0, 0.1, x.shape[1]), 2, 70_000)
    assert found.q2 == pytest.approx(1 / 1.015, abs=5e-4)
    assert found.total.value == pytest.approx([0.5, 0.5], abs=0.002)


def test_monte_carlo_survivors_of_a_cut_off_are_a_smaller_box():
    analysis, _ = analyse(MonteCarlo(), lambda x: np.where(x[1] > 0, np.nan, x.sum(0)), 2, 40_000)
    assert analysis.domain == "survivors"
    assert "both survived" in analysis.meaning
    for estimate in (analysis.outputs["y"].first, analysis.outputs["y"].total):
        assert estimate.value == pytest.approx([0.8, 0.2], abs=0.01)


def test_monte_carlo_estimates_shares_among_surviving_pairs():
    """y = u on the triangle u + v < 1 of the unit square.

    Among pairs that share v, w = 1 − v has density 3w², and u is uniform up to w. So
    E Var[y | v] = 1/20 and Var E[y | v] = 3/320, which are 16/19 and 3/19 of their sum.
    """

    def triangle(x):
        return np.where(x[0] + x[1] < 0, x[0], np.nan)

    analysis, _ = analyse(MonteCarlo(), triangle, 3, 200_000)
    found = analysis.outputs["y"]
    assert analysis.domain == "survivors"
    for estimate, truth in ((found.first, [1, 3 / 19, 0]), (found.total, [16 / 19, 0, 0])):
        assert estimate.value == pytest.approx(truth, abs=0.01)
        assert (estimate.low <= truth).all()
        assert (estimate.high >= truth).all()


def test_monte_carlo_notices_a_lost_region_that_no_pair_of_runs_shows():
    analysis, _ = analyse(MonteCarlo(), lambda x: np.where(x.prod(0) > 0, np.nan, x[0]), 2, 4000)
    assert analysis.domain == "survivors"


def test_monte_carlo_spends_n_times_d_plus_two():
    assert analyse(MonteCarlo(), lambda x: x.sum(0), 27, 290_000)[1] == 290_000


def test_monte_carlo_notices_noise_and_a_variance_that_rests_on_few_runs():
    dice = np.random.default_rng(0)
    noisy = indices(MonteCarlo(), lambda x: x[0] + dice.normal(size=x.shape[1]), 2, 4000)
    assert "noise" in noisy.remarks[0]
    assert "rests on" in indices(MonteCarlo(), lambda x: 1.0 * (x[0] > 0.99), 2, 4000).doubts[0]
