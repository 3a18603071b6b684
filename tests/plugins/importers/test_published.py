"""A sample of the third-party suites, which tests/benchmarks/test_importer_suites.py runs whole."""

import pytest

from ...benchmarks import published


@pytest.mark.parametrize("case", ["00002", "00026", "00172", "00388", "00976", "01206"])
def test_sbml_case(case):
    assert published.sbml_verdict(case) == "passed"


@pytest.mark.parametrize("name", ["beeler_reuter_model_1977", "3compartment"])
def test_cellml_reference(name):
    status, error = published.cellml_error(name)
    assert status == "ok"
    assert error < 1e-3
