"""Time `venule run` on each built-in example, and on the paper's Monte Carlo study."""

import json
import sys
import tempfile
from functools import partial
from importlib import resources
from pathlib import Path

from . import markdown
from .caches import Cache
from .timing import VENULE, Failed, cost_of

MONTE_CARLO = """
study = "sensitivity"
model = "single-fibre"
outputs = ["p_mean", "p_sys", "t_rise", "t_decay"]
surrogate = "monte-carlo"
budget = 290_000
"""
HEADING = """## Examples

Each is the whole `venule run` process on every core, with its caches on disk but no stored runs.
`monte-carlo` is not built in: it is the 290,000 runs of the paper behind `lv-pressure`.
"""


def names():
    """`lv-pressure` comes first, so that it is the one to meet an empty cache."""
    files = (resources.files("venule_plugins") / "examples").iterdir()
    found = {file.name.removesuffix(".toml") for file in files if file.name.endswith(".toml")}
    return ["lv-pressure", *sorted(found - {"lv-pressure"}), "monte-carlo"]


def measure(wanted, kept_cache):
    """The Markdown for these examples, and whether any failed."""
    lines, failed = [], False
    with tempfile.TemporaryDirectory() as empty:
        cache = Cache(kept_cache or empty)
        for name in wanted:
            print(name, file=sys.stderr)
            try:
                cost = cache.settled(partial(_run, name))
            except (Failed, AssertionError) as error:
                print(error, file=sys.stderr)
                lines.append([f"`{name}`", "failed", markdown.GAP, markdown.GAP])
                failed = True
                continue
            if first := cache.take_first():
                lines.append(_line(f"`{name}`, first ever", first))
            lines.append(_line(f"`{name}`", cost))
    return HEADING + "\n" + markdown.table(["Example", "Time", "CPU time", "MB"], lines), failed


def _line(label, cost):
    return [label, *map(markdown.duration, (cost.wall, cost.cpu)), markdown.figure(cost.megabytes)]


def _run(name, **environment):
    with tempfile.TemporaryDirectory() as folder:
        experiment, out = name, Path(folder, "results")
        if name == "monte-carlo":
            (experiment := Path(folder, "monte-carlo.toml")).write_text(MONTE_CARLO)
        cost = cost_of([*VENULE, "run", experiment, "--out", out], folder, **environment)
        page = (out / "report.html").read_text("utf-8")
        assert "could not be drawn" not in page, f"{name}: a figure could not be drawn"
        if name == "monte-carlo":
            _check_monte_carlo(out)
    return cost


def _check_monte_carlo(out):
    import pandas as pd

    (step,) = json.loads((out / "summary.json").read_text("utf-8"))["steps"].values()
    lost, indices = step["results"]["lost"], pd.read_csv(out / "indices.csv", index_col="parameter")
    assert abs(lost / 290_000 - 0.727) < 0.01, f"{lost:,} runs were lost"
    assert indices.loc["paor_init", "total"].max() < 1e-9, "paor_init enters no equation"
    effect = indices.loc["tcyc", "first_accepted"].max()
    assert abs(effect - 0.45) < 0.03, f"tcyc has an effect of {effect:.2f} among accepted runs"
