"""Tuning ν-SVR at the pump-speed paper's size, against mealpy's swarm over `cross_val_score`.

Both have 48 simulated rows, 20 particles, 3,200 evaluations and the same five folds. The peer is
timed in its quickest form, on data scaled beforehand; both winners are then scored by a pipeline
that scales inside each fold. mealpy pins an old NumPy, so install it and scikit-learn in an
environment of their own and name that environment's Python in MEALPY_PYTHON.
"""

import json
import os
import subprocess
import time

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import NuSVR

import venule as vn
from venule.estimation import splits
from venule.evaluation.seeds import stream

MEALPY = """
import json, sys, time
import numpy as np
from mealpy import PSO, FloatVar
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.svm import NuSVR

X, y, fold = map(np.array, json.load(sys.stdin))
cv = list(PredefinedSplit(fold).split())

def loss(point):
    machine = NuSVR(C=2 ** point[0], gamma=2 ** point[1])
    return -cross_val_score(machine, X, y, cv=cv, scoring="neg_mean_squared_error").mean()

problem = dict(obj_func=loss, bounds=FloatVar(lb=[-3, -10], ub=[8, 3]), minmax="min", log_to=None)
start = time.process_time()
best = PSO.OriginalPSO(epoch=159, pop_size=20).solve(problem, seed=0)
print(json.dumps([*2**best.solution, time.process_time() - start]))
"""


@pytest.mark.parametrize("noise", [0.05, 0.5])
def test_against_mealpy(noise):
    if not (python := os.environ.get("MEALPY_PYTHON")):
        pytest.skip("set MEALPY_PYTHON to a Python that has mealpy and scikit-learn")
    generator = np.random.default_rng(1)
    state = generator.normal(size=(48, 3))
    X = state @ generator.normal(size=(3, 7)) + 0.2 * generator.normal(size=(48, 7))
    shape = np.tanh(state[:, 0]) + 0.3 * state[:, 1] ** 2
    y = 4500 + 700 * (shape + noise * generator.normal(size=48))
    fold = np.empty(48, dtype=int)
    for number, (_, held) in enumerate(splits.folds(48, 5, stream(0, 0))):
        fold[held] = number

    def error(C, gamma):
        scaled = make_pipeline(StandardScaler(), NuSVR(C=C, gamma=gamma))
        whole = TransformedTargetRegressor(scaled, transformer=StandardScaler())
        predicted = cross_val_predict(whole, X, y, groups=fold, cv=LeaveOneGroupOut())
        return np.sqrt(np.mean((predicted - y) ** 2))

    given = json.dumps([scale(X).tolist(), scale(y).tolist(), fold.tolist()])
    run = subprocess.run([python, "-c", MEALPY], input=given, text=True, capture_output=True)
    assert run.returncode == 0, run.stderr
    *winner, peer_seconds = json.loads(run.stdout)
    print(f"\nnoise {noise}: mealpy {peer_seconds:.2f} s, RMSE {error(*winner):.2f}")
    for optimizer in ({"use": "pso", "particles": 20}, {"use": "ipso"}):
        tuned = vn.tune(vn.estimator("svr", nu=0.5), vn.optimizer(optimizer), budget=3200)
        start = time.process_time()
        tuned.fit(X, y)
        seconds, found = time.process_time() - start, error(**tuned.best_params_)
        ratio = peer_seconds / seconds
        print(f"  {optimizer['use']}: {seconds:.2f} s, RMSE {found:.2f}, {ratio:.1f}×")
        assert found == pytest.approx(np.sqrt(tuned.best_value_), rel=1e-3)
        assert found <= 1.001 * error(*winner)
