"""Two workers against one on a Python model of 50 ms, on this machine and on Dask."""

import runpy
import time
from pathlib import Path

import numpy as np
import pytest

import venule as vn

SETS = {"a": np.linspace(0, 1, 400)}
cluster = runpy.run_path(str(Path(__file__).parents[1] / "data/scaling/loopback.py"))["cluster"]


def computing(a):
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        pass
    return 2 * a


def waiting(a):
    """Needs no core, so it shows Venule's own overhead even on a busy machine."""
    time.sleep(0.05)
    return 2 * a


def seconds(function, jobs=None, scheduler=None):
    """The time of a whole study, which includes starting its worker processes."""
    model, start = vn.FunctionModel(function, {"a": (0, 1)}), time.perf_counter()
    with vn.running(scheduler=scheduler):
        runs = vn.simulate(model, SETS, jobs=jobs)
    np.testing.assert_array_equal(runs.features["y"], 2 * SETS["a"])
    return time.perf_counter() - start


def tell(where, function, one, two):
    print(
        f"\n{where}, {function.__name__}: one worker {one:.2f} s, two {two:.2f} s, "
        f"{one / two:.2f}× (target 1.8×)"
    )


@pytest.mark.parametrize("function", [computing, waiting])
def test_local(function):
    vn.simulate("ishigami")  # the study's imports
    tell("Local", function, *(seconds(function, jobs) for jobs in (1, 2)))


@pytest.mark.parametrize("function", [computing, waiting])
def test_dask(function, tmp_path_factory):
    vn.simulate("ishigami")
    times = []
    for workers in (1, 2):
        with cluster(tmp_path_factory.mktemp("dask"), workers) as (address, _):
            times.append(seconds(function, scheduler=address))
    tell("Dask", function, *times)
