"""Systems drawn at random, in random units, against SciPy in their natural units.

Each family gives rates as a function of plain or symbolic numbers, and draws its parameters. The
initial states are the parameters y0, y1 and so on.
"""

import functools
import itertools
import math
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from venule import ode

SPAN = 10.0


class Family(NamedTuple):
    rates: object
    draw: object
    breaks: tuple = ()  # parameters that are times at which the rates jump
    floor: float = 1e-14  # SciPy's absolute tolerance


def log_uniform(random, low, high):
    return 10 ** random.uniform(math.log10(low), math.log10(high))


def start(*values):
    return {f"y{i}": value for i, value in enumerate(values)}


PAIRS = list(itertools.permutations(range(5), 2))


def network(t, y, p):
    """Conversions among five species, with a binding and a saturated loss."""
    rates = [0.0] * 5
    for i, j in PAIRS:
        flux = getattr(p, f"k{i}{j}") * y[i]
        rates[i], rates[j] = rates[i] - flux, rates[j] + flux
    binding, loss = p.on * y[0] * y[1], p.top * y[4] / (0.05 + y[4])
    return [rates[0] - binding, rates[1] - binding, rates[2] + binding, rates[3], rates[4] - loss]


def draw_network(random):
    chain = {f"k{i}{i + 1}": log_uniform(random, 0.1, 1e4) for i in range(4)}
    others = {
        f"k{i}{j}": log_uniform(random, 0.01, 1e6) * (random.random() < 0.2) for i, j in PAIRS
    }
    reactions = {"on": log_uniform(random, 0.1, 1e6), "top": random.uniform(0, 1)}
    return others | chain | reactions | start(1, random.choice([0, 0.5, 2]), 0, 0, 0)


def predation(t, y, p):
    return [p.w * y[0] * (1 - y[1]), p.w * p.c * y[1] * (y[0] - 1)]


def relaxation(t, y, p):
    return [p.w * y[1], p.w * (p.mu * (1 - y[0] ** 2) * y[1] - y[0])]


def brusselator(t, y, p):
    made = y[0] ** 2 * y[1]
    return [p.w * (1 + made - (p.b + 1) * y[0]), p.w * (p.b * y[0] - made)]


def draw_brusselator(random):
    """Near its fixed point, which repels if b is above 2."""
    b, offset = random.uniform(1.5, 3.5), log_uniform(random, 1e-6, 1)
    return {"b": b, "w": log_uniform(random, 1, 10)} | start(1 + offset, b)


def resonance(t, y, p):
    return [y[1], np.sin(p.forcing * t) - p.damping * y[1] - p.w**2 * y[0] - p.cubic * y[0] ** 3]


def regrowth(t, y, p):
    """A logistic population that a treatment takes far below its peak."""
    killing = p.kill * ((t > p.on) & (t < p.off))
    return [p.r * np.maximum(y[0], 0) * (1 - y[0]) - killing * y[0]]


def draw_regrowth(random):
    on, length, r = random.uniform(0.5, 2), random.uniform(0.1, 2), log_uniform(random, 3, 50)
    times = {"on": on, "off": on + length}
    return times | {"r": r, "kill": r + random.uniform(0.2, 8) * r / length} | start(0.5)


def infection(t, y, p):
    infecting = (1 - p.effect * ((t > p.on) & (t < p.off))) * p.beta * y[0] * y[2]
    return [0.5 * (1 - y[0]) - infecting, infecting - 50 * y[1], p.clear * (y[1] - y[2])]


def draw_infection(random):
    on = random.uniform(0.8, 3)
    drawn = {"on": on, "off": on + random.uniform(0.2, 3), "effect": random.uniform(0.7, 1)}
    drawn |= {"beta": random.uniform(100, 300), "clear": log_uniform(random, 100, 3000)}
    return drawn | start(1, 0, log_uniform(random, 1e-12, 1e-4))


def spiral(t, y, p):
    """An oscillation that dies away, and returns once its damping turns negative."""
    growth = p.rate * (t - p.turn) - y[0] ** 2 - y[1] ** 2
    return [growth * y[0] - p.w * y[1], growth * y[1] + p.w * y[0]]


def valves(t, y, p):
    """A pulsing chamber that fills and empties through two valves."""
    pressure = (0.1 + np.sin(p.w * t) ** 2) * y[0]
    filling, emptying = np.maximum(0.2 - pressure, 0) / p.r, np.maximum(pressure - y[1], 0) / p.r
    return [filling - emptying, emptying - y[1] / p.tau]


