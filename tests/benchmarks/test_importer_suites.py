"""The readers on the SBML Test Suite's cases and on the CellML models with references.

Every required SBML case must pass, but for one whose right answers are not finite. Any other may be
refused by name, but may not be wrong.
"""

from collections import Counter

import pandas as pd
import pytest

from . import published


@pytest.mark.parametrize("required", [True, False], ids=["required", "other"])
def test_sbml_test_suite(required):
    cases = pd.read_csv(published.unpacked("sbml") / "cases.csv", dtype={"case": str})
    chosen = cases["case"][(cases["required"] == required) & (cases["case"].astype(int) != 950)]
    verdicts = {case: published.sbml_verdict(case) for case in chosen}
    counts = Counter(verdict.partition(":")[0] for verdict in verdicts.values())
    print(f"\n{len(verdicts)} {'required' if required else 'other'} cases: {dict(counts)}")
    allowed = "passed" if required else ("passed", "refused")
    assert {case: v for case, v in verdicts.items() if not v.startswith(allowed)} == {}


@pytest.mark.parametrize(
    ("name", "flat"),
    [(name, False) for name in published.CELLS]
    + [(name, flat) for name in published.CIRCULATIONS for flat in (False, True)],
)
def test_cellml_reference(name, flat):
    status, error = published.cellml_error(name, flat)
    print(f"\n{name}{', flat' if flat else ''}: {status}, error {error:.1e} of the peak", end="")
    assert status == "ok"
    assert error < 1e-3
