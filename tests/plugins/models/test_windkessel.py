"""The windkessels against their impedances."""

import numpy as np
import pytest

import venule as vn

R, C, Z, L = 1.1, 1.4, 0.06, 0.004
PERIOD = 0.8
W = 2 * np.pi / PERIOD
FRONT = {2: 0, 3: Z, 4: 1j * W * L * Z / (Z + 1j * W * L)}


@pytest.mark.parametrize("start", [0, 12.5])
@pytest.mark.parametrize("elements", [2, 3, 4])
def test_a_sine_wave_meets_the_impedance(elements, start):
    t = np.linspace(0, PERIOD, 801)
    values = dict(zip("RCZL"[:elements], (R, C, Z, L), strict=False))
    flow = (t + start, 80 + 200 * np.cos(W * t))
    runs = vn.simulate(vn.model("windkessel", elements=elements), values, drives={"flow": flow})

    mean, swing = 80 * (R + Z * (elements == 3)), 200 * (FRONT[elements] + R / (1 + 1j * W * R * C))
    exact = mean + (swing * np.exp(1j * W * (runs.times - start))).real
    np.testing.assert_allclose(runs.signals["pressure"], exact, atol=0.01)
    expected = [mean + abs(swing), mean - abs(swing), mean]
    np.testing.assert_allclose(runs.features.iloc[0], expected, atol=0.01)


def test_without_inflow_a_time_course_decays():
    times = np.array([3, 3.7, 5])
    runs = vn.simulate(
        vn.model("windkessel", steady=False),
        {"R": R, "C": C, "p_init": 100},
        times=times,
        drives={"flow": ([3, 5], [0, 0])},
    )
    np.testing.assert_allclose(
        runs.signals["pressure"][0], 100 * np.exp((3 - times) / (R * C)), 1e-4
    )


def test_the_flow_is_required():
    with pytest.raises(vn.InputError, match='driven by "flow"'):
        vn.simulate("windkessel")
