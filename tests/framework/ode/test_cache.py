"""Compiled code outlives the process, and never outlives its equations."""

import json
import math
import os
import subprocess
import sys

import pytest

SCRIPT = """
import json, physics
from venule import ode

system = ode.System(lambda t, x, p: ({"y": physics.rate(x.y)}, {"y": x.y}), lambda p: {"y": 1})
y = system.solve({}, times=[1]).signals["y"][0, 0]
print(json.dumps(y))
"""


def test_an_edited_helper_is_recompiled_and_an_unedited_one_is_not(tmp_path):
    def run(constant):
        (tmp_path / "physics.py").write_text(f"K = {constant}\ndef rate(y): return -K * y\n")
        lines = subprocess.run(
            [sys.executable, "-B", "-c", SCRIPT],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_DEBUG_CACHE": "1"},
            capture_output=True,
            text=True,
            check=True,
        ).stdout.splitlines()
        return json.loads(lines[-1]), sum("data saved" in line for line in lines)

    assert run(1)[0] == pytest.approx(math.exp(-1), abs=1e-4)
    assert run(1) == (pytest.approx(math.exp(-1), abs=1e-4), 0)
    assert run(2)[0] == pytest.approx(math.exp(-2), abs=1e-4)
