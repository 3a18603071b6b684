"""Index-1 algebraic equations, against SciPy with a root-finder in its rates."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from venule import Dose, InputError, ode


def wall(volume, active, systolic, passive, stiffness):
    return active * systolic * volume + (1 - active) * passive * np.expm1(stiffness * volume)


def heart(t, left, right, septum):
    """Two ventricles between fixed pressures, with a septum in the manner of Smith's heart."""
    active = np.exp(-80 * (t % 0.75 - 0.375) ** 2)
    p_left = wall(left - septum, active, 2.88, 0.12, 0.033)
    p_right = wall(right + septum, active, 0.585, 0.216, 0.023)
    imbalance = wall(septum - 2, active, 48.75, 1.11, 0.435) - p_left + p_right
    to_left = np.maximum(6 - p_left, 0) / 0.016 - np.maximum(p_left - 90, 0) / 0.018
    to_right = np.maximum(3 - p_right, 0) / 0.024 - np.maximum(p_right - 15, 0) / 0.0055
    return to_left, to_right, imbalance


def septum_at(t, volumes):
    return brentq(lambda septum: heart(t, *volumes, septum)[2], -30, 30, xtol=1e-13)


@pytest.mark.parametrize("periodic", [False, True])
def test_a_septum(periodic):
    names = ("left", "right", "septum")
    system = ode.System(
        lambda t, x, p: (
            dict(zip(names, heart(t, x.left, x.right, x.septum), strict=True)),
            {name: x[name] for name in names},
        ),
        lambda p: {"left": 95, "right": 90, "septum": p.guess},
        period=(lambda x, p: 0.75) if periodic else None,
        algebraic=["septum"],
    )
    times = np.linspace(0, 0.75, 40)
    found = system.solve({"guess": [0, -40, 100]}, times=times)
    times = times + 3 * periodic
    peer = solve_ivp(
        lambda t, y: heart(t, *y, septum_at(t, y))[:2],
        (0, times[-1]),
        [95, 90],
        "LSODA",
        times,
        rtol=1e-10,
        atol=1e-10,
        max_step=0.01,
    )
    septum = [septum_at(t, y) for t, y in zip(times, peer.y.T, strict=True)]
    for name, expected in zip(names, [*peer.y, np.array(septum)], strict=True):
        np.testing.assert_allclose(found.signals[name], [expected] * 3, 0, 1e-4 * expected.max())


def test_a_residual_need_not_hold_its_own_variable_and_follows_doses_and_jumps():
    def equations(t, x, p):
        gain = 2 if t < 1.5 else 4
        residuals = {"u": p.mix * x.u + x.w - gain * x.y, "w": x.u - x.w}
        return {"y": -x.u, **residuals}, {"y": x.y, "u": x.u}

    system = ode.System(equations, lambda p: {"y": 1, "u": 0, "w": 0}, algebraic=["u", "w"])
    mix, times = np.array([[0.0], [1.0]]), np.array([0, 0.5, 1, 1.5, 2])
    found = system.solve({"mix": mix[:, 0]}, times=times, doses=[Dose("y", 1, 1)])
    decayed = (2 * times + 2 * (times - 1.5).clip(0)) / (1 + mix)
    y = np.exp(-decayed) + (times >= 1) * np.exp(2 / (1 + mix) - decayed)
    np.testing.assert_allclose(found.signals["y"], y, 0, 1e-4)
    np.testing.assert_allclose(
        found.signals["u"], np.where(times < 1.5, 2, 4) * y / (1 + mix), 0, 1e-4
    )


def test_a_row_with_no_root_fails_alone():
    system = ode.System(
        lambda t, x, p: ({"y": x.z, "z": x.z**2 - p.a}, {"y": x.y}),
        lambda p: {"y": 0, "z": 1},
        algebraic=["z"],
    )
    found = system.solve({"a": [-1, 2, 1e-24]}, times=[1])
    assert list(found.status) == ["no_algebraic_solution", "ok", "ok"]
    assert found.signals["y"][1:, 0] == pytest.approx([math.sqrt(2), 1e-12], rel=1e-4, abs=0)


def test_a_higher_index_is_refused():
    system = ode.System(
        lambda t, x, p: ({"y": x.z, "z": x.y - t}, {}), lambda p: {"y": 0, "z": 1}, algebraic=["z"]
    )
    with pytest.raises(InputError, match=r'do not determine "z".*index 1'):
        system.solve({}, until=1)


def test_newtons_method_stays_on_its_side_of_a_pole():
    system = ode.System(
        lambda t, x, p: ({"free": x.free + 5 * x.free / (1 + x.free) - 2}, {"free": x.free}),
        lambda p: {"free": p.guess},
        algebraic=["free"],
    )
    found = system.solve({"guess": [0, 10, 1000]}, times=[1])
    np.testing.assert_allclose(found.signals["free"], math.sqrt(6) - 2, 1e-6)
