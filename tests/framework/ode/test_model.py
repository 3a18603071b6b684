"""A system as a model."""

import math

import pytest

import venule as vn
from venule import ode


class Decay(ode.OdeModel):
    system = ode.System(
        lambda t, x, p: ({"y": -x.y / p.tau}, {"y": x.y}),
        lambda p: {"y": 1},
        measures={"lowest": ode.Minimum("y")},
    )
    parameters = (vn.Parameter("tau", (1, 2)),)
    features = {"lowset": ""}
    signals = {"y": ""}


def test_a_feature_that_nothing_measures_is_named():
    with pytest.raises(vn.InputError, match='"lowset"; did you mean "lowest"'):
        vn.simulate(Decay(), times=[1])


RATE = 1.0


def loss(y):
    return RATE * y


class Changing(Decay):
    system = ode.System(lambda t, x, p: ({"y": -loss(x.y)}, {"y": x.y}), lambda p: {"y": 1})
    features = {}


def test_each_study_sees_the_globals_and_helpers_as_they_are_now(monkeypatch):
    model = Changing()

    def final():
        return vn.simulate(model, times=[1]).signals["y"][0, 0]

    assert final() == pytest.approx(math.exp(-1), 1e-4)
    monkeypatch.setitem(globals(), "RATE", 2.0)
    assert final() == pytest.approx(math.exp(-2), 1e-4)
    monkeypatch.setitem(globals(), "loss", lambda y: y * y)
    assert final() == pytest.approx(0.5, 1e-4)


class Tank(Decay):
    system = ode.System(
        lambda t, x, p: ({"y": x.insulin}, {"y": x.y}), lambda p: {"y": 0}, drives=["insulin"]
    )
    features = {}


def test_drives_need_naming_on_the_system_alone():
    runs = vn.simulate(Tank(), times=[2], drives={"insulin": ([0, 2], [0, 3])})
    assert runs.signals["y"][0, 0] == pytest.approx(3)
