"""Sobol indices of a random product of waves, whose exact indices are known.

The function is Π (1 + a·sin(w·x + p) − b), where b gives each factor a mean of 1 on (0, 1).
"""

import math
from functools import partial

import numpy as np

from ..case import RUN, Case, Peer, Problem, write_experiment

NAMES = [f"x{number}" for number in range(15)]
BOX = {"num_vars": len(NAMES), "names": NAMES, "bounds": [[0, 1]] * len(NAMES)}
RUNS_A_POINT = len(NAMES) + 2
MOST_POINTS = 2**15


def draw(generator):
    """The waves as rows of a, w, p and b, and the exact total indices."""
    w, p = generator.uniform(1, 5, len(NAMES)), generator.uniform(0, 2 * np.pi, len(NAMES))
    mean = (np.cos(p) - np.cos(w + p)) / w
    spread = np.sqrt(0.5 - (np.sin(2 * (w + p)) - np.sin(2 * p)) / (4 * w) - mean**2)
    variance = generator.permutation(0.2 * 0.55 ** np.arange(len(NAMES)))
    a, whole = np.sqrt(variance) / spread, np.prod(1 + variance)
    total = variance / (1 + variance) * whole / (whole - 1)
    return np.column_stack([a, w, p, a * mean]).tolist(), total


def product(waves, values, sin=np.sin):
    factors = zip(waves, values, strict=True)
    return math.prod(1 + a * sin(w * x + p) - b for (a, w, p, b), x in factors)


def model(waves, vectorized):
    import venule as vn

    sin = np.sin if vectorized else math.sin

    def function(**values):
        return product(waves, [values[name] for name in NAMES], sin)

    return vn.FunctionModel(function, dict.fromkeys(NAMES, (0, 1)), vectorized=vectorized)


def prepare(size, generator, vectorized, surrogate):
    waves, total = draw(generator)
    options = {"waves": waves, "vectorized": vectorized}
    keys = {"surrogate": surrogate, "budget": size, "seed": int(generator.integers(2**31))}
    write_experiment("sensitivity", model, model={"use": "own", **options}, **keys)
    return Problem(**options, keys=keys, total=total, points=size // RUNS_A_POINT)


def prepare_equal_error(size, generator):
    """Also find the fewest points, a power of two, with which SALib is as accurate as we are."""
    problem = prepare(size, generator, vectorized=True, surrogate="sparse-pce")
    target, problem.points = error(problem, ours(problem)), 16
    while problem.points < MOST_POINTS and error(problem, _by_scipy(problem)) > target:
        problem.points *= 2
    return problem


def _by_scipy(problem):
    """The estimator that SALib uses, on its points. It is quicker here, and always installed."""
    from scipy.stats import qmc

    sample = qmc.Sobol(2 * len(NAMES), seed=problem.keys["seed"]).random(problem.points)
    a, b = np.split(sample.T, 2)
    at_a, at_b = product(problem.waves, a), product(problem.waves, b)
    mixed = np.array([product(problem.waves, [*a[:i], b[i], *a[i + 1 :]]) for i in range(len(a))])
    return np.mean((at_a - mixed) ** 2, axis=1) / (2 * np.var([at_a, at_b]))


def ours(problem):
    import venule as vn

    found = vn.sensitivity(model(problem.waves, problem.vectorized), **problem.keys)
    return found.total["y"][NAMES].to_numpy()


def with_salib(problem):
    from SALib.analyze.sobol import analyze
    from SALib.sample.sobol import sample

    options = {"calc_second_order": False, "seed": problem.keys["seed"]}
    values = sample(BOX, problem.points, **options)
    if problem.vectorized:
        outputs = product(problem.waves, values.T)
    else:
        outputs = np.array([product(problem.waves, row.tolist(), math.sin) for row in values])
    return analyze(BOX, outputs, **options)["ST"]


def with_openturns(problem):
    import openturns as ot

    from ..openturns_peer import fit_lars

    values = np.array(ot.SobolSequence(len(NAMES)).generate(problem.size))
    marginals = [ot.Uniform(0, 1)] * len(NAMES)
    return fit_lars(values, product(problem.waves, values.T), marginals, 0.6, 600)[0]


def error(problem, total):
    return np.abs(total - problem.total).max()


SHARED = {
    "unit": "runs",
    "ours": ours,
    "command": RUN,
    "error": error,
    "error_is": "The largest error of a total index",
}
SALIB = Peer("SALib", "SALib", with_salib)

VECTORIZED = Case(
    work="`sparse-pce` on a cheap vectorized function of 15 inputs, with cross-validation and "
    "intervals. OpenTURNS has the same runs, for one LARS fit with no intervals. SALib has as many "
    f"runs as it needs for our error, up to {MOST_POINTS * RUNS_A_POINT:,}",
    sizes=(256, 1024, 10_240),
    prepare=prepare_equal_error,
    peers=(SALIB, Peer("OpenTURNS", "openturns", with_openturns, largest=1024)),
    **SHARED,
)
PLAIN = Case(
    work="`monte-carlo` on the same function in plain Python, which takes one set at a time. SALib "
    "has the same runs, from a loop. Both give intervals",
    sizes=tuple(RUNS_A_POINT * points for points in (128, 1024, 10_240)),
    prepare=partial(prepare, vectorized=False, surrogate="monte-carlo"),
    peers=(SALIB,),
    **SHARED,
)
