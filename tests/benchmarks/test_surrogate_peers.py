"""sparse-pce against OpenTURNS' LARS with corrected leave-one-out, at equal runs.

Our time is the whole analysis, with its design, cross-validation and intervals. OpenTURNS' time
is one fit. It is given two bases, a total-degree and a hyperbolic one, and keeps the fit with the
lower corrected leave-one-out error; the time of the other is not counted. Both use one thread.
"""

import time

import numpy as np
import pytest
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from venule_plugins.surrogates.sparse_pce import SparsePce

from .sobol_problems import DEVELOPMENT, HELD_OUT, WIDE, openturns_lars

pytest.importorskip("openturns")

# The reference is no better than this, and round-off must not flatter a mean of ratios.
SMALLEST_ERROR = 1e-5


def ours(problem, runs, seed):
    start = time.process_time()
    analysis = SparsePce().analyse(problem.batch, problem.inputs, runs, np.random.default_rng(seed))
    return analysis.outputs["y"].total.value, time.process_time() - start


def theirs(problem, runs, seed, norms, terms):
    fits = [openturns_lars(problem, runs, seed, norm, terms) for norm in norms]
    total, _, seconds = min(fits, key=lambda fit: fit[1])
    return total, seconds


def compare(name, problem, runs, seeds, norms, terms):
    """Print one problem's line. Returns our error over theirs, and their time over ours."""
    _, truth = problem.reference()

    def summarise(results):
        errors = [max(np.abs(total - truth).max(), SMALLEST_ERROR) for total, _ in results]
        return gmean(errors), gmean([seconds for _, seconds in results])

    with threadpool_limits(1):
        ours(problem, runs, 0)
        error, seconds = summarise([ours(problem, runs, seed) for seed in seeds])
        peer, peer_seconds = summarise([theirs(problem, runs, s, norms, terms) for s in seeds])
    print(
        f"{name:18} error {error:.1e} against {peer:.1e} ({error / peer:.2f})   "
        f"time {seconds:.3f} s against {peer_seconds:.2f} s ({peer_seconds / seconds:.0f}×)"
    )
    return error / peer, peer_seconds / seconds


@pytest.mark.parametrize("problems", [DEVELOPMENT, HELD_OUT], ids=["development", "held-out"])
def test_384_runs(problems):
    print()
    rows = [compare(name, each, 384, range(3), (1, 0.6), 1300) for name, each in problems.items()]
    error, speed = gmean(rows)
    print(f"geometric means: {error:.2f} of OpenTURNS' error, {speed:.0f}× its speed")
    assert error <= 0.5


def test_27_inputs_and_1024_runs():
    print()
    error, _ = compare("27 inputs", WIDE, 1024, [0], [1], 4060)
    assert error <= 1
