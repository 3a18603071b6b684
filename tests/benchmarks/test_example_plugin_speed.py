"""Steady states of the example plugin's four-chamber model, beside SciPy's LSODA and ModularCirc.

All three solve the same circuit for the same parameter sets, from the same start, and errors are
against LSODA at a tolerance of 1e-10. LSODA beats until no state changes by ten times its
tolerance. ModularCirc needs NumPy 1.26, so install it in an environment of its own and name that
environment's Python in MODULARCIRC_PYTHON.
"""

import json
import math
import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint, solve_ivp

import venule as vn

from .timing import fastest

PLUGIN = Path(__file__).parents[2] / "docs" / "example-plugin" / "src"
SETS, PEER_SETS = 1024, 8
COMPARED = ["p_sa_max", "p_pa_mean", "v_lv_max", "q_sa_mean"]


@pytest.fixture(scope="module")
def ours():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(PLUGIN)
        from four_chamber.model import FourChamber
    model, generator = FourChamber(), np.random.default_rng(2027)
    sets = pd.DataFrame(
        {p.name: p.distribution.quantile(generator.random(SETS)) for p in model.parameters}
    )
    runs, seconds = fastest(
        lambda: vn.simulate(model, sets, signals=[], jobs=1), clock=time.process_time
    )
    rows = sets.head(PEER_SETS).to_dict("records")
    cases = [(row, model.system.initial(SimpleNamespace(**row))) for row in rows]
    exact = np.array([steady_state(*case, by_odeint, 1e-10, 20_000) for case in cases])
    error = np.abs(runs.features[COMPARED].head(PEER_SETS).to_numpy() / exact - 1).max()
    print(f"\nvenule, one thread: {seconds / SETS * 1e6:.0f} µs a set, error {error:.0e}")
    assert error < model.accuracy
    return SimpleNamespace(seconds=seconds / SETS, cases=cases, exact=exact)


def report(peer, ours, found, seconds, allowed):
    error, each = np.abs(found / ours.exact - 1).max(), seconds / PEER_SETS
    print(f"\n{peer}: {each * 1e3:.0f} ms a set, error {error:.0e}, {each / ours.seconds:.0f}×")
    assert error < allowed


def plain_equations(p):
    """The circuit as one would write it for SciPy, with none of the plugin's dicts and loops."""
    period = 60 / p.HR
    systole = 0.45 * math.sqrt(period)
    rise, fall = 2 / 3 * systole, systole / 3

    def rates(t, y):
        la, lv, sa, sv, ra, rv, pa, pv = y.tolist()
        ventricles = atria = 0.0
        if t < rise:
            ventricles = (1 - math.cos(math.pi * t / rise)) / 2
        elif t < systole:
            ventricles = (1 + math.cos(math.pi * (t - rise) / fall)) / 2
        elif t > 0.8 * period:
            atria = (1 - math.cos(10 * math.pi * t / period)) / 2
        p_la = (p.Emin_la + (p.Emax_la - p.Emin_la) * atria) * la
        p_lv = (p.Emin_lv + (p.Emax_lv - p.Emin_lv) * ventricles) * lv
        p_ra = (p.Emin_ra + (p.Emax_ra - p.Emin_ra) * atria) * ra
        p_rv = (p.Emin_rv + (p.Emax_rv - p.Emin_rv) * ventricles) * rv
        p_sa, p_sv, p_pa, p_pv = sa / p.C_sa, sv / p.C_sv, pa / p.C_pa, pv / p.C_pv
        mitral, aortic = max(p_la - p_lv, 0) / p.R_la, max(p_lv - p_sa, 0) / p.R_lv
        tricuspid, pulmonary = max(p_ra - p_rv, 0) / p.R_ra, max(p_rv - p_pa, 0) / p.R_rv
        body, caval = (p_sa - p_sv) / p.R_sa, (p_sv - p_ra) / p.R_sv
        lungs, venous = (p_pa - p_pv) / p.R_pa, (p_pv - p_la) / p.R_pv
        left = (venous - mitral, mitral - aortic, aortic - body, body - caval)
        return *left, caval - tricuspid, tricuspid - pulmonary, pulmonary - lungs, lungs - venous

    return rates


def by_solve_ivp(rates, y, times, tolerance):
    span = (0, times[-1])
    return solve_ivp(rates, span, y, "LSODA", times, rtol=tolerance, atol=tolerance).y.T


def by_odeint(rates, y, times, tolerance):
    return odeint(rates, y, times, tfirst=True, rtol=tolerance, atol=tolerance, mxstep=9999)


def steady_state(row, start, integrate, tolerance, points=500):
    p, y = SimpleNamespace(**row), np.array(list(start.values()))
    rates = plain_equations(p)
    for _ in range(200):
        before, y = y, integrate(rates, y, [0, 60 / p.HR], tolerance)[-1]
        if np.allclose(y, before, rtol=10 * tolerance, atol=0):
            break
    times = np.linspace(0, 60 / p.HR, points, endpoint=False)
    _, lv, sa, sv, _, _, pa, _ = integrate(rates, y, times, tolerance).T
    flow = (sa.mean() / p.C_sa - sv.mean() / p.C_sv) / p.R_sa
    return [sa.max() / p.C_sa, pa.mean() / p.C_pa, lv.max(), flow]


@pytest.mark.parametrize("tolerance", [1e-5, 1e-6])
@pytest.mark.parametrize("integrate", [by_solve_ivp, by_odeint])
def test_against_lsoda(ours, integrate, tolerance):
    found, seconds = fastest(
        lambda: [steady_state(*case, integrate, tolerance) for case in ours.cases],
        2,
        time.process_time,
    )
    report(f"LSODA {integrate.__name__} at {tolerance:g}", ours, found, seconds, 2e-3)


def test_against_modularcirc(ours):
    if not (python := os.environ.get("MODULARCIRC_PYTHON")):
        pytest.skip("set MODULARCIRC_PYTHON to a Python that has ModularCirc")
    script = Path(__file__).with_name("modularcirc_ring.py")
    theirs = json.loads(subprocess.check_output([python, script, json.dumps(ours.cases)]))
    # It stops once a beat changes by under 1 %, which leaves a few times that still to go.
    report("ModularCirc", ours, theirs["found"], theirs["seconds"], 0.05)
