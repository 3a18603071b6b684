"""The resolved experiment repeats a run from any folder."""

import pandas as pd

STEPS = """
[[step]]
study = "sensitivity"
model = "borehole"
budget = 64
subset = { size = 1 }

[[step]]
study = "compare"
optimizers = ["pso"]
budget = 20
seeds = 2
calibration = { model = "borehole", data = "a.csv", parameters = { from = "sensitivity.subset" } }
"""


def test_a_relative_path_beside_a_reference_is_found_again(cli, tmp_path):
    (tmp_path / "a.csv").write_text("flow\n70\n80\n")
    (tmp_path / "steps.toml").write_text(STEPS)
    first = cli("run", tmp_path / "steps.toml", "--out", tmp_path / "one")
    assert first.status == 0, first.err
    again = cli("run", tmp_path / "one/experiment.toml", "--out", tmp_path / "two")
    assert again.status == 0, again.err
    one, two = (pd.read_csv(tmp_path / name / "convergence.csv") for name in ("one", "two"))
    pd.testing.assert_frame_equal(one, two)