def relay(t, y, p):
    """A heater with a lag, which a thermostat switches."""
    return [p.w * ((y[2] < p.level) - y[0]), p.w * (y[0] - y[1]), p.w * (y[1] - y[2])]


FAMILIES = {
    "stiff network": Family(network, draw_network),
    "predation": Family(
        predation,
        lambda r: (
            {"w": log_uniform(r, 0.5, 10), "c": r.uniform(0.3, 2)} | start(r.uniform(1, 15), 1)
        ),
        floor=1e-100,
    ),
    "relaxation": Family(
        relaxation,
        lambda r: {"w": log_uniform(r, 1, 20), "mu": log_uniform(r, 0.1, 100)} | start(2, 0),
    ),
    "unstable focus": Family(brusselator, draw_brusselator),
    "resonance": Family(
        resonance,
        lambda r: (
            {name: log_uniform(r, 1, 20) for name in ("forcing", "w", "cubic")}
            | {"damping": log_uniform(r, 0.01, 3)}
            | start(0, 0)
        ),
    ),
    "regrowth": Family(regrowth, draw_regrowth, ("on", "off"), 1e-300),
    "infection": Family(infection, draw_infection, ("on", "off"), 1e-150),
    "spiral": Family(
        spiral,
        lambda r: (
            {"w": log_uniform(r, 2, 50), "rate": r.uniform(0.5, 5), "turn": r.uniform(2, 4.9)}
            | start(1, 0)
        ),
        floor=1e-60,
    ),
    "valves": Family(
        valves,
        lambda r: (
            {"w": r.uniform(1, 4), "r": log_uniform(r, 1e-3, 0.3), "tau": log_uniform(r, 0.3, 30)}
            | start(1, r.uniform(0, 1))
        ),
    ),
    "relay": Family(
        relay,
        lambda r: {"w": log_uniform(r, 0.5, 4), "level": r.uniform(0.2, 0.8)} | start(0, 0, 0),
    ),
}


@functools.cache
def in_any_units(name):
    """The family as a system whose time and states are multiplied by parameters."""
    family = FAMILIES[name]
    states = [key for key in family.draw(np.random.default_rng(0)) if key[0] == "y"]

    def equations(t, x, p):
        rates = family.rates(t / p.unit_t, [x[y] / p[f"unit_{y}"] for y in states], p)
        scaled = {y: f * p[f"unit_{y}"] / p.unit_t for y, f in zip(states, rates, strict=True)}
        return scaled, {y: x[y] for y in states}

    return ode.System(equations, lambda p: {y: p[y] * p[f"unit_{y}"] for y in states}), states


def by_scipy(family, drawn, states, times):
    """The states at the times, and their peaks."""
    p, y, found, peaks = SimpleNamespace(**drawn), [drawn[name] for name in states], [], []
    edges = [0, *(drawn[name] for name in family.breaks), SPAN]
    for low, high in itertools.pairwise(edges):
        inside = np.nextafter([low, high], [high, low])
        solved = solve_ivp(
            lambda t, y, inside=inside: family.rates(min(max(t, inside[0]), inside[1]), y, p),
            (low, high),
            y,
            "LSODA",
            dense_output=True,
            rtol=1e-12,
            atol=family.floor,
            max_step=0.02,
        )
        y = solved.y[:, -1]
        found += [solved.sol(t) for t in times if low < t <= high]
        peaks.append(np.abs(solved.y).max(axis=1))
    return np.transpose(found), np.max(peaks, axis=0)


@pytest.mark.parametrize("name", FAMILIES)
@settings(derandomize=True, deadline=None, max_examples=5)
@given(
    seed=st.integers(0, 2**32),
    exponents=st.lists(st.integers(-15, 15), min_size=6, max_size=6),
    accuracy=st.sampled_from([1e-3, 1e-4, 1e-6]),
)
def test_every_sample_is_within_the_accuracy_in_any_units(name, seed, exponents, accuracy):
    random, (system, states) = np.random.default_rng(seed), in_any_units(name)
    drawn, times = FAMILIES[name].draw(random), np.sort(random.uniform(0, SPAN, 25))
    units = {f"unit_{key}": 10.0**e for key, e in zip(["t", *states], exponents, strict=False)}
    found = system.solve(drawn | units, times=times * units["unit_t"], accuracy=accuracy)
    assert found.status[0] == "ok"
    expected, peaks = by_scipy(FAMILIES[name], drawn, states, times)
    for y, values, peak in zip(states, expected, peaks, strict=True):
        natural = found.signals[y][0] / units[f"unit_{y}"]
        np.testing.assert_allclose(natural, values, rtol=0, atol=accuracy * peak, err_msg=y)
