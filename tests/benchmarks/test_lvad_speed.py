"""Steady states of the pump circuit with its reflex, beside SciPy's LSODA.

LSODA runs the same Python equations, restarted each beat, until no state changes by a relative
1e-4. Its tolerance is 1e-5, far looser than the 1e-8 of the reference tables.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint, solve_ivp

import venule as vn
from venule_plugins.models.lvad import ACTIVITIES

from .timing import fastest

SETS, PEER_SETS, TOLERANCE = 1024, 8, 1e-5


def by_solve_ivp(rates, y, period):
    return solve_ivp(rates, (0, period), y, "LSODA", rtol=TOLERANCE, atol=TOLERANCE).y[:, -1]


def by_odeint(rates, y, period):
    return odeint(rates, y, (0, period), tfirst=True, rtol=TOLERANCE, atol=TOLERANCE, mxstep=9999)[
        -1
    ]


def cardiac_output(system, p, integrate):
    state = system.initial(p)

    def rates(t, y):
        x = SimpleNamespace(**dict(zip(state, y.tolist(), strict=False)))
        found, signals = system.equations(t, x, p)
        return [*(found[name] for name in state), signals["p_arterial"], signals["q_systemic"]]

    for _ in range(200):
        before, period = np.array(list(state.values())), state["period"]
        *end, pressure, flow = integrate(rates, [*before, 0, 0], period)
        state.update(zip(state, end, strict=True))
        means = SimpleNamespace(p_arterial=pressure / period)
        state |= system.after_beat(SimpleNamespace(**state), means, p)
        if np.allclose(list(state.values()), before, rtol=1e-4, atol=1e-5):
            break
    return 0.06 * flow / period


@pytest.mark.parametrize("activity", ["rest", "walking"])
def test_lvad(activity):
    model, generator = vn.model("lvad", activity=activity), np.random.default_rng(2027)
    sets = pd.DataFrame(
        {p.name: p.distribution.quantile(generator.random(SETS)) for p in model.parameters}
    )
    runs, seconds = fastest(lambda: vn.simulate(model, sets, signals=[], jobs=1))
    print(f"\n{activity}: venule, one thread: {seconds / SETS * 1e6:.0f} µs a set")

    rows = sets.head(PEER_SETS).to_dict("records")
    patients = [SimpleNamespace(**ACTIVITIES[activity]._asdict() | row) for row in rows]
    for integrate in (by_solve_ivp, by_odeint):
        found, peer = fastest(
            lambda f=integrate: [cardiac_output(model.system, p, f) for p in patients], 1
        )
        ratio = peer / PEER_SETS / (seconds / SETS)
        print(f"LSODA {integrate.__name__}: {peer / PEER_SETS * 1e3:.0f} ms a set, {ratio:.0f}×")
        np.testing.assert_allclose(runs.features["cardiac_output"][:PEER_SETS], found, atol=0.03)
