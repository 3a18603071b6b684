"""Events, against closed forms."""

import math

import numpy as np
import pytest

from venule import Dose, InputError, ode


def test_a_ball_bounces():
    ball = ode.System(
        lambda t, x, p: ({"y": x.v, "v": -2}, {"y": x.y}),
        lambda p: {"y": 1, "v": 0},
        events=[ode.Event(lambda t, x, p: x.y < 0, lambda t, x, p: {"v": -p.e * x.v})],
    )
    e = np.array([0.8, 0.9, 1])
    found = ball.solve({"e": e}, until=7)
    for row, times in enumerate(found.times):
        halves = e[row] ** np.arange(30)  # of each flight, and the square root of its height
        tops = 2 * np.cumsum(halves) - halves - 1
        expected = np.max(halves**2 - (times[:, None] - tops) ** 2, axis=1)
        np.testing.assert_allclose(found.signals["y"][row], expected, 0, 1e-4)


def test_a_neuron_integrates_and_fires():
    neuron = ode.System(
        lambda t, x, p: ({"v": p.drive - x.v, "spikes": 0}, {"v": x.v, "spikes": x.spikes}),
        lambda p: {"v": 0, "spikes": 0},
        events=[
            ode.Event(lambda t, x, p: x.v >= 1, lambda t, x, p: {"v": 0, "spikes": x.spikes + 1})
        ],
        measures={"highest": ode.Maximum("v")},
    )
    drive = np.array([1.01, 2, 30])[:, None]
    found = neuron.solve({"drive": drive[:, 0]}, until=20)
    spikes, since = np.divmod(found.times, -np.log1p(-1 / drive))
    np.testing.assert_array_equal(found.signals["spikes"], spikes)
    np.testing.assert_allclose(found.signals["v"], -drive * np.expm1(-since), 0, 1e-4)
    np.testing.assert_allclose(found.measures["highest"], 1, 1e-4)


def held(*events, **others):
    return ode.System(
        lambda t, x, p: ({"a": 0, "b": 0}, {"a": x.a, "b": x.b}),
        lambda p: {"a": 1, "b": 2},
        events=events,
        **others,
    )


def add_one(t, x, p):
    return {"a": x.a + 1}


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (ode.Event(lambda t, x, p: t >= 0.3, add_one), [1, 2, 2]),
        (ode.Event(lambda t, x, p: t > 0.3, add_one), [1, 1, 2]),
        (ode.Event(lambda t, x, p: t == 0.3, add_one), [1, 2, 2]),
        (ode.Event(lambda t, x, p: t >= 1, add_one), [1, 1, 2]),
        (ode.Event(lambda t, x, p: t >= 0, add_one), [1, 1, 1]),
        (ode.Event(lambda t, x, p: t >= 0, add_one, at_start=True), [2, 2, 2]),
        (ode.Event(lambda t, x, p: t % 0.125 > 0.12, add_one), [1, 3, 9]),
    ],
)
def test_a_sample_at_the_time_of_an_event_follows_it(event, expected):
    assert list(held(event).solve({}, times=[0, 0.3, 1]).signals["a"][0]) == expected


@pytest.mark.parametrize(("sequential", "b"), [(False, 1), (True, 2)])
def test_events_that_fire_together(sequential, b):
    first = ode.Event(lambda t, x, p: t > 1, lambda t, x, p: {"a": x.b})
    second = ode.Event(first.when, lambda t, x, p: {"b": x.a}, sequential=sequential)
    found = held(first, second).solve({}, times=[2]).signals
    assert (found["a"][0, 0], found["b"][0, 0]) == (2, b)


def test_a_dose_sets_off_a_cascade_and_an_endless_one_fails():
    first = ode.Event(lambda t, x, p: x.a > 5, lambda t, x, p: {"a": 0, "b": 10})
    second = ode.Event(lambda t, x, p: x.b > 5, lambda t, x, p: {"a": p.back, "b": 0})
    found = held(first, second).solve({"back": [3, 9]}, times=[2], doses=[Dose("a", 7, 1)])
    assert list(found.status) == ["ok", "unresolved"]
    assert found.signals["a"][0, 0] == 3


@pytest.mark.parametrize("when", [lambda t, x, p: t >= 0.25, lambda t, x, p: t < 0.1])
def test_an_event_fires_once_in_each_beat(when):
    system = ode.System(
        lambda t, x, p: ({"a": -0.1 * x.a}, {"a": x.a}),
        lambda p: {"a": 0},
        period=lambda x, p: 1,
        events=[ode.Event(when, add_one)],
        measures={"mean": ode.Mean("a"), "peak": ode.Maximum("a")},
    )
    found = system.solve({}).measures
    assert found["mean"] == pytest.approx([10], 1e-4)
    assert found["peak"] == pytest.approx([-1 / math.expm1(-0.1)], 1e-4)


@pytest.mark.parametrize(
    ("when", "message"),
    [(lambda t, x, p: x.a - 0.5, "not a number"), (lambda t, x, p: x.a == 0.5, "use >= or <=")],
)
def test_a_condition_that_could_never_fire_is_refused(when, message):
    system = ode.System(
        lambda t, x, p: ({"a": 1}, {}), lambda p: {"a": 0}, events=[ode.Event(when, add_one)]
    )
    with pytest.raises(InputError, match=message):
        system.solve({}, until=1)
