"""``venule predict`` on up to a million rows: its peak memory, and its time per row."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

import venule as vn

INPUTS = ["age", "weight", "height", "creatinine", "urea", "albumin"]


def cohort(rows):
    generator = np.random.default_rng(rows)
    table = pd.DataFrame(generator.lognormal(4, 0.2, (rows, 6)).round(2), columns=INPUTS)
    table.loc[::50, "urea"] = np.nan
    table.insert(0, "id", [f"P{number:07d}" for number in range(rows)])
    gfr = 5000 / table["creatinine"] + generator.normal(0, 5, rows)
    return table.assign(sex=generator.choice(["F", "M"], rows), gfr=gfr)


def test_a_million_rows(tmp_path):
    cv = vn.evaluate(["rbf-wasd"], cohort(500), target="gfr", repeats=1, final="rbf-wasd")
    cv.save(tmp_path / "m.skops")
    # A child starts with its parent's peak memory, so another process writes the tables.
    write = "import runpy, sys; runpy.run_path(sys.argv[1])['cohort'](int(sys.argv[2]))"
    write += ".drop(columns='gfr').to_csv('new.csv', index=False)"
    seconds = {}
    for rows in 100, 100_000, 1_000_000:
        subprocess.run([sys.executable, "-c", write, __file__, str(rows)], cwd=tmp_path, check=True)
        command = [sys.executable, "-m", "venule", "predict", "m.skops", "new.csv", "--overwrite"]
        with subprocess.Popen(
            [*command, "--out", "p.csv"], cwd=tmp_path, stdout=subprocess.DEVNULL
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
        seconds[rows], megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        print(f"\n{rows:>9,} rows: {seconds[rows]:.1f} s of CPU, {megabytes:.0f} MB", end="")
        assert status == 0
        assert megabytes < 1000
    ratio = (seconds[1_000_000] - seconds[100]) / (seconds[100_000] - seconds[100])
    print(f"\nbeyond start-up, ten times the rows take {ratio:.1f} times as long")
    found = pd.read_csv(tmp_path / "p.csv", usecols=["prediction"])["prediction"]
    assert found.corr(cohort(1_000_000)["gfr"]) > 0.9
