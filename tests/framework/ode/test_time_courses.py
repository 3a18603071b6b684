"""Time courses, against exact solutions and SciPy."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from venule import Drive, InputError, ode

OSCILLATOR = ode.System(
    lambda t, x, p: ({"y": x.v, "v": -(p.w**2) * x.y}, {"y": x.y}),
    lambda p: {"y": 0, "v": p.w},
    measures={
        "mean": ode.Mean("y"),
        "peak": ode.Maximum("y", before=3),
        "t_peak": ode.Maximum("y", time=True, before=3),
        "t_trough": ode.Minimum("y", time=True, after="t_peak", before=5),
        "falls": ode.Crossing("y", 0.5, rising=False),
        "last_rise": ode.Crossing("y", last=True),
        "never": ode.Crossing("y", 2),
        "edge": ode.Crossing("y", 2, or_edge=True),
        "at_fall": ode.Value("y", at="falls"),
        "at_never": ode.Value("y", at="never"),
    },
)


def by_scipy(system, parameters, times):
    p = SimpleNamespace(**parameters)
    start = system.initial(p)

    def rates(t, y):
        found = system.equations(t, SimpleNamespace(**dict(zip(start, y, strict=True))), p)[0]
        return [found[name] for name in start]

    span, y = (0, times[-1]), list(start.values())
    return solve_ivp(rates, span, y, "LSODA", times, rtol=1e-11, atol=1e-14).y


@pytest.mark.parametrize("accuracy", [1e-3, 1e-4, 1e-7])
def test_the_error_of_the_answer_is_controlled_over_many_cycles(accuracy):
    w, times = np.array([0.01, 1, 30]), np.random.default_rng(0).uniform(0, 10, 50)
    found = OSCILLATOR.solve({"w": w}, times=times, accuracy=accuracy)
    np.testing.assert_allclose(found.signals["y"], np.sin(np.outer(w, times)), atol=accuracy)


def test_each_row_may_have_its_own_times():
    w, times = np.array([1.0, 2.0]), np.array([[0.5, 1], [3, 40]])
    found = OSCILLATOR.solve({"w": w}, times=times).signals["y"]
    np.testing.assert_allclose(found, np.sin(w[:, None] * times), atol=1e-4)
    assert (found[:1] == OSCILLATOR.solve({"w": 1}, times=times[0]).signals["y"]).all()


def test_measures_are_located_between_steps():
    w = np.array([1.0, 1.3])
    found = OSCILLATOR.solve({"w": w}, until=8).measures
    expected = {
        "mean": (1 - np.cos(8 * w)) / (8 * w),
        "peak": 1,
        "t_peak": np.pi / 2 / w,
        "t_trough": 1.5 * np.pi / w,
        "falls": 5 * np.pi / 6 / w,
        "last_rise": 2 * np.pi / w,
        "never": np.nan,
        "edge": 8,
        "at_fall": 0.5,
        "at_never": np.nan,
    }
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=2e-4, err_msg=name)


def robertson(t, x, p):
    fast, back = p.k * x.b**2, 1e4 * x.b * x.c
    return {"a": back - 0.04 * x.a, "b": 0.04 * x.a - back - fast, "c": fast}, {"y": x.a}


def van_der_pol(t, x, p):
    return {"y": x.v, "v": p.k * (1 - x.y**2) * x.v - x.y}, {"y": x.y}


@pytest.mark.parametrize(
    ("equations", "start", "k", "until"),
    [(robertson, {"a": 1, "b": 0, "c": 0}, 3e7, 1e5), (van_der_pol, {"y": 2, "v": 0}, 1e3, 3e3)],
)
def test_stiff_equations(equations, start, k, until):
    system, times = ode.System(equations, lambda p: start), np.linspace(0, until, 31)
    found = system.solve({"k": k}, times=times)
    np.testing.assert_allclose(
        found.signals["y"][0], by_scipy(system, {"k": k}, times)[0], atol=2e-4
    )


def test_a_stiff_state_that_follows_its_forcing_is_right_between_steps():
    system = ode.System(
        lambda t, x, p: ({"y": p.k * (math.sin(t) - x.y) + math.cos(t)}, {"y": x.y}),
        lambda p: {"y": 0},
    )
    found = system.solve({"k": [1, 1e3, 1e8]}, until=20)
    np.testing.assert_allclose(found.signals["y"], np.sin(found.times), atol=1e-4)


def test_short_pulses_are_not_stepped_over():
    def equations(t, x, p):
        once = 1 / p.width if 40 < t < 40 + p.width else 0
        repeated = 1 / p.width if t % 7 < p.width else 0
        return {"once": once, "repeated": repeated}, {"once": x.once, "repeated": x.repeated}

    system = ode.System(equations, lambda p: {"once": 0, "repeated": 0})
    found = system.solve({"width": [1, 0.01, 1e-3]}, times=[100]).signals
    np.testing.assert_allclose(found["once"], 1, rtol=1e-4)
    np.testing.assert_allclose(found["repeated"], 15, rtol=1e-4)


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (lambda u: 1.0 if u**2 < 1 else 0.0, 2),
        (lambda u: max(0, 1 - u**2), 4 / 3),
        (lambda u: math.exp(-(u**2)), math.sqrt(math.pi)),
        (lambda u: math.tanh(4 * u + 4) - math.tanh(4 * u - 4), 4),
        (lambda u: 1 / (1 + np.exp(-4 * u - 4)) - 1 / (1 + np.exp(4 - 4 * u)), 2),
    ],
    ids=["one comparison", "parabola", "bell", "tanh", "logistic"],
)
def test_a_narrow_pulse_is_found_however_it_is_written(shape, area):
    system = ode.System(
        lambda t, x, p: ({"y": shape((t - p.at) / p.width) / p.width}, {"y": x.y}),
        lambda p: {"y": 1},
    )
    random = np.random.default_rng(0)
    sets = {"at": random.uniform(10, 90, 64), "width": 10 ** random.uniform(-3, 0, 64)}
    found = system.solve(sets, times=[100]).signals["y"]
    np.testing.assert_allclose(found, 1 + area, rtol=1e-4)


def test_max_step_finds_a_narrow_pulse_that_has_no_switch():
    system = ode.System(
        lambda t, x, p: ({"y": 1 / (1 + ((t - p.at) / 0.01) ** 4)}, {"y": x.y}),
        lambda p: {"y": 0.1},
        max_step=0.02,
    )
    found = system.solve({"at": np.linspace(10, 90, 9)}, times=[100]).signals["y"]
    np.testing.assert_allclose(found, 0.1 + 0.01 * math.pi / math.sqrt(2), rtol=1e-4)


def test_rows_that_cannot_be_resolved_fail_alone():
    system = ode.System(
        lambda t, x, p: ({"y": p.a * x.y**2 - p.b}, {"y": x.y}),
        lambda p: {"y": 1},
        guards={"empty": lambda x, p: x.y < 0},
    )
    found = system.solve({"a": [0.25, 1, 0, np.nan], "b": [0, 0, 1, 0]}, times=[2])
    assert list(found.status) == ["ok", "unresolved", "empty", "not_finite"]
    np.testing.assert_allclose(found.signals["y"][:, 0], [2, np.nan, np.nan, np.nan], rtol=1e-4)


def test_a_guard_is_checked_at_the_very_end():
    system = ode.System(
        lambda t, x, p: ({"y": -1}, {"y": x.y}),
        lambda p: {"y": p.y},
        guards={"empty": lambda x, p: x.y < 0},
    )
    assert list(system.solve({"y": [0.9999, 1.0001]}, until=1).status) == ["empty", "ok"]


def test_chaos_is_failed_not_guessed():
    def lorenz(t, x, p):
        rates = {"a": 10 * (x.b - x.a), "b": x.a * (p.r - x.c) - x.b, "c": x.a * x.b - 8 / 3 * x.c}
        return rates, {"a": x.a}

    system = ode.System(lorenz, lambda p: {"a": 1, "b": 1, "c": 1})
    assert list(system.solve({"r": [28, 10]}, until=60).status) == ["unresolved", "ok"]


TANK = ode.System(
    lambda t, x, p: ({"v": x.inflow - x.v / p.tau}, {"v": x.v, "both": x.inflow + x.other}),
    lambda p: {"v": 0},
    drives=["inflow", "other"],
)


def test_driving_signals_are_followed_through_every_sample():
    generator = np.random.default_rng(1)
    knots = np.r_[-1, np.sort(generator.uniform(0, 10, 700)), 10]
    inflow, other = Drive(knots, generator.uniform(0, 1, 702)), Drive([0, 3, 12], [0, 3, -6])
    found = TANK.solve({"tau": [0.01, 5]}, drives={"inflow": inflow, "other": other})

    times = found.times[0]
    edges = np.unique(np.r_[times, knots[1:]])
    levels = np.interp(edges, knots, inflow.values)
    for tau, volume in zip([0.01, 5], found.signals["v"], strict=True):
        exact = [0.0]
        for h, level, rise in zip(np.diff(edges), levels, np.diff(levels), strict=False):
            filled = -math.expm1(-h / tau)
            exact.append(
                exact[-1] + (level * tau - exact[-1]) * filled + rise * tau * (1 - tau * filled / h)
            )
        np.testing.assert_allclose(volume, np.interp(times, edges, exact), atol=1e-4 * max(exact))
    both = np.interp(times, knots, inflow.values) + np.interp(times, other.times, other.values)
    np.testing.assert_allclose(found.signals["both"][0], both, atol=1e-9)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"times": [-1, 2]}, "times run from -1 to 2, but the time course is from 0 to 10"),
        ({"times": [[1], [2]]}, "a row for each set"),
        ({"until": 20}, 'signal "inflow" runs from 0 to 10'),
        ({"signals": ["V"]}, 'did you mean "v"'),
        ({"drives": {}}, 'driven by "inflow"'),
        ({"accuracy": 0}, "accuracy must be"),
    ],
)
def test_a_bad_request_is_refused(request_, message):
    drives = dict.fromkeys(TANK.drives, Drive([0, 10], [1, 1]))
    with pytest.raises(InputError, match=message):
        TANK.solve({"tau": 1}, **{"drives": drives, **request_})
