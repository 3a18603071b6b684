"""Whole studies, each in a process of its own so that start-up and peak memory count."""

import json
import os
import subprocess
import sys
import time

import pandas as pd
import pytest

MONTE_CARLO = """
study = "sensitivity"
model = "single-fibre"
outputs = ["p_mean", "p_sys", "t_rise", "t_decay"]
surrogate = "monte-carlo"
budget = 290_000
"""

pytestmark = pytest.mark.skipif(not hasattr(os, "wait4"), reason="needs wait4 for peak memory")


def measure(title, experiment, out, **environment):
    """Run an experiment, print what it cost, and return its summary and its peak in bytes."""
    command = [sys.executable, "-m", "venule", "run", str(experiment), "--out", str(out)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"\n{title}: {time.perf_counter() - start:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, peak {peak / 1e6:.0f} MB"
    )
    (step,) = json.loads((out / "summary.json").read_text())["steps"].values()
    return step["results"], peak


def test_lv_pressure_cold_and_warm(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    cold, _ = measure("lv-pressure, cold (aim: 40 s)", "lv-pressure", tmp_path / "cold", **cache)
    warm, _ = measure("lv-pressure, warm (aim: 10 s)", "lv-pressure", tmp_path / "warm", **cache)
    assert cold == warm
    assert len(warm["reference_shared"]) == 11
    assert warm["subset_checks"][-1]["confirmed"]


def test_the_paper_s_monte_carlo_study(tmp_path):
    (file := tmp_path / "monte-carlo.toml").write_text(MONTE_CARLO)
    summary, peak = measure("290,000 runs by Monte Carlo, with its report", file, tmp_path / "out")
    assert summary["runs"] == {"indices": 290_000}
    assert summary["lost"] / 290_000 == pytest.approx(0.727, abs=0.01)
    indices = pd.read_csv(tmp_path / "out/indices.csv").set_index("parameter")
    assert indices.loc["paor_init", "total"].max() < 1e-9  # it enters no equation
    assert indices.loc["tcyc", "first_accepted"].max() == pytest.approx(0.45, abs=0.03)
    assert peak < 1e9
