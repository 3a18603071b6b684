"""rbf-wasd against the same growth with a pseudo-inverse for each neuron."""

import time
import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error

import venule as vn
from venule_plugins.estimators.networks import growth

from .timing import fastest


class PseudoInverseFit:
    """Stands in for `GrowingFit`. Activations are kept, so only the solving is done again."""

    def __init__(self, target, learning, capacity):
        self.target, self.learning, self.size = target, learning, 0
        self.design = np.empty((len(target), capacity + 1), order="F")
        self.offer(np.ones(len(target)))
        self.keep()

    def offer(self, column):
        self.design[:, self.size] = column
        design, split = self.design[:, : self.size + 1], self.learning
        weights = np.linalg.pinv(design[:split], 1e-10) @ self.target[:split]
        self.offered = weights, np.mean((design[split:] @ weights - self.target[split:]) ** 2)
        return self.offered[1]

    def keep(self):
        self.best, self.error = self.offered
        self.size += 1

    def weights(self):
        return self.best


def clinic(rows):
    """Simulated: a noisy power law of five inputs, like GFR."""
    generator = np.random.default_rng(0)
    X = np.exp(0.3 * generator.normal(size=(rows, 5)))
    return X, 80 * np.prod(X ** [-1.1, -0.4, 0.3, 0.1, 0], axis=1) + 20 * generator.normal(
        size=rows
    )


def friedman(rows):
    return make_friedman1(rows, 5, noise=1, random_state=0)


@pytest.mark.parametrize("rows", [2000, 20_000])
@pytest.mark.parametrize("problem", [clinic, friedman])
def test_against_a_pseudo_inverse_per_neuron(problem, rows, monkeypatch):
    X, y = problem(rows + 5000)

    def fit():
        # One network of one width, or the pseudo-inverses would take many minutes.
        return vn.estimator("rbf-wasd", networks=1, width=1.0).fit(X[:rows], y[:rows])

    ours, seconds = fastest(fit, 3)
    monkeypatch.setattr(growth, "GrowingFit", PseudoInverseFit)
    start = time.perf_counter()
    theirs = fit()
    their_seconds = time.perf_counter() - start
    errors = [root_mean_squared_error(y[rows:], m.predict(X[rows:])) for m in (ours, theirs)]
    print(
        f"\n{problem.__name__}, {rows} rows, {len(ours.weights_[0])} neurons: "
        f"ours {seconds:.3f} s, RMSE {errors[0]:.4f}; pseudo-inverse {their_seconds:.2f} s, "
        f"RMSE {errors[1]:.4f}; {their_seconds / seconds:.0f}×"
    )
    assert errors[0] <= 1.001 * errors[1]


@pytest.mark.parametrize("name", ["rbf-wasd", "bp"])
@pytest.mark.parametrize("inputs", [5, 73])
@pytest.mark.parametrize("rows", [100, 2000, 20_000])
def test_time_and_memory_of_a_default_fit(name, rows, inputs):
    X, y = make_friedman1(rows + 2000, inputs, noise=1, random_state=0)
    tracemalloc.start()
    vn.estimator(name).fit(X[:rows], y[:rows])
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    start = time.perf_counter()
    network = vn.estimator(name).fit(X[:rows], y[:rows])
    seconds, score = time.perf_counter() - start, network.score(X[rows:], y[rows:])
    print(f"\n{name}, {rows} × {inputs}: {seconds:.3f} s, {peak:.0f} MB, R² {score:.3f}")
    assert score > 0
    assert peak < 200
