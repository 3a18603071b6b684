"""The surrogates on large jobs, and the coverage of their intervals."""

import time
import tracemalloc

import numpy as np
import pytest

import venule as vn

from .sobol_problems import DEVELOPMENT, HELD_OUT, WIDE, Problem, cube, sobol_g

HUNDRED = Problem(lambda x: sobol_g(x[::13]) + x[50] * x[99], cube(100))


@pytest.mark.parametrize(
    ("name", "problem", "budget"),
    [
        ("monte-carlo", WIDE, 290_000),
        ("sparse-pce", WIDE, 5000),
        ("sparse-pce", WIDE, 100_000),
        ("sparse-pce", HUNDRED, 4000),
        ("aspce", HUNDRED, 4000),
        ("gpce", WIDE, 6200),
    ],
)
def test_time_and_memory(name, problem, budget):
    def analyse():
        generator = np.random.default_rng(0)
        return vn.surrogate(name).analyse(problem.batch, problem.inputs, budget, generator)

    tracemalloc.start()
    analyse()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    total = analyse().outputs["y"].total
    seconds = time.process_time() - start
    error = np.abs(total.value - problem.reference(2**17)[1]).max()
    print(
        f"\n{name}, {len(problem.laws)} inputs, {budget:,} runs: {seconds:.2f} s, "
        f"{peak / 1e6:.0f} MB, total-index error {error:.1e}"
    )
    assert peak < 1e9
    assert error < (total.high - total.low).max() + 1e-3


@pytest.mark.parametrize(
    ("name", "options", "budget"),
    [
        ("sparse-pce", {}, 100),
        ("sparse-pce", {}, 384),
        ("aspce", {}, 384),
        ("gpce", {"degree": 3}, 768),
        ("monte-carlo", {}, 5000),
    ],
)
def test_coverage(name, options, budget):
    """Inputs that do nothing are left out: their intervals are the easy ones."""
    shares = {}
    for title, problem in (DEVELOPMENT | HELD_OUT).items():
        truth = np.array(problem.reference(2**18))
        covered = []
        for seed in range(20):
            generator = np.random.default_rng(seed)
            surrogate = vn.surrogate(name, **options)
            found = surrogate.analyse(problem.batch, problem.inputs, budget, generator).outputs["y"]
            low, high = np.array([(e.low, e.high) for e in (found.first, found.total)]).swapaxes(
                0, 1
            )
            slack = 5e-5  # the reference's own error
            covered.append(((low - slack <= truth) & (truth <= high + slack))[:, truth[1] > 0.01])
        shares[title] = np.mean(covered)
    mean, worst = np.mean(list(shares.values())), min(shares, key=shares.get)
    print(f"\n{name}, {budget} runs: {mean:.1%} covered; least {shares[worst]:.1%}, on {worst}")
    assert mean >= 0.9
