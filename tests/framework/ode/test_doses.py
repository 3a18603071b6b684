"""Doses, against the superposition of closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import venule as vn
from venule import Dose, InputError, ode


def equations(t, x, p):
    return {"body": -p.k * x.body}, {"body": x.body}


BODY = ode.System(equations, lambda p: {"body": 0}, measures={"peak": ode.Maximum("body")})


def exact(k, doses, times):
    total = np.zeros(len(times))
    for dose in doses:
        for repeat in range(int(dose.count)):
            age = times - (dose.time + repeat * dose.every + dose.lag)
            given = np.clip(age, 0, dose.duration)
            share = -np.expm1(-k * given) / (k * dose.duration) if dose.duration else age >= 0
            total += dose.bioavailability * dose.amount * share * np.exp(-k * (age - given).clip(0))
    return total


halves = st.integers(0, 40).map(lambda n: n / 2)
doses = st.builds(
    Dose,
    st.just("body"),
    st.floats(0.1, 100),
    halves,
    duration=st.sampled_from([0, 1e-6, 0.5, 7]),
    every=st.sampled_from([1, 6]),
    count=st.integers(0, 5),
    lag=st.sampled_from([0, 0.3]),
    bioavailability=st.sampled_from([1, 0.4]),
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.lists(doses, max_size=4), min_size=1, max_size=11))
def test_each_row_has_its_own_schedule_and_is_the_same_in_any_batch(schedules):
    k, times = np.geomspace(0.05, 5, len(schedules)), np.arange(0, 30.5, 0.5)
    found = BODY.solve({"k": k}, times=times, doses=schedules)
    for row, schedule in enumerate(schedules):
        expected = exact(k[row], schedule, times)
        allowed = 1e-4 * found.measures["peak"][row]
        np.testing.assert_allclose(found.signals["body"][row], expected, 0, allowed)
    alone = BODY.solve({"k": k[-1]}, times=times, doses=schedules[-1:])
    assert (alone.signals["body"][0] == found.signals["body"][-1]).all()


def test_parameters_may_set_the_amount_and_the_lag():
    system = ode.System(equations, lambda p: {"body": 0}, doses=[Dose("body", "size", lag="lag")])
    found = system.solve({"k": 1, "size": [1, 2], "lag": [0.5, 3]}, times=[2])
    np.testing.assert_allclose(found.signals["body"][:, 0], [np.exp(-1.5), 0], 1e-4)


def test_the_steady_state_of_repeated_doses_has_its_peak_and_its_trough():
    system = ode.System(
        equations,
        lambda p: {"body": 0},
        period=lambda x, p: 12,
        measures={"peak": ode.Maximum("body"), "trough": ode.Minimum("body")},
        doses=[Dose("body", 100, lag="lag")],
    )
    k = np.array([0.001, 0.1, 1, 1])
    found = system.solve({"k": k, "lag": [0, 2, 12, 13]})
    assert list(found.status) == ["ok", "ok", "ok", "dose_outside_beat"]
    peak = (100 / -np.expm1(-12 * k))[:3]
    np.testing.assert_allclose(found.measures["peak"][:3], peak, 1e-4)
    np.testing.assert_allclose(found.measures["trough"][:3] / peak, 1 - 100 / peak, 0, 1e-4)


class Body(ode.OdeModel):
    system = BODY
    parameters = (vn.Parameter("k", (0.1, 1)),)
    signals = {"body": "mg"}


def test_a_cohort_is_simulated_in_one_study_and_never_confused_in_the_store(tmp_path):
    def run(amounts):
        schedules = [[{"state": "body", "amount": amount}] for amount in amounts]
        with vn.running(tmp_path):
            runs = vn.simulate(Body(), {"k": [1] * len(amounts)}, times=[1], doses=schedules)
        np.testing.assert_allclose(runs.signals["body"][:, 0], amounts / np.e, 1e-4)

    run(np.arange(1.0, 20_000))
    run(np.arange(1.0, 20_000)[::-1])


@pytest.mark.parametrize(
    ("doses", "message"),
    [
        (lambda: [Dose("bdy", 1)], 'did you mean "body"'),
        (lambda: [Dose("body", "K")], 'did you mean "k"'),
        (lambda: [Dose("body", 1, -2)], "time = -2"),
        (lambda: [Dose("body", np.nan)], "amount = nan"),
        (lambda: [Dose("body", [1, 2])], "a number or a parameter's name"),
        (lambda: [Dose("body", 1, every=8)], "give its count"),
        (lambda: [Dose("body", 1, count=3)], "every = 0"),
        (lambda: [Dose("body", 1, every=1, count=1e12)], "the limit"),
        (lambda: [[], [], []], "each of the 2 sets"),
        (lambda: [{"state": "body", "amount": 1, "tme": 1}], 'did you mean "time"'),
    ],
)
def test_a_bad_dose_is_refused(doses, message):
    with pytest.raises(InputError, match=message):
        vn.simulate(Body(), {"k": [0.5, 1]}, times=[1], doses=doses())


def test_a_model_that_would_ignore_doses_refuses_them():
    with pytest.raises(InputError, match="takes no doses"):
        vn.simulate("ishigami", doses=[Dose("x1", 1)])


def test_a_sample_sees_its_dose_whatever_the_round_off_in_the_times():
    doses = [Dose("body", 1, every=0.1, count=11)]
    for times in (np.arange(11) / 10, np.arange(11) * 0.1):
        found = BODY.solve({"k": 0}, times=times, doses=doses)
        np.testing.assert_array_equal(found.signals["body"][0], np.arange(1, 12))


def test_a_row_whose_parameters_make_a_dose_impossible_fails_alone():
    found = BODY.solve(
        {"k": 1, "lag": [0, -1, np.nan]}, times=[1], doses=[Dose("body", 1, lag="lag")]
    )
    assert list(found.status) == ["ok", "not_finite", "not_finite"]
