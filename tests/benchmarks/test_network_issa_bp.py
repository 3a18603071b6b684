"""ISSA-BP, 72-21-1, against mealpy's sparrow search over a NumPy network, on simulated patients.

Both have 30 sparrows, the same number of evaluations, the same rows and the same box of weights.
Our time is a whole fit. The peer's is its search alone, though its best point is then given the
same back-propagation so that the scores can be compared. mealpy pins an old NumPy, so install it
in an environment of its own and name that environment's Python in MEALPY_PYTHON.
"""

import os
import subprocess
import time
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import venule as vn
from venule_plugins.estimators.networks import bp, starts

SEEDS = range(5)
OURS = ("issa", "issa-centred")
MEALPY = """
import sys, time
import numpy as np
from mealpy import SSA, FloatVar

given = dict(np.load(sys.argv[1]))
columns, target, centre, reach = (given[k] for k in ("columns", "target", "centre", "reach"))
history = []

def error(offsets):
    weights = (centre + reach * offsets).astype(columns.dtype)
    output = weights[-22:-1] @ np.tanh(weights[:-22].reshape(21, 73) @ columns) + weights[-1]
    history.append(float(np.mean(np.logaddexp(0, output) - output * target)))
    return history[-1]

bounds = FloatVar(lb=-np.ones(len(centre)), ub=np.ones(len(centre)))
problem = {"obj_func": error, "bounds": bounds, "minmax": "min", "log_to": None}
start = time.process_time()
best = SSA.OriginalSSA(epoch=50, pop_size=30).solve(problem, seed=int(given["seed"]))
seconds = time.process_time() - start
np.savez(sys.argv[1], point=centre + reach * best.solution, history=history, seconds=seconds)
"""


def patients(rows, seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, 72))
    return X, generator.random(rows) < expit(0.6 * X[:, :10].sum(axis=1) - 1.2)


@pytest.mark.parametrize("rows", [100, 1000])
def test_against_mealpy(rows, tmp_path, monkeypatch):
    if not (python := os.environ.get("MEALPY_PYTHON")):
        pytest.skip("set MEALPY_PYTHON to a Python that has mealpy")
    file, seconds = tmp_path / "search.npz", defaultdict(list)

    def search_with_mealpy(lesson, learning, centre, optimizer, budget, generator):
        np.savez(
            file,
            columns=np.ascontiguousarray(lesson.columns[:, learning]),
            target=lesson.targets[0, learning],
            centre=centre,
            reach=starts.reach(lesson.layers),
            seed=generator.integers(1000),
        )
        subprocess.run([python, "-c", MEALPY, file], check=True)
        with np.load(file) as found:
            seconds["mealpy"].append(float(found["seconds"]))
            return found["point"], found["history"]

    scores = defaultdict(list)
    for seed in SEEDS:
        X, y = patients(rows + 5000, seed)
        options = {"hidden": 21, "decay": 1.0, "networks": 1, "seed": seed}
        theirs = vn.estimator("bp-classifier", initializer="issa", **options)
        with monkeypatch.context() as patch:
            patch.setattr(bp, "searched_start", search_with_mealpy)
            fitted = {"mealpy": theirs.fit(X[:rows], y[:rows])}
        budget = len(theirs.history_)
        for name in OURS:
            initializer = {"use": name, "sparrows": 30}
            ours = vn.estimator("bp-classifier", initializer=initializer, budget=budget, **options)
            start = time.process_time()
            fitted[name] = ours.fit(X[:rows], y[:rows])
            seconds[name].append(time.process_time() - start)
        for name, network in fitted.items():
            held_out = log_loss(y[rows:], network.predict_proba(X[rows:]))
            scores[name].append((network.history_.min(), held_out))

    print(f"\n{rows} rows, {budget} evaluations; log loss after the search, and on new patients")
    means = {name: np.mean(pairs, axis=0) for name, pairs in scores.items()}
    for name, (searched, held_out) in means.items():
        spent = np.median(seconds[name])
        ratio = np.median(seconds["mealpy"]) / spent
        print(f"{name:13}{spent:7.3f} s {ratio:5.1f}×  {searched:.4f}  {held_out:.4f}")
    assert all(means[name][1] <= 1.02 * means["mealpy"][1] for name in OURS)
