"""Reading a million rows against pandas, each in a process of its own for its peak memory."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import venule as vn

ROWS = 1_000_000
MEASURE = """
import sys, time, pandas as pd
from venule import read_table
path = sys.argv[1]
start = time.process_time()
{call}
seconds = time.process_time() - start
(peak,) = (line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(seconds, int(peak) / 1000)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")


def measure(call, path):
    """The best CPU time of three runs, and that run's peak memory in MB."""
    command = [sys.executable, "-c", MEASURE.format(call=call), str(path)]
    return min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(3))


def signals(generator):
    return pd.DataFrame(generator.normal(size=(ROWS, 8))).add_prefix("channel ")


def visits(generator):
    weight = generator.normal(75, 12, ROWS).round(1)
    return pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "site": generator.choice(["Leeds", "Graz", "Wuhan"], ROWS),
            "age": generator.integers(18, 95, ROWS),
            "pressure": generator.normal(120, 15, ROWS).round(2),
            "creatinine": generator.lognormal(4.4, 0.3, ROWS).round(4),
            "weight": np.where(generator.random(ROWS) < 0.05, np.nan, weight),
        }
    )


@pytest.mark.parametrize(
    ("make", "dialect"), [(signals, {}), (visits, {}), (visits, {"sep": ";", "decimal": ","})]
)
def test_a_million_rows(tmp_path, make, dialect):
    table, path = make(np.random.default_rng(0)), tmp_path / "table.csv"
    table.to_csv(path, index=False, **dialect)
    ours = measure("read_table(path)", path)
    peer = measure(f"pd.read_csv(path, **{dialect})", path)
    print(
        f"\n{make.__name__} {dialect or ''} ({path.stat().st_size / 1e6:.0f} MB): "
        f"{ours[0]:.2f} s of CPU and {ours[1]:.0f} MB; pandas {peer[0]:.2f} s and "
        f"{peer[1]:.0f} MB; {ours[0] / peer[0]:.2f} times its time"
    )
    pd.testing.assert_frame_equal(vn.read_table(path), table, check_exact=True)
