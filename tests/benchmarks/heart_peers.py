"""The single-fibre heart as a user of SciPy or diffrax would solve it, without Venule.

A heart ``m`` has an attribute for each parameter. A beat is its volumes and arterial pressures.
"""

import math
from types import SimpleNamespace

import numpy as np
from scipy.integrate import odeint, solve_ivp

BEATS = 16
LIMITS = {"p_mean": 0.01, "p_sys": 0.01, "t_rise": 0.5, "t_decay": 0.5, "EDV": 0.1, "ESV": 0.1}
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


def by_solve_ivp(rates, y, times, tolerance):
    wanted = times if len(times) > 2 else None
    return solve_ivp(rates, times[[0, -1]], y, "LSODA", wanted, rtol=tolerance, atol=tolerance).y


def by_odeint(rates, y, times, tolerance):
    return odeint(rates, y, times, tfirst=True, rtol=tolerance, atol=tolerance, mxstep=9999).T


def _rates_of(m):
    return lambda t, y: instant(t, *y.tolist(), m, SCALARS)[:2]


def last_beat(m, integrate):
    """The last of BEATS beats, at PHASES."""
    tolerance = 3e-5  # at 1e-4, a tenth of the sets miss the limits
    y, rates = [m.Slv0 * m.Vw / 3, m.part_init], _rates_of(m)
    for _ in range(BEATS - 1):
        y = integrate(rates, y, np.array([0, m.tcyc]), tolerance)[:, -1]
    return integrate(rates, y, PHASES * m.tcyc, tolerance)


class SteadyPressure:
    """p_lv at ``times``, which span a beat. Each run starts from the last one's steady state."""

    def __init__(self, times, integrate, tolerance):
        self.times, self.integrate, self.tolerance = times, integrate, tolerance
        self.state = np.array([100.0, 10.0])

    def __call__(self, m):
        """The pressures, which are NaN where the equations fail."""
        try:
            beat = self._beat(_rates_of(m))
        except (ValueError, OverflowError):
            return np.full(self.times.size, np.nan)
        with np.errstate(all="ignore"):
            return instant(self.times, *beat, m, np)[2]

    def _beat(self, rates):
        y = self.state
        for _ in range(30):
            before, y = y, self.integrate(rates, y, self.times[[0, -1]], self.tolerance)[:, -1]
            if np.allclose(y, before, rtol=10 * self.tolerance):
                self.state = y if y[0] > 10 else self.state
                break
        return self.integrate(rates, y, self.times, self.tolerance)


def diffrax_solver(bits):
    """A compiled function from an array for each parameter to the last beats, at PHASES."""
    import diffrax
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", bits == 64)

    def solve(values):
        m = SimpleNamespace(**values)

        def rates(phase, y, _):
            return tuple(m.tcyc * rate for rate in instant(phase * m.tcyc, *y, m, jnp)[:2])

        # Fixed midpoint steps beat the higher orders here. Their counts suit this box alone.
        def beat(y, steps, **save):
            term, saveat = diffrax.ODETerm(rates), diffrax.SaveAt(**save)
            return diffrax.diffeqsolve(
                term, diffrax.Midpoint(), 0, 1, 1 / steps, y, saveat=saveat, max_steps=steps + 1
            ).ys

        def advance(_, y):
            return tuple(state[0] for state in beat(y, 80, t1=True))

        y = jax.lax.fori_loop(0, BEATS - 1, advance, (m.Slv0 * m.Vw / 3, m.part_init))
        return jnp.stack(beat(y, 250, ts=jnp.asarray(PHASES)))

    return jax.jit(jax.vmap(solve))
