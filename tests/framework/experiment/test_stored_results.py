"""Results that format 1 stored still open whole. The file is never written again."""

import json
from pathlib import Path

import numpy as np
import pytest

import venule as vn

FOLDER = Path(__file__).parents[2] / "data/every-study-format-1"
# Each table's number of rows and the sum of its numbers, as they were when it was stored.
STORED = json.loads((FOLDER / "tables.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::venule.errors.VenuleWarning")


@pytest.mark.parametrize("study", STORED)
def test_a_stored_result_keeps_its_tables_and_draws_its_figures(study):
    result = vn.load(FOLDER, study)
    tables = result.findings().tables
    for name, (rows, total) in STORED[study].items():
        assert len(tables[name]) == rows
        numbers = tables[name].select_dtypes("number").to_numpy(float)
        assert np.nansum(numbers) == pytest.approx(total, rel=1e-9)
    assert all(figure.axes for figure in result.plot())


@pytest.mark.parametrize("study", STORED)
def test_a_result_lists_all_that_it_exports(study):
    result = vn.load(FOLDER, study)
    assert set(result.exports()) <= set(result.exported)
