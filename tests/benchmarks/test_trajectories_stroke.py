"""The two haemorrhage examples on the real workbooks, from the command to the report."""

import json
from pathlib import Path

import pandas as pd
import pytest

from .timing import VENULE, cost_of

FOLDER = Path(__file__).parents[2].parent / "shared/data/stroke"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"{FOLDER} is absent")


def run(example, out):
    cost = cost_of([*VENULE, "run", example, "--out", out, "--set", f"data.folder={FOLDER}"])
    print(f"\n{example}: {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU; the target is 30")
    assert "could not be drawn" not in (out / "report.html").read_text("utf-8")


def test_edema(tmp_path):
    run("stroke-edema", tmp_path)
    steps = json.loads((tmp_path / "summary.json").read_text())["steps"]
    training, everyone = (step["results"] for step in steps.values())
    assert training["sizes"]["k-means"] == pytest.approx([44, 34, 22], abs=2)
    assert training["follow_up_scores"]["personal forecast"]["rmse"] <= 20.5
    assert everyone["correlations"]["hematoma"]["Pearson"]["r"] == pytest.approx(0.3052, abs=5e-5)


def test_expansion(tmp_path):
    run("stroke-expansion", tmp_path)
    auc = pd.read_csv(tmp_path / "training-scores.csv", index_col=0)["auc"].drop("constant")
    assert auc.between(0.55, 0.7).all()
