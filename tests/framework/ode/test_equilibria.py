"""Starting from an equilibrium, and sampling at one, against closed forms."""

import math

import numpy as np
import pytest

from venule import Dose, InputError, ode


def receptor(t, x, p):
    binding = p.k * (p.ligand * x.free - x.bound)
    return {"free": -binding, "bound": binding}, {"bound": x.bound}


def test_a_course_starts_from_the_equilibrium_under_other_values():
    system = ode.System(
        receptor,
        lambda p: {"free": 1, "bound": 0},
        preequilibration=lambda p: {"ligand": p.basal},
        measures={"final": ode.Value("bound", at=math.inf), "lowest": ode.Minimum("bound")},
    )
    k, basal = np.array([[1e-9], [1], [1e9], [1]]), np.array([[0.25], [1], [0.5], [0]])
    times = np.array([0, 0.1, 1, math.inf]) / k
    found = system.solve({"k": k[:, 0], "basal": basal[:, 0], "ligand": 3}, times=times)
    expected = 0.75 + (basal / (1 + basal) - 0.75) * np.exp(-4 * k * times)
    np.testing.assert_allclose(found.signals["bound"], expected, 0, 1e-5)
    np.testing.assert_allclose(found.measures["final"], 0.75, 1e-6)
    np.testing.assert_allclose(found.measures["lowest"], expected[:, 0], 0, 1e-5)


def at_equilibrium(rates, start, **request):
    system = ode.System(lambda t, x, p: (rates(t, x), {"y": x.y}), lambda p: start)
    return system.solve({}, times=[math.inf], **request)


@pytest.mark.parametrize(
    ("rates", "start", "expected"),
    [
        (lambda t, x: {"y": x.y * (1 - x.y)}, {"y": 1e-30}, 1),
        (lambda t, x: {"y": x.a, "a": -x.a}, {"y": 0, "a": 2}, 2),
        (lambda t, x: {"y": x.a**2, "a": -(x.a**2)}, {"y": 0, "a": 2}, 2),
        (lambda t, x: {"y": 1e-7 * (x.a - x.y), "a": 1e6 * (3 - x.a)}, {"y": 1, "a": 1}, 3),
        (lambda t, x: {"y": (5 if t > 100 else 0) - x.y}, {"y": 0}, 5),
        (lambda t, x: {"y": x.v, "v": 1 - x.y - 0.05 * x.v}, {"y": 0, "v": 0}, 1),
    ],
    ids=["seed", "product", "second order", "slow after fast", "late stimulus", "ringing"],
)
def test_the_equilibrium_is_the_one_that_the_course_leads_to(rates, start, expected):
    assert at_equilibrium(rates, start).signals["y"][0, 0] == pytest.approx(expected, 1e-4)


def test_doses_after_the_last_sample_count():
    found = at_equilibrium(lambda t, x: {"y": 0}, {"y": 1}, doses=[Dose("y", 2, 50, duration=9)])
    assert found.signals["y"][0, 0] == pytest.approx(3)


@pytest.mark.parametrize(
    "rates",
    [lambda t, x: {"y": 1, "v": 0}, lambda t, x: {"y": x.v, "v": (1 - x.y**2) * x.v - x.y}],
    ids=["drift", "limit cycle"],
)
def test_a_system_that_never_rests_says_so(rates):
    assert list(at_equilibrium(rates, {"y": 1, "v": 0}).status) == ["no_equilibrium"]


def test_the_clock_waits_while_a_pulsed_system_is_pre_equilibrated():
    system = ode.System(
        lambda t, x, p: ({"y": 2 + (p.size if t % 10 < 1 else 0) - x.y}, {"y": x.y}),
        lambda p: {"y": 0},
        preequilibration=lambda p: {"size": 0},
    )
    found = system.solve({"size": 1}, times=[0, 1])
    assert found.signals["y"][0] == pytest.approx([2, 3 - 1 / math.e], 1e-4)


def test_a_slow_turnover_behind_a_fast_exchange_is_waited_for():
    def rates(t, x):
        exchange = 1e3 * (x.y - x.b)
        return {"y": 1e-6 * (2 - x.y) - exchange, "b": exchange}

    assert at_equilibrium(rates, {"y": 1, "b": 0}).signals["y"][0, 0] == pytest.approx(2, 1e-4)


def test_only_the_equilibrium_can_be_had_without_a_span():
    def system(**others):
        measures = {"final": ode.Value("y", at=math.inf), **others}
        return ode.System(
            lambda t, x, p: ({"y": 1 - x.y}, {"y": x.y}), lambda p: {"y": 0}, measures=measures
        )

    assert system().solve({}, signals=[]).measures["final"] == pytest.approx([1])
    with pytest.raises(InputError, match="give times"):
        system().solve({})
    with pytest.raises(InputError, match="give times"):
        system(top=ode.Maximum("y")).solve({}, times=[math.inf])
