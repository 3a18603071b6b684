"""The ODE solver on published models, beside libRoadRunner and Myokit, on one thread.

`solver_cases` says what varies, and `solver_peers` how the peers are set up. An error is the worst
over sets, samples and states, as a share of the state's peak. The first run takes several minutes
more, to compute the references and find the peers' tolerances.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import gmean

from . import published, solver_peers
from .markdown import processor
from .solver_cases import CELLML, SBML, load, peer_of, reference
from .timing import cost_of, fastest

ROOT = Path(__file__).parents[2]
ALONE = 16  # the sets that are solved one at a time


@pytest.fixture(scope="module")
def ratios():
    """The peer's time over ours for each model, under a heading. Sums them up at the end."""
    found = defaultdict(list)
    yield found
    print(f"\n\n{processor()}, one thread")
    for heading, values in found.items():
        print(
            f"{heading}: geometric mean {gmean(values):.2f}× of {len(values)} models, "
            f"from {min(values):.2f} to {max(values):.2f}"
        )


def compare(name, accuracy, ratios, alone=False):
    peer_name = "libRoadRunner" if name in SBML else "Myokit"
    pytest.importorskip("roadrunner" if name in SBML else "myokit")
    case = load(name)
    truth, peer = reference(case), peer_of(case)
    relative, absolute = solver_peers.tune(peer, truth, accuracy)
    repeats = 5 if name in SBML else 1

    batches = [slice(row, row + 1) for row in range(ALONE)] if alone else [slice(None)]
    sets = [case.parameters(rows) for rows in batches]
    asked = {"signals": case.signals, "times": case.times, "accuracy": accuracy}
    solutions, ours = fastest(lambda: [case.model.system.solve(s, **asked) for s in sets], repeats)
    found = np.concatenate([case.stacked(solution) for solution in solutions])
    rows = range(min(len(found), case.peer_sets))
    _, theirs = fastest(lambda: [peer.run(row, case.times) for row in rows], repeats)

    ours, theirs, error = ours / len(found), theirs / len(rows), truth.error(found)
    steps = np.mean([solution.steps for solution in solutions])
    failed = Counter(s for solution in solutions for s in solution.status if s != "ok")
    ratios[f"{peer_name}, {accuracy:.0e}{', one set alone' if alone else ''}"].append(theirs / ours)
    print(
        f"\n{name:25} {len(case.signals):3} states  {accuracy:.0e}  {ours * 1e6:9.1f} µs "
        f"{steps:6.0f} steps  error {error:.1e}  |  {peer_name} {theirs * 1e6:8.0f} µs, "
        f"{len(rows):3} sets, rtol {relative:.1e}, atol {absolute:.1e}  |  {theirs / ours:6.2f}× "
        f"{dict(failed) or ''}",
        end="",
    )
    assert not failed
    assert error <= accuracy


@pytest.mark.parametrize("name", SBML)
@pytest.mark.parametrize("accuracy", [1e-4, 1e-6])
def test_sbml(name, accuracy, ratios):
    compare(name, accuracy, ratios)


@pytest.mark.parametrize("name", SBML)
def test_one_set_alone(name, ratios):
    compare(name, 1e-4, ratios, alone=True)


@pytest.mark.parametrize("name", CELLML)
def test_cellml(name, ratios):
    compare(name, 1e-4, ratios)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, kind) for name in published.CIRCULATIONS for kind in ("course", "periodic")),
        ("chain-40", "periodic"),
        ("chain-500", "periodic"),
    ],
)
def test_compiling(name, kind, tmp_path):
    if name in published.CIRCULATIONS:
        published.unpacked("cellml")
    file = tmp_path / "figures.json"
    command = [sys.executable, "-m", "tests.benchmarks.compile_cost", name, kind, file]
    cost = cost_of(command, ROOT, NUMBA_CACHE_DIR=str(tmp_path / "numba"))
    found = json.loads(file.read_text())
    print(
        f"\n{name:21} {kind:8} {found['states']:3} states  read in {found['read']:4.1f} s, "
        f"first solve {found['first']:5.1f} s, the next {found['second']:6.3f} s, "
        f"peak {cost.megabytes:4.0f} MB, {found['status']}",
        end="",
    )
    assert found["status"] == "ok"
