"""The single-fibre heart against a slow solver (DOP853 at 1e-10, with Newton shooting)."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import odeint

import venule as vn
from venule.evaluation import evaluate
from venule_plugins.models.single_fibre import equations

HEART = vn.model("single-fibre")
DEFAULTS = {p.name: p.default for p in HEART.parameters}
REFERENCE = pd.read_csv(Path(__file__).parents[2] / "data" / "single-fibre-reference.csv")
LIMITS = {"p_mean": 0.01, "p_sys": 0.01, "t_rise": 0.5, "t_decay": 0.5, "EDV": 0.1, "ESV": 0.1}


def waveforms(sets, **request):
    values = pd.DataFrame([DEFAULTS | changes for changes in sets]).to_numpy(float)
    return evaluate(HEART, vn.Batch(values, signals=None, **request))


def test_features_and_verdicts_match_the_reference():
    runs = vn.simulate(HEART, REFERENCE[list(DEFAULTS)])
    for name, limit in LIMITS.items():
        np.testing.assert_allclose(runs.features[name], REFERENCE[name], atol=limit, err_msg=name)
    assert (runs.plausible == REFERENCE.accepted).all()
    assert set(runs.status[REFERENCE.p_sys.isna()]) == {"no_circulation"}


def test_the_default_heart_is_healthy():
    runs = vn.simulate(HEART, {})
    expected = [4.09, 17.12, 135.31, 205.32, 108.80, 47.20, 1 - 47.20 / 108.80]
    np.testing.assert_allclose(runs.features.iloc[0], expected, atol=0.02)
    assert runs.plausible.all()


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.integers(0, len(REFERENCE) - 1), min_size=1, max_size=600), st.integers(1, 2))
def test_a_row_does_not_depend_on_its_batch(rows, jobs):
    values = REFERENCE[list(DEFAULTS)].to_numpy()
    every = evaluate(HEART, vn.Batch(values, ("p_lv",)))
    some = evaluate(HEART, vn.Batch(values[rows], ("p_lv",)), jobs)
    np.testing.assert_array_equal(some.signals["p_lv"], every.signals["p_lv"][rows])
    np.testing.assert_array_equal(some.features["t_rise"], every.features["t_rise"][rows])


def test_each_valve_passes_the_stroke_volume_forwards():
    runs = waveforms([{}], times=np.linspace(0, 850, 3401))
    stroke = runs.features["EDV"] - runs.features["ESV"]
    for valve in ("q_aortic", "q_mitral"):
        assert runs.signals[valve].min() == 0
        assert np.trapezoid(runs.signals[valve], runs.times) == pytest.approx(stroke, abs=0.05)


@pytest.mark.parametrize(
    "changes",
    [
        {"Rven": 0.01, "cp": 25, "Vblood": 6500},  # filling takes microseconds
        {"Z": 0.05, "Cart": 2, "v0": 1},
        {"tcyc": 330},  # the twitch is cut short
        {"tcyc": 6000, "taur1": 25, "taud1": 30, "ar": 10, "ad": 10},
        {"Ta0": 400, "ca": 4, "Rp": 300, "Cart": 5, "ls0": 1.5, "Vblood": 6000},
    ],
)
def test_far_outside_the_study_ranges_it_agrees_with_plain_beating(changes):
    p = SimpleNamespace(**DEFAULTS | changes)
    runs = waveforms([changes])

    def rates(y, t):
        x = SimpleNamespace(volume=max(y[0], 1), p_art=y[1])
        return list(equations(t, x, p)[0].values())

    y = [[runs.signals["volume"][0, 0], runs.signals["p_art"][0, 0]]]
    for _ in range(3):
        y = odeint(rates, y[-1], runs.times[0], rtol=1e-8, atol=1e-8, hmax=10, mxstep=9999)
    for name, expected in zip(["volume", "p_art"], y.T, strict=True):
        np.testing.assert_allclose(runs.signals[name][0], expected, atol=2e-4 * expected.max())


def test_each_kind_of_failure_has_its_status():
    runs = waveforms([{"Vblood": 4000}, {"Ta0": 0}, {"lsa0": 1, "Rp": 5}, {}])
    assert list(runs.status) == ["no_circulation", "valve_never_opens", "collapsed", "ok"]
    assert np.isnan(runs.features["p_sys"][:3]).all()
    hurried = vn.simulate(vn.model("single-fibre", max_beats=2), {})
    assert list(hurried.status) == ["not_periodic"]
    assert hurried.features.isna().all(axis=None)
