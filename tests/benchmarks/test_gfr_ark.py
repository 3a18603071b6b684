"""P30 on the ARK table from five inputs: the gfr example, and default options on other splits."""

from pathlib import Path

import pandas as pd
import pytest

import venule as vn

ARK = Path(__file__).parents[3] / "shared" / "data" / "gfr" / "ark.csv"
COLUMNS = {"creatinine": "creatinine_umol_l", "weight": "weight_kg", "height": "height_cm"}
INPUTS = ["creatinine", "sex", "weight", "age", "height"]
TARGETS = {"rbf-wasd": 75, "bp": 75, "tuned svr": 77}
pytestmark = pytest.mark.skipif(not ARK.exists(), reason="the ARK table is not beside the checkout")


def check(scores):
    print("\n", scores[["rmse", "p15", "p30", "p50", "sensitivity"]].round(2))
    assert not {k: scores["p30"][k] for k, target in TARGETS.items() if scores["p30"][k] < target}


def test_the_example(cli, capsys, tmp_path):
    settings = [f"data={ARK}", f"inputs={INPUTS}", "patient=id", "units.creatinine=µmol/L"]
    settings += [f"columns.{name}={column}" for name, column in COLUMNS.items()]
    assert cli("run", "gfr", "--out", tmp_path, *(f"--set={s}" for s in settings)).status == 0
    with capsys.disabled():
        check(pd.read_csv(tmp_path / "scores.csv", index_col="method"))


def test_default_options():
    methods = {"rbf-wasd": "rbf-wasd", "bp": "bp", "tuned svr": vn.tune("svr", budget=20)}
    keys = {"target": "gfr", "patient": "id", "below": 60, "seed": 1}
    check(vn.evaluate(methods, ARK, inputs=INPUTS, columns=COLUMNS, **keys).scores)
