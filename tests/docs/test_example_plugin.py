"""The example plugin, as if installed."""

import ast
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import odeint

import venule as vn

PLUGIN = Path(__file__).parents[2] / "docs" / "example-plugin"


@pytest.fixture
def heart(install):
    install("four-chamber", PLUGIN)
    return vn.model("four-chamber")


def test_it_is_short_and_uses_public_names_only():
    sources = [file.read_text("utf-8") for file in PLUGIN.glob("src/*/*.py")]
    assert sum(len(source.splitlines()) for source in sources) < 150
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {module for module in modules if module.startswith("venule")} == {"venule"}


def test_its_own_tests_pass(heart):
    found = runpy.run_path(str(PLUGIN / "tests" / "test_four_chamber.py"))
    tests = [test for name, test in found.items() if name.startswith("test_")]
    assert tests
    for test in tests:
        test(heart)


@pytest.mark.parametrize("changes", [{}, {"HR": 130, "Emax_lv": 0.9, "R_pa": 0.3, "volume": 1200}])
def test_it_agrees_with_scipy(heart, changes):
    values = {p.name: p.default for p in heart.parameters} | changes
    p = SimpleNamespace(**values)
    start, times = heart.system.initial(p), np.linspace(0, 60 / p.HR, 101)

    def equations(y, t):
        return heart.system.equations(t, SimpleNamespace(**dict(zip(start, y, strict=True))), p)

    def rates(y, t):
        return list(equations(y.tolist(), t)[0].values())

    beat = [list(start.values())]
    for _ in range(40):
        beat = odeint(rates, beat[-1], times, rtol=1e-7, atol=1e-7)
    expected = [equations(y, t)[1] for y, t in zip(beat, times, strict=True)]
    found = heart.run(vn.Batch(np.array([list(values.values())]), None, times)).signals
    for name in heart.signals:
        wave = np.array([signals[name] for signals in expected])
        np.testing.assert_allclose(found[name][0], wave, atol=3e-4 * np.abs(wave).max())
