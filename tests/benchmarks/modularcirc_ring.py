"""The example plugin's circuit from ModularCirc's components. It runs in that package's Python.

Only `solve` is timed: building the model and the solver for each parameter set is left out. It
uses LSODA, and its own rule for the steady state, a change of under 1 % in a beat. Its chambers
integrate pressure apart from volume, and the two drift, so a rule of 1e-4 is never met.
"""

import json
import math
import sys
import time

from ModularCirc.Components import HC_constant_elastance, Rc_component, Valve_non_ideal
from ModularCirc.HelperRoutines import activation_function_2, relu_max
from ModularCirc.Models.OdeModel import OdeModel
from ModularCirc.Solver import Solver

POINTS = 200


def twitch(t, rise, end, delay):
    return activation_function_2(t, rise, end, dt=False)


def build(row, start):
    period = 60 / row["HR"]
    systole = 0.45 * math.sqrt(period)
    timing = {
        "v": {"rise": 2 / 3 * systole, "end": systole, "delay": 0.0},
        "a": {"rise": 0.1 * period, "end": 0.2 * period, "delay": 0.2 * period},
    }
    clock = {"ncycles": 60, "tcycle": period, "dt": period / (POINTS + 0.5), "export_min": 1}
    model, chain = OdeModel(clock), []
    for name, volume in start.items():
        resistance, shared = row[f"R_{name}"], {"time_object": model.time_object}
        if f"C_{name}" in row:
            part = Rc_component(name, **shared, r=resistance, c=row[f"C_{name}"], v_ref=0, v=volume)
            chain.append((part, name))
        else:
            limits = {"E_pas": row[f"Emin_{name}"], "E_act": row[f"Emax_{name}"]}
            part = HC_constant_elastance(
                name, **shared, **limits, v_ref=0, v=volume, af=twitch, **timing[name[1]]
            )
            valve = Valve_non_ideal(f"{name}_valve", **shared, r=resistance, max_func=relu_max)
            model.components[f"{name}_valve"] = valve
            chain += [(part, name), (valve, name)]
        model.components[name] = part
        model.set_v_sv(name)
    for part in model.components.values():
        part.setup()
    for (part, here), (following, onward) in zip(chain, chain[1:] + chain[:1], strict=True):
        model.connect_modules(part, following, plabel=f"p_{onward}", qlabel=f"q_{here}")
    for part in model.components.values():
        part.setup()
    return model


def solve(row, start):
    model = build(row, start)
    solver = Solver(model)
    solver.setup(suppress_output=True, method="LSODA", rtol=1e-5, atol=1e-5)
    begin = time.process_time()
    solver.solve()
    seconds = time.process_time() - begin
    assert solver.converged
    p_sa, p_pa, v_lv, q_sa = (
        model.state_variable_dict[name].u[-POINTS:] for name in ("p_sa", "p_pa", "v_lv", "q_sa")
    )
    return [p_sa.max(), p_pa.mean(), v_lv.max(), q_sa.mean()], seconds


if __name__ == "__main__":
    cases = json.loads(sys.argv[1])
    solve(*cases[0])  # compiles its helpers
    found, seconds = zip(*(solve(*case) for case in cases), strict=True)
    print(json.dumps({"found": found, "seconds": sum(seconds)}))
