"""Functions with known Sobol indices, and OpenTURNS set up to estimate them."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from venule.contracts.distributions import LogNormal, Normal, Uniform


class Problem(NamedTuple):
    function: object
    laws: list

    @property
    def inputs(self):
        return {f"x{i}": law for i, law in enumerate(self.laws)}

    def values(self, shares):
        return np.array([law.quantile(u) for law, u in zip(self.laws, shares, strict=True)])

    def batch(self, values):
        return {"y": self.function(values.T)}

    def reference(self, points=2**20):
        """First-order and total indices from SciPy's estimator on a very large sample."""
        shares = stats.qmc.Sobol(2 * len(self.laws), rng=0).random(points).T + 2.0**-31
        a, b = map(self.values, np.split(shares, 2))
        # SciPy would build all d mixed samples at once, which takes many gigabytes.
        mixed = [self.function(np.vstack([a[:i], b[i], a[i + 1 :]])) for i in range(len(a))]
        runs = {
            "f_A": self.function(a)[None],
            "f_B": self.function(b)[None],
            "f_AB": np.array(mixed)[:, None],
        }
        found = stats.sobol_indices(func=runs, n=points)
        return found.first_order, found.total_order


def box(*ranges):
    return [Uniform(*ends) for ends in ranges]


def cube(inputs):
    return box(*[(0, 1)] * inputs)


def column(*values):
    return np.array(values, dtype=float)[:, None]


def ishigami(x):
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


def sobol_g(x):
    a = column(0, 1, 4.5, 9, 99, 99, 99, 99)
    return np.prod((np.abs(4 * x - 2) + a) / (1 + a), axis=0)


def borehole(x):
    rw, r, tu, hu, tl, hl, length, kw = x
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + tu / tl) + 2 * length * tu / (rw**2 * kw))


def friedman(x):
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def piston(x):
    mass, area, volume, spring, pressure, ambient, gas = x
    force = pressure * area + 19.62 * mass - spring * volume / area
    work = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * work / swept**2))


def wing(x):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = x
    cos = np.cos(np.radians(sweep))
    shape = (aspect / cos**2) ** 0.6 * taper**0.04 * (100 * thickness / cos) ** -0.3
    frame = 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return frame * shape + area * paint


def arm(x):
    return np.abs((x[4:] * np.exp(2j * np.pi * np.cumsum(x[:4], axis=0))).sum(axis=0))


def oral_dose(x):
    absorption, clearance, volume, dose, hours = x
    rate = clearance / volume
    decay = np.exp(-rate * hours) - np.exp(-absorption * hours)
    return dose / volume * absorption / (absorption - rate) * decay


def wide(x):
    """27 inputs of falling weight, through a curved link."""
    weights = 0.8 ** np.arange(27)[:, None]
    return np.exp(0.8 * (weights * x).sum(axis=0)) + 8 * np.sin(3 * x[1] * x[6]) * x[11]


# The method's settings were chosen on these.
DEVELOPMENT = {
    "ishigami": Problem(ishigami, box(*[(-np.pi, np.pi)] * 3)),
    "sobol-g": Problem(sobol_g, cube(8)),
    "borehole": Problem(
        borehole,
        [
            Normal(0.1, 0.0161812),
            LogNormal(7.71, 1.0056),
            *box((63070, 115600), (990, 1110), (63.1, 116), (700, 820)),
            *box((1120, 1680), (9855, 12045)),
        ],
    ),
    "friedman": Problem(friedman, cube(10)),
    "corner peak": Problem(
        lambda x: (1 + (column(1, 0.7, 0.5, 0.3, 0.1) * x).sum(0)) ** -6, cube(5)
    ),
    "oscillation": Problem(lambda x: np.cos(1 + (column(4, 3, 2, 2, 1, 0.5) * x).sum(0)), cube(6)),
    "product peak": Problem(
        lambda x: np.prod(1 / (column(5, 4, 3, 2, 1, 1) ** -2 + (x - 0.4) ** 2), axis=0), cube(6)
    ),
    "largest": Problem(lambda x: np.max(column(1, 0.9, 0.7, 0.5) * x[:4], 0) + x[4] / 5, cube(7)),
    "log-normal ratio": Problem(
        lambda x: x[0] * x[1] / (x[2] + x[3]),
        [LogNormal(0, 0.5), LogNormal(0, 0.3), LogNormal(0, 0.6), LogNormal(0, 0.4)],
    ),
}

# These played no part in choosing the settings.
HELD_OUT = {
    "piston": Problem(
        piston,
        box(
            (30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)
        ),
    ),
    "wing weight": Problem(
        wing,
        box((150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18))
        + box((2.5, 6), (1700, 2500), (0.025, 0.08)),
    ),
    "robot arm": Problem(arm, cube(8)),
    "gaussian peak": Problem(
        lambda x: np.exp(-((column(3, 2.5, 2, 1, 0.5) * (x - 0.35)) ** 2).sum(0)), cube(5)
    ),
    "cusp": Problem(
        lambda x: np.exp(-(column(3, 2, 1.5, 1, 0.5, 0.2) * np.abs(x - 0.6)).sum(0)), cube(6)
    ),
    "switch": Problem(lambda x: x[3] / (1 + np.exp(-8 * (x[0] + x[1] / 2 - x[2]))), cube(12)),
    "step": Problem(lambda x: (x[0] + x[1] / 2 > 0.8) * (1 + x[2]) + x[3], cube(5)),
    "oral dose": Problem(
        oral_dose,
        [LogNormal(0.3, 0.4), LogNormal(1, 0.3), LogNormal(3, 0.25), *box((80, 120), (1, 8))],
    ),
    "normal waves": Problem(
        lambda x: np.sin(x[0] + x[1] / 2) + np.tanh(x[2]) * x[3] + np.cos(x[4]) * x[0] / 2,
        [Normal(0, 1)] * 6,
    ),
    "roots": Problem(lambda x: np.prod(x ** column(0.8, 0.5, 0.4, 0.3, 0.2, 0.1), 0), cube(6)),
}

WIDE = Problem(wide, cube(27))


def openturns_lars(problem, runs, seed, norm, most_terms):
    """What `fit_lars` gives for the problem on a Sobol design."""
    import openturns as ot

    from .openturns_peer import fit_lars

    marginals = [
        ot.Uniform(law.low, law.high)
        if isinstance(law, Uniform)
        else ot.Normal(law.mean, law.sd)
        if isinstance(law, Normal)
        else ot.LogNormal(law.mu, law.sigma)
        for law in problem.laws
    ]
    shares = stats.qmc.Sobol(len(marginals), rng=seed).random(2 ** (runs - 1).bit_length())[:runs]
    values = problem.values(shares.T)
    return fit_lars(values.T, problem.function(values), marginals, norm, most_terms)
