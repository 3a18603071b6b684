"""CPU time per evaluation of the swarms, against pymoo and mealpy, on a sphere that costs little.

All have 30 members and 10 dimensions. pymoo and Venule call the function on a batch; mealpy can
only call it on a point. mealpy pins an old NumPy, so install it in an environment of its own and
name that environment's Python in MEALPY_PYTHON.
"""

import os
import subprocess
import time

import numpy as np
import pytest

import venule as vn

MEMBERS, DIMENSION, BUDGET = 30, 10, 15_000
OPTIMUM = np.linspace(-3, 2, DIMENSION)

MEALPY = f"""
import sys, time
import numpy as np
from mealpy import PSO, SSA, FloatVar

optimum = np.linspace(-3, 2, {DIMENSION})
bounds = FloatVar([-5] * {DIMENSION}, [5] * {DIMENSION})
sphere = lambda x: ((x - optimum) ** 2).sum()
kind = dict(pso=PSO.OriginalPSO, ssa=SSA.OriginalSSA)[sys.argv[1]]
times = []
for seed in range(3):
    swarm, start = kind({BUDGET // MEMBERS}, {MEMBERS}), time.process_time()
    swarm.solve(dict(obj_func=sphere, bounds=bounds, log_to=None), seed=seed)
    times.append((time.process_time() - start) / swarm.nfe_counter)
print(min(times))
"""


def sphere(points):
    return ((points - OPTIMUM) ** 2).sum(axis=1)


def seconds_each(search):
    """The least CPU time per evaluation of three runs. ``search`` returns its evaluations."""
    times = []
    for seed in range(3):
        start = time.process_time()
        evaluations = search(seed)
        times.append((time.process_time() - start) / evaluations)
    return min(times)


def compare(name, peer, theirs):
    size = "particles" if "pso" in name else "sparrows"
    optimizer = vn.optimizer(name, **{size: MEMBERS})

    def search(seed):
        bounds = [(-5, 5)] * DIMENSION
        best = vn.minimize(sphere, bounds, optimizer, BUDGET, seed, vectorized=True)
        assert best.evaluations == BUDGET
        assert name in ("ssa", "issa") or best.value < 1e-6
        return best.evaluations

    ours = seconds_each(search)
    print(f"\n{name}: {ours * 1e6:.2f} µs; {peer}: {theirs * 1e6:.1f} µs; {theirs / ours:.1f}×")


def test_against_pymoo():
    pytest.importorskip("pymoo")
    from pymoo.algorithms.soo.nonconvex.pso import PSO
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    class Sphere(Problem):
        def _evaluate(self, x, out):
            out["F"] = sphere(x)

    def search(seed):
        problem = Sphere(n_var=DIMENSION, xl=-5.0, xu=5.0)
        swarm = PSO(MEMBERS, adaptive=False)
        return minimize(problem, swarm, ("n_eval", BUDGET), seed=seed).algorithm.evaluator.n_eval

    theirs = seconds_each(search)
    for name in ("pso", "ipso", "ssa", "issa", "issa-centred"):
        compare(name, "pymoo PSO", theirs)


@pytest.mark.parametrize(
    ("peer", "names"), [("pso", ["pso", "ipso"]), ("ssa", ["ssa", "issa", "issa-centred"])]
)
def test_against_mealpy(peer, names):
    if not (python := os.environ.get("MEALPY_PYTHON")):
        pytest.skip("set MEALPY_PYTHON to a Python that has mealpy")
    theirs = float(subprocess.check_output([python, "-c", MEALPY, peer]))
    for name in names:
        compare(name, f"mealpy {peer.upper()}", theirs)
