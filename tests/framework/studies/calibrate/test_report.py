"""The example, and reports of awkward cohorts."""

import json

import numpy as np
import pandas as pd
import pytest

import venule as vn


def test_the_example_goes_from_sensitivity_to_a_checked_fit(cli, tmp_path):
    settings = ["fit.simulated.patients=12", "screen.budget=1024", "screen.surrogate=aspce"]
    ran = cli("run", "lv-calibration", "--out", tmp_path, *(f"--set={one}" for one in settings))
    assert ran.status == 0
    screen, fit = json.loads((tmp_path / "summary.json").read_text())["steps"].values()
    assert set(fit["results"]["fitted"]) < set(screen["results"]["subset"])
    assert "12 simulated patients" in fit["answer"]
    assert np.mean([one["coverage"] for one in fit["results"]["recovery"].values()]) > 0.8
    assert len(pd.read_csv(tmp_path / "parameters.csv")) == 12 * 27

    again = vn.calibrate(
        "single-fibre",
        tmp_path / "simulated-data.csv",
        fit["results"]["fitted"],
        patient="patient",
        noise={"p_lv": 0.1, "EDV": 5, "ESV": 5},
    )
    assert again.rmse.median().to_dict() == pytest.approx(fit["results"]["median_rmse"], rel=1e-3)


@pytest.mark.parametrize("patients", [1, 2, 30])
def test_every_figure_draws(decay, cohort, patients):
    table = cohort(patients + 1)[1].assign(id=lambda t: "$_{" + t["id"].astype(str) + "$")
    table.loc[:19, "y"] = np.nan
    fit = vn.calibrate(decay, table, patient="id", recovery=3, budget=300)
    for figure in fit.plot():
        figure.draw_without_rendering()
    assert "1 patient could not be fitted" in repr(fit)
