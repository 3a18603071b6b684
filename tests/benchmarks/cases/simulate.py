"""Steady states of random hearts that pass the model's screen."""

import functools
from types import SimpleNamespace

import numpy as np

from ..case import RUN, Case, Peer, Problem, write_experiment

SCORED = 1000  # more sets would hardly change a percentile


def prepare(size, generator):
    import pandas as pd

    import venule as vn

    from ..heart_peers import LIMITS

    heart, count = vn.model("single-fibre"), 4 * size + 400  # the screen passes 27 %
    sets = pd.DataFrame(
        {p.name: p.distribution.quantile(generator.random(count)) for p in heart.parameters}
    )
    sets = sets[vn.simulate(heart, sets, signals=[]).plausible].head(size)
    assert len(sets) == size
    sets.to_csv("sets.csv", index=False)
    write_experiment("simulate", model="single-fibre", sets="sets.csv", signals=[])
    exact = vn.simulate(vn.model("single-fibre", accuracy=1e-7), sets.head(SCORED), signals=[])
    return Problem(
        sets={name: np.array(column) for name, column in sets.items()},
        exact=exact.features[list(LIMITS)].to_numpy(),
    )


def hearts(problem, count):
    for row in range(count):
        yield SimpleNamespace(**{name: float(v[row]) for name, v in problem.sets.items()})


def ours(problem):
    import venule as vn

    return vn.simulate("single-fibre", problem.sets, signals=[]).features


def with_odeint(problem):
    from ..heart_peers import by_odeint, last_beat

    return np.array([last_beat(m, by_odeint) for m in hearts(problem, problem.size)])


@functools.cache
def _compiled():
    from ..heart_peers import diffrax_solver

    return diffrax_solver(32)


def with_diffrax(problem):
    return np.asarray(_compiled()({name: v[: problem.size] for name, v in problem.sets.items()}))


def error(problem, answer):
    from ..heart_peers import LIMITS, features

    answer = answer[:SCORED]
    if isinstance(answer, np.ndarray):
        beats = zip(hearts(problem, len(answer)), answer.astype(float), strict=True)
        found = np.array([features(m, *beat) for m, beat in beats])
    else:
        found = answer[list(LIMITS)].to_numpy()
    shares = np.abs(found - problem.exact[: len(found)]) / list(LIMITS.values())
    return np.quantile(shares.max(axis=1), 0.95)


SHARED = {
    "prepare": prepare,
    "ours": ours,
    "command": RUN,
    "error": error,
    "error_is": "A set's worst feature, in units of 0.01 kPa, 0.5 ms and 0.1 mL; 95th percentile",
}
ODEINT = Peer("SciPy odeint", "scipy", with_odeint, share=100)

ONE = Case(work="One set of `simulate`", peers=(ODEINT,), **SHARED)
MANY = Case(
    work="Steady states of `single-fibre`. The peers run 16 beats, and their time leaves out "
    "reading the features. diffrax takes fixed 32-bit steps with no check of its error. Only "
    "the command reads the sets from a file",
    sizes=(100, 10_000, 100_000),
    unit="sets",
    peers=(ODEINT, Peer("diffrax", "diffrax", with_diffrax, share=2048)),
    **SHARED,
)
