"""Steady states of the single-fibre heart, beside SciPy's LSODA and vmapped diffrax.

The peers run 16 beats with the cheapest settings found that meet the same limits, and reading
features off their last beat is not counted in their time.
"""

import math
import os
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint, solve_ivp
from scipy.stats import qmc

import venule as vn

from .timing import fastest

SETS, BEATS = 8192, 16
LIMITS = pd.Series(
    {"p_mean": 0.01, "p_sys": 0.01, "t_rise": 0.5, "t_decay": 0.5, "EDV": 0.1, "ESV": 0.1}
)
PHASES = np.linspace(0, 1, 1001)


def instant(t, volume, p_art, m, xp):
    """The rates, p_lv and the mitral margin, with the array functions of ``xp``."""
    volume = xp.maximum(volume, 1.0)  # for trial steps only
    stretch = xp.cbrt((3 * volume + m.Vw) / (m.Slv0 * m.Vw + m.Vw))
    ls = m.ls0 * stretch
    gain = xp.log(1 + m.Vw / volume) / 3
    passive = gain * m.Tp0 * (xp.exp(m.cp * xp.maximum(ls - m.lsp0, 0.0)) - 1)
    rise, decay = m.taur1 + m.ar * (ls - m.lsa1), m.taud1 + m.ad * (ls - m.lsa1)
    phase = xp.where(t < rise, t / rise, xp.where(t < rise + decay, 1 + (t - rise) / decay, 0.0))
    overlap = xp.tanh(m.ca * xp.maximum(ls - m.lsa0, 0.0)) ** 2
    active = gain * stretch * m.Ta0 * overlap * (1 - xp.cos(math.pi * phase)) / 2
    p_iso = passive + active
    p_ven = (m.Vblood - m.Vven0 - m.Vart0 - volume - m.Cart * p_art) / m.Cven
    beyond = xp.where(p_iso > p_art, p_art, xp.maximum(p_iso, p_ven))
    flow_per_u = m.v0 * (3 * volume + m.Vw) / ls
    drop = xp.where(p_iso > p_art, m.Z, m.Rven) * flow_per_u
    b, excess = drop + active + m.cv * (beyond - passive), p_iso - beyond
    u = 2 * excess / (b + xp.sqrt(b * b + 4 * drop * m.cv * excess))
    charge = (xp.maximum(flow_per_u * u, 0.0) - (p_art - p_ven) / m.Rp) / m.Cart
    return -flow_per_u * u, charge, beyond + drop * u, p_iso - p_ven


SCALARS = SimpleNamespace(**vars(math), maximum=max, where=lambda c, yes, no: yes if c else no)


def features(m, volume, p_art):
    """The features of one beat that was sampled at PHASES."""
    t = PHASES * m.tcyc
    _, _, p_lv, margin = instant(t, volume, p_art, m, np)
    k = p_lv.argmax()
    before, top, after = p_lv[k - 1 : k + 2]
    t_peak = t[k] + t[1] * (after - before) / (2 * (2 * top - before - after))
    filling = np.flatnonzero(margin < 0)
    i, j = filling[filling < k].max(initial=-1), filling[filling > k].min()
    t_close = np.interp(0, margin[i : i + 2], t[i : i + 2]) if i >= 0 else 0.0
    t_open = np.interp(0, margin[[j, j - 1]], t[[j, j - 1]])
    volumes = np.interp([t_close, t_open], t, volume)
    return np.trapezoid(p_lv, PHASES), top, t_peak - t_close, t_open - t_peak, *volumes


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


def by_solve_ivp(rates, y, times, tolerance):
    wanted = times if len(times) > 2 else None
    return solve_ivp(rates, times[[0, -1]], y, "LSODA", wanted, rtol=tolerance, atol=tolerance).y


def by_odeint(rates, y, times, tolerance):
    return odeint(rates, y, times, tfirst=True, rtol=tolerance, atol=tolerance, mxstep=9999).T


@pytest.mark.parametrize("integrate", [by_solve_ivp, by_odeint])
def test_lsoda(hearts, integrate):
    tolerance = 3e-5  # at 1e-4, a tenth of the sets miss the limits

    def last_beat(m):
        def rates(t, y):
            return instant(t, *y.tolist(), m, SCALARS)[:2]

        y = [m.Slv0 * m.Vw / 3, m.part_init]
        for _ in range(BEATS - 1):
            y = integrate(rates, y, np.array([0, m.tcyc]), tolerance)[:, -1]
        return integrate(rates, y, PHASES * m.tcyc, tolerance)

    some = list(hearts.sets.head(128).itertuples())  # its time per set does not depend on the count
    beats, seconds = fastest(lambda: [last_beat(m) for m in some], 1)
    compare(f"LSODA {integrate.__name__}", hearts, beats, seconds)


@pytest.mark.parametrize("bits", [64, 32])
def test_diffrax(hearts, bits):
    # Fixed midpoint steps beat the higher orders here. These counts suit this box alone.
    settle, last, chunk = ("Midpoint", 80), ("Midpoint", 250), 2048
    with one_core():  # before jax sizes its thread pool
        jax, diffrax = pytest.importorskip("jax"), pytest.importorskip("diffrax")
        jax.config.update("jax_enable_x64", bits == 64)
        jnp = jax.numpy

        def last_beat(values):
            m = SimpleNamespace(**values)

            def rates(phase, y, _):
                return tuple(m.tcyc * rate for rate in instant(phase * m.tcyc, *y, m, jnp)[:2])

            def beat(y, method, steps, **save):
                solver, term = getattr(diffrax, method)(), diffrax.ODETerm(rates)
                saveat = diffrax.SaveAt(**save)
                return diffrax.diffeqsolve(
                    term, solver, 0, 1, 1 / steps, y, saveat=saveat, max_steps=steps + 1
                ).ys

            def advance(_, y):
                return tuple(state[0] for state in beat(y, *settle, t1=True))

            y = jax.lax.fori_loop(0, BEATS - 1, advance, (m.Slv0 * m.Vw / 3, m.part_init))
            return jnp.stack(beat(y, *last, ts=jnp.asarray(PHASES)))

        solve = jax.jit(jax.vmap(last_beat))
        chunks = [
            {name: jnp.asarray(v[start : start + chunk]) for name, v in hearts.sets.items()}
            for start in range(0, SETS, chunk)
        ]
        beats, seconds = fastest(lambda: jax.block_until_ready([solve(c) for c in chunks]), 2)
    compare(f"diffrax, {bits}-bit", hearts, np.concatenate(beats).astype(float), seconds)
