"""Time the first solve of new equations: python -m tests.benchmarks.compile_cost NAME KIND FILE

NAME is a CellML circulation or chain-N, and KIND is course or periodic. The figures go to FILE.
A system of one state is solved first, so that compiling the solver itself is not counted.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

import venule as vn
from venule import ode

from . import published


def chain(states, periodic):
    """Compliances in a row, joined by nonlinear resistances and filled by a pulse."""
    names = [f"q{i}" for i in range(states)]

    def equations(t, x, p):
        flow, rates = np.where(t < 0.3, p.peak * np.sin(np.pi * t / 0.3), 0.0), {}
        for name, following in zip(names, [*names[1:], None], strict=True):
            drop = (x[name] - (x[following] if following else 0.0)) / p.C
            outflow = drop / (p.R * np.sqrt(1 + drop * drop))
            rates[name], flow = flow - outflow - p.leak * x[name], outflow
        return rates, {"q0": x.q0}

    period = (lambda x, p: 1.0) if periodic else None
    system = ode.System(equations, lambda p: dict.fromkeys(names, 0.1), period=period)
    return system, {"peak": 5.0, "C": 1.0, "R": 0.05, "leak": 1.0}, ["q0"]


def circulation(name, periodic):
    period = "parameters_global.T" if periodic else None
    model = vn.model("cellml", path=published.cellml_file(name), period=period)
    return model.system, published.defaults(model), list(published.cellml_reference(name))


def solve(system, parameters, signals):
    """The status, and the seconds that it took."""
    start, until = time.perf_counter(), None if system.period else 3.0
    status = system.solve(parameters, signals=signals, until=until).status[0]
    return status, time.perf_counter() - start


def measure(name, periodic):
    solve(*chain(1, periodic))
    start = time.perf_counter()
    is_chain = name.startswith("chain-")
    problem = chain(int(name[6:]), periodic) if is_chain else circulation(name, periodic)
    reading = time.perf_counter() - start
    (status, first), (_, second) = solve(*problem), solve(*problem)
    states = len(problem[0].initial(problem[1]))
    return {"states": states, "status": status, "read": reading, "first": first, "second": second}


if __name__ == "__main__":
    Path(sys.argv[3]).write_text(json.dumps(measure(sys.argv[1], sys.argv[2] == "periodic")))
