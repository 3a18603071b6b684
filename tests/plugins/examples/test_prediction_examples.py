"""The gfr and pump-speed examples, made small, on tables with a user's own column names."""

import json

import pandas as pd
import pytest

import venule as vn


def run(cli, example, folder, *settings):
    ran = cli("run", example, "--out", folder, "--jobs", 1, *(f"--set={s}" for s in settings))
    assert ran.status == 0, ran.err
    return json.loads((folder / "summary.json").read_text("utf-8"))


def test_gfr(cli, tmp_path):
    table = vn.dataset("kidney-clinic", patients=150).drop(columns=["urea", "albumin"])
    table.rename(columns={"creatinine": "Scr"}).to_csv(own := tmp_path / "own.csv", index=False)
    summary = run(
        cli,
        "gfr",
        out := tmp_path / "out",
        f"data={own}",
        'inputs=["creatinine", "sex", "weight", "age", "height"]',
        "columns.creatinine=Scr",
        "units.creatinine=µmol/L",
        'estimators."tuned svr".budget=4',
    )
    found = summary["steps"]["predict"]["results"]
    assert set(found["scores"]) - set(found["better_than_a_constant"]) == {"constant"}
    assert found["scores"]["rbf-wasd"]["rmse"] < found["scores"]["linear"]["rmse"]
    assert pd.read_csv(out / "omissions.csv")["without"][0] == "creatinine"
    assert "3-WASD-6" in (out / "report.html").read_text("utf-8")

    assert cli("predict", out, own, "--out", tmp_path / "new.csv").status == 0
    new = pd.read_csv(tmp_path / "new.csv")
    assert table["gfr"].between(new["lower"], new["upper"]).mean() == pytest.approx(0.9, abs=0.08)


def test_pump_speed(cli, tmp_path):
    table = vn.dataset("pump-cohort", patients=30).rename(columns={"heart_rate": "HR"})
    table.to_csv(own := tmp_path / "own.csv", index=False)
    summary = run(
        cli,
        "pump-speed",
        out := tmp_path / "out",
        f"honest.data={own}",
        "honest.columns.heart_rate=HR",
        "loop.patients=10",
        *(f"estimators.PCA-{swarm}-SVM.budget=4" for swarm in ("PSO", "IPSO")),
    )
    results = {name: step["results"] for name, step in summary["steps"].items()}
    honest, control = (results[name]["scores"] for name in ("honest", "control"))
    assert control["linear"]["mae"] < honest["linear"]["mae"] / 2 < honest["constant"]["mae"] / 2
    assert control["heart rate alone"]["mae"] > 0.8 * control["constant"]["mae"]
    miss = {k: one["miss (% of demand)"] for k, one in results["loop"]["scores"].items()}
    assert miss["predicted speed"] < miss["fixed speed"]

    assert any(c.startswith("Steps 3 and 4: The inputs were") for c in summary["cautions"])
    leaky = cli("predict", out / "paper-estimator.skops", own, "--column=heart_rate=HR", "--out=-")
    assert "at the very speed" in leaky.err
