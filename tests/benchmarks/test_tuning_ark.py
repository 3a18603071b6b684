"""Tuning ε-SVR on the ARK table: CPU time to the same validated error as Optuna, and nested P30.

Optuna runs its default sampler with a median pruner after each fold, on the same folds, scaled
once. The error to reach is the higher of the two searches' best, plus 0.1 %.
"""

import time
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import venule as vn
from venule.estimation import splits
from venule.evaluation.seeds import stream

ARK = Path(__file__).parents[3] / "shared" / "data" / "gfr" / "ark.csv"
BUDGET = 30
pytestmark = pytest.mark.skipif(not ARK.exists(), reason="the ARK table is not beside the checkout")


@pytest.fixture(scope="module")
def ark():
    table = pd.read_csv(ARK)
    return table[["age", "creatinine_umol_l", "sex", "weight_kg", "height_cm"]], table.gfr


def run_optuna(X, y, seed):
    optuna = pytest.importorskip("optuna")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    start, X, y = time.process_time(), X.assign(sex=X.sex == "Male").to_numpy(float), y.to_numpy()
    folds, progress = [], []
    for training, held in splits.folds(len(X), 5, stream(seed, 0)):
        scaler, mean, spread = (
            StandardScaler().fit(X[training]),
            y[training].mean(),
            y[training].std(),
        )
        inputs, target = scaler.transform(X), (y - mean) / spread
        folds.append((inputs[training], target[training], inputs[held], target[held], spread))

    def loss(trial):
        C = trial.suggest_float("C", 2**-3, 2**8, log=True)
        gamma = trial.suggest_float("gamma", 2**-10, 2**3, log=True)
        total = 0.0
        for step, (inputs, target, held, measured, spread) in enumerate(folds):
            predicted = SVR(C=C, gamma=gamma).fit(inputs, target).predict(held)
            total += np.sum((spread * (predicted - measured)) ** 2) / len(X)
            trial.report(total, step)
            if step < 4 and trial.should_prune():
                raise optuna.TrialPruned
        progress.append((time.process_time() - start, total))
        return total

    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)).optimize(loss, BUDGET)
    return np.array(progress), time.process_time() - start


@attrs.frozen
class Clocked(vn.Optimizer):
    """The default optimizer, noting the time and the best value after each batch."""

    note: object

    def minimize(self, objective, generator):
        def timed(points):
            values = objective(points)
            self.note((time.process_time(), objective.best_value))
            return values

        box = [vn.Uniform(-1, 1)] * objective.dimension
        outer = vn.Objective(timed, box, objective.remaining, starts=objective.starts)
        vn.optimizer().minimize(outer, generator)


def run_ours(X, y, seed):
    progress = []
    svr = vn.estimator("svr", log_inputs=[])  # the inputs that Optuna gets
    tuned, start = vn.tune(svr, Clocked(progress.append), BUDGET, seed), time.process_time()
    tuned.fit(X, y)
    return np.array(progress) - [start, 0], time.process_time() - start


@pytest.mark.parametrize("seed", range(3))
def test_against_optuna(ark, seed):
    runs = {"Venule": run_ours(*ark, seed), "Optuna": run_optuna(*ark, seed)}
    best = {name: np.sqrt(progress[:, 1].min()) for name, (progress, _) in runs.items()}
    level, reached = 1.001 * max(best.values()), {}
    for name, (progress, whole) in runs.items():
        reached[name] = progress[np.sqrt(progress[:, 1]) <= level, 0][0]
        print(f"\n{name}: RMSE {best[name]:.3f} in {whole:.1f} s", end="; ")
        print(f"{level:.3f} after {reached[name]:.2f} s", end="")
    print(f"\nseed {seed}: {reached['Optuna'] / reached['Venule']:.1f}× to the same error")
    assert best["Venule"] <= 1.003 * best["Optuna"]


@pytest.mark.xfail(reason="default options reach 76.9; the gfr example fits logarithms")
def test_nested_accuracy(ark):
    X, y = ark
    fold, predicted, start = np.arange(len(X)) % 5, np.empty(len(X)), time.process_time()
    for k in range(5):
        tuned = vn.tune("svr", budget=BUDGET).fit(X[fold != k], y[fold != k])
        predicted[fold == k] = tuned.predict(X[fold == k])
    p30 = 100 * np.mean(abs(predicted - y) < 0.3 * y)
    print(f"\nnested P30 {p30:.2f} in {time.process_time() - start:.1f} s")
    assert p30 >= 77
