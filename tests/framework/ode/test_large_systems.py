"""Linear systems of many states and each kind of coupling, against the matrix exponential."""

import itertools

import numpy as np
import pytest
from scipy.linalg import expm

from venule import InputError, ode


def linear(rates, n, **others):
    names = [f"y{i}" for i in range(n)]

    def equations(t, x, p):
        y = [x[name] for name in names]
        return dict(zip(names, rates(t, y), strict=True)), {"first": y[0], "last": y[-1]}

    start = np.linspace(1, 0, n) ** 8
    system = ode.System(equations, lambda p: dict(zip(names, start, strict=True)), **others)
    return system, np.array([rates(0.0, column) for column in np.eye(n)]).T, start


def chain(t, y):
    flows = [2e4 * (a - b) for a, b in itertools.pairwise(y)]
    return [a - b for a, b in zip([0, *flows], [*flows, 0], strict=True)]


def mean_field(t, y):
    mean = sum(y) / len(y)
    return [(1 + 30 * i) * (mean - value) for i, value in enumerate(y)]


WEIGHTS = np.random.default_rng(0).exponential(size=(32, 32)) * np.geomspace(0.01, 100, 32)


def dense(t, y):
    return (WEIGHTS - np.diag(WEIGHTS.sum(axis=0))) @ np.array(y)


@pytest.mark.parametrize(("rates", "n"), [(chain, 500), (mean_field, 120), (dense, 32)])
def test_time_courses(rates, n):
    system, matrix, start = linear(rates, n)
    times = [0.01, 0.3, 4]
    found, exact = (
        system.solve({}, times=times),
        np.array([expm(matrix * t) @ start for t in times]),
    )
    np.testing.assert_allclose(found.signals["first"][0], exact[:, 0], 0, 1e-4)
    np.testing.assert_allclose(found.signals["last"][0], exact[:, -1], 0, 1e-4 * exact[:, -1].max())


def test_a_periodic_state_with_many_slow_modes_and_a_conserved_total():
    def pumped(t, y):
        rates = [rate / 1000 for rate in chain(t, y)]
        return [rates[0] + np.sin(2 * np.pi * t), *rates[1:-1], rates[-1] - np.sin(2 * np.pi * t)]

    system, matrix, start = linear(pumped, 60, period=lambda x, p: 1)
    found = system.solve({})
    wave = np.linalg.solve(2j * np.pi * np.eye(60) - matrix, np.eye(60)[0] - np.eye(60)[-1])
    exact = start.mean() + (wave[0] * np.exp(2j * np.pi * found.times)).imag
    np.testing.assert_allclose(found.signals["first"], exact, 0, 1e-4 * exact.max())


def test_more_states_than_the_limit_are_refused():
    with pytest.raises(InputError, match="1 to 500 states, not 501"):
        linear(chain, 501)[0].solve({}, until=1)
