"""Ids as people type them."""

import numpy as np
import pandas as pd
import pytest

import venule as vn

DECAY = vn.CurveModel(lambda t, k: np.exp(-k * t), {"k": (0.1, 3)})


@pytest.mark.filterwarnings("ignore::venule.errors.VenuleWarning")
def test_a_capital_or_a_space_does_not_split_a_patient():
    t = np.linspace(0, 3, 10)
    clean = pd.DataFrame({"id": "p1", "time": t, "y": np.exp(-t) + 0.001 * np.sin(99 * t)})
    typed = vn.calibrate(DECAY, clean.assign(id=["p1"] * 5 + ["P1 "] * 5), patient="id")
    assert typed.parameters.equals(vn.calibrate(DECAY, clean, patient="id").parameters)
    assert any('"p1" and "P1"' in caution for caution in typed.cautions)
