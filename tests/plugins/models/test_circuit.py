"""`elastance` and `lvad` against tables computed with LSODA at a tolerance of 1e-8."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import odeint

import venule as vn
from venule_plugins.models import circuit, lvad

# Each is within half a unit of the table's last digit, and a little for the solver.
LIMITS = {
    **dict.fromkeys(["p_aortic_max", "p_aortic_min", "p_aortic_mean"], 0.08),
    **{"cardiac_output": 0.008, "pump_flow_mean": 0.008, "pump_flow_min": 0.008},
    **{"p_atrial_mean": 0.06, "EDV": 0.55, "ESV": 0.55},
}
NO_REFLEX = {"HR": 75, "Rs": 1, "G": 0, "speed_scale": 1}


def check(runs, expected):
    for (name, limit), value in zip(LIMITS.items(), expected, strict=False):
        if value is not None:
            assert runs.features[name].item() == pytest.approx(value, abs=limit), name


def test_the_activation_curve():
    found = circuit.activation(np.array([0.5, 1, 1.2]))
    np.testing.assert_allclose(found, [0.53538, 0.99600, 0.41607], atol=5e-6)


def test_the_centrifugal_pump_curve():
    found = lvad.centrifugal_head(np.array([4e3, 5e3, 6e3]), np.array([2, 4, 6]) / 0.06)
    np.testing.assert_allclose(found, [51.18, 64.65, 68.44], atol=0.005)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (117.3, 78.1, 99.3, 5.16, None, None, 9.9, 136, 67)),
        ({"Emax": 0.5, "Vtot": 400}, (93.6, 62.9, 77.4, 3.57, None, None, 15.5, 242, 195)),
    ],
)
def test_healthy_and_failing_hearts(changes, expected):
    check(vn.simulate("elastance", changes), expected)


@pytest.mark.parametrize(
    ("pump", "speed", "expected"),
    [
        ("none", 3500, (93.6, 62.9, 77.4, 3.57, 0, 0, 15.5, 242, 195)),
        ("centrifugal", 3500, (93.5, 59.0, 76.3, 3.50, 0.36, -2.56, 15.6, 249, 190)),
        ("centrifugal", 4000, (93.6, 66.5, 79.6, 3.70, 1.47, -1.16, 15.4, 241, 189)),
        ("centrifugal", 5000, (93.6, 83.5, 87.8, 4.20, 3.87, 2.43, 15.1, 226, 188)),
        ("centrifugal", 5500, (97.9, 91.8, 94.6, 4.61, 4.61, 3.46, 14.8, 217, 180)),
        ("centrifugal", 6000, (106.9, 101.5, 104.0, 5.16, 5.16, 4.20, 14.5, 207, 167)),
        ("axial", 9000, (101.8, 84.5, 93.0, 4.52, 4.52, 0.66, 14.7, 221, 178)),
        ("axial", 12000, (139.8, 127.2, 133.3, 6.93, 6.93, 4.24, 13.2, 176, 123)),
        ("axial", 15000, (188.7, 182.2, 185.3, 10.07, 10.07, 8.82, 10.9, 118, 57)),
    ],
)
def test_pumps_without_the_reflex(pump, speed, expected):
    check(vn.simulate(vn.model("lvad", pump=pump), NO_REFLEX | {"speed": speed}), expected)


@pytest.mark.parametrize(
    ("activity", "rate", "expected", "unassisted"),
    [
        ("rest", 69, (93.9, 76.9, 84.5, 3.66, 2.72, 0.77, 15.0), 3.29),
        ("sitting", 77, (95.5, 88.0, 91.4, 4.21, 4.16, 2.79, 14.9), 3.57),
        ("walking", 91, (107.9, 103.3, 105.4, 6.39, 6.39, 5.40, 16.0), 5.01),
        ("light-exercise", 105, (111.0, 107.1, 108.9, 7.63, 7.63, 6.65, 17.4), 6.29),
    ],
)
def test_activity_states_with_the_reflex(activity, rate, expected, unassisted):
    model = vn.model("lvad", activity=activity)
    runs = vn.simulate(model)
    check(runs, expected)
    assert runs.features["heart_rate"].item() == pytest.approx(rate, abs=0.5)
    assert model.demand == expected[3]
    assert runs.plausible.all()
    alone = vn.simulate(vn.model("lvad", activity=activity, pump="none"))
    assert alone.features["cardiac_output"].item() == pytest.approx(unassisted, abs=0.008)


def test_suction_is_screened_and_throttles_the_pump():
    model = vn.model("lvad")
    changes = {"Vtot": 200, "speed": 6500, "G": 0}
    runs = vn.simulate(model, changes)
    assert (runs.status.item(), runs.plausible.item()) == ("ok", False)

    defaults = {parameter.name: parameter.default for parameter in model.parameters}
    p = SimpleNamespace(**lvad.ACTIVITIES["rest"]._asdict() | defaults | changes)
    start = model.system.initial(p)
    equations = functools.partial(lvad.equations, lvad.centrifugal_head)

    def rates(y, t):
        return list(
            equations(t, SimpleNamespace(**dict(zip(start, y, strict=True))), p)[0].values()
        )

    y = [list(start.values())]
    for _ in range(25):
        y = odeint(rates, y[-1], runs.times[0], rtol=1e-7, atol=1e-7, mxstep=9999)
    flow = y[:, list(start).index("q_pump")]
    np.testing.assert_allclose(runs.signals["q_pump"][0], flow, atol=2e-4 * flow.max())
    # The same pump against the same pressures, had the inlet no added resistance.
    rise = runs.signals["p_aortic"][0] - runs.signals["p_lv"][0]
    assert (lvad.centrifugal_head(6500 * 1.3, flow) - 0.1354 * flow - rise).mean() > 20


def test_blood_is_conserved_across_the_wide_ranges():
    model, generator = vn.model("elastance"), np.random.default_rng(0)
    sets = {name: generator.uniform(*ends, 100) for name, ends in model.wide_ranges.items()}
    runs = vn.simulate(model, sets)
    assert (runs.status == "ok").all()
    s = {name: values.T for name, values in runs.signals.items()}
    total = s["volume"] + sets["Cr"] * s["p_atrial"] + sets["Cs"] * s["p_arterial"]
    np.testing.assert_allclose((total + 0.08 * s["p_aortic"]) / sets["Vtot"], 1, rtol=1e-5)
