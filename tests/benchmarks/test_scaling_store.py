"""What the run store adds to the single-fibre heart on the fast path, in CPU time."""

import time

import numpy as np
import pytest

import venule as vn
from venule.evaluation import evaluate


@pytest.mark.parametrize("box", ["healthy", "whole"])
@pytest.mark.parametrize("rows", [4096, 65_536])
def test_store(tmp_path, rows, box):
    heart = vn.model("single-fibre")
    shares = np.random.default_rng(0).random((rows, len(heart.parameters)))
    if box == "healthy":
        values = np.array([p.default for p in heart.parameters]) * (0.98 + 0.04 * shares)
    else:
        values = np.column_stack(
            [p.distribution.quantile(u) for p, u in zip(heart.parameters, shares.T, strict=True)]
        )

    def timed(folder):
        start = time.process_time()
        with vn.running(folder):
            outcome = evaluate(heart, vn.Batch(values), 1)
        return time.process_time() - start, outcome

    rounds = [(timed(None)[0], timed(tmp_path / str(n))[0]) for n in range(3 + 2**16 // rows)]
    plain, storing = np.min(rounds[1:], axis=0)
    with vn.running(tmp_path / "again"):
        evaluate(heart, vn.Batch(values), 1)
        start = time.process_time()
        with vn.running(tmp_path / "again") as session:
            reused = evaluate(heart, vn.Batch(values), 1)
        reusing = time.process_time() - start
    assert session.reused == rows
    for name, column in timed(None)[1].features.items():
        np.testing.assert_array_equal(reused.features[name], column)
    print(
        f"\n{rows:,} runs, {box} box: {1e6 * plain / rows:.1f} µs a run, "
        f"{1e6 * storing / rows:.1f} µs with the store, {100 * (storing / plain - 1):+.1f} % "
        f"(target under 10 %); reused at {1e6 * reusing / rows:.1f} µs"
    )
