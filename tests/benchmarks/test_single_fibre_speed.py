"""Steady states of the single-fibre heart, beside SciPy's LSODA and vmapped diffrax.

The peers run 16 beats with the cheapest settings found that meet the same limits, and reading
features off their last beat is not counted in their time.
"""

import os
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import venule as vn

from . import heart_peers
from .heart_peers import by_odeint, by_solve_ivp, diffrax_solver, features, last_beat
from .timing import fastest

SETS = 8192
LIMITS = pd.Series(heart_peers.LIMITS)


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture(scope="module")
def hearts():
    """Accepted sets, their features to 1e-7, and Venule's seconds per set."""
    heart = vn.model("single-fibre")
    shares = qmc.Sobol(27, rng=2027).random(4 * SETS).T
    columns = zip(heart.parameters, shares, strict=True)
    sets = pd.DataFrame({p.name: p.distribution.quantile(share) for p, share in columns})
    sets = sets[vn.simulate(heart, sets).plausible].head(SETS).reset_index(drop=True)
    exact = vn.simulate(vn.model("single-fibre", accuracy=1e-7), sets).features[LIMITS.index]
    assert len(sets) == SETS
    seconds = {}
    for accuracy in (1e-4, 1e-3):  # the default, and the loosest power of ten within the limits
        model = vn.model("single-fibre", accuracy=accuracy)
        runs, total = fastest(partial(vn.simulate, model, sets, jobs=1))
        assert ((runs.features[LIMITS.index] - exact).abs() <= LIMITS).all(axis=None)
        seconds[accuracy] = total / SETS
        print(f"\nvenule, one thread, accuracy {accuracy:g}: {total / SETS * 1e6:.1f} µs a set")
    return SimpleNamespace(model=heart, sets=sets, exact=exact, seconds=seconds)


def compare(name, hearts, beats, seconds):
    rows = zip(hearts.sets.itertuples(), beats, strict=False)
    found = pd.DataFrame([features(m, *beat) for m, beat in rows], columns=LIMITS.index)
    within = ((found - hearts.exact.head(len(found))).abs() <= LIMITS).all(axis=1).mean()
    each = seconds / len(found)
    ratios = ", ".join(f"{each / ours:,.1f}× at {a:g}" for a, ours in hearts.seconds.items())
    print(f"\n{name}: {each * 1e6:,.0f} µs a set ({ratios}); {within:.1%} within the limits")
    assert within >= 0.99


def test_two_threads(hearts):
    one, one_seconds = fastest(lambda: vn.simulate(hearts.model, hearts.sets, jobs=1), 15)
    two, two_seconds = fastest(lambda: vn.simulate(hearts.model, hearts.sets, jobs=2), 15)
    print(f"\ntwo threads: {one_seconds / two_seconds:.2f}× one")
    assert one.features.equals(two.features)


@pytest.mark.parametrize("integrate", [by_solve_ivp, by_odeint])
def test_lsoda(hearts, integrate):
    some = list(hearts.sets.head(128).itertuples())  # its time per set does not depend on the count
    beats, seconds = fastest(lambda: [last_beat(m, integrate) for m in some], 1)
    compare(f"LSODA {integrate.__name__}", hearts, beats, seconds)


@pytest.mark.parametrize("bits", [64, 32])
def test_diffrax(hearts, bits):
    chunk = 2048
    with one_core():  # before jax sizes its thread pool
        pytest.importorskip("diffrax")
        import jax

        solve = diffrax_solver(bits)
        chunks = [
            {name: jax.numpy.asarray(v[start : start + chunk]) for name, v in hearts.sets.items()}
            for start in range(0, SETS, chunk)
        ]
        beats, seconds = fastest(lambda: jax.block_until_ready([solve(c) for c in chunks]), 2)
    compare(f"diffrax, {bits}-bit", hearts, np.concatenate(beats).astype(float), seconds)
