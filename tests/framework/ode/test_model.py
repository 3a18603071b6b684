"""A system as a model."""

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
