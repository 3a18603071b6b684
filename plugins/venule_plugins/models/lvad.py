"""A failing ventricle with a rotary pump to the aorta, and a baroreflex. Units: mmHg, mL, s.

The circuit behind Liu, Meng and Ren's paper on predicting pump speed with PCA-IPSO-SVM. The paper
gives four speeds and says that arterial pressure sets heart rate; the rest is a reconstruction.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, final

import attrs

from venule import Batch, Limits, Parameter, ode
from venule.contracts.arrays import Bools, Floats
from venule_plugins.models import circuit
from venule_plugins.models.circuit import LITRES_A_MINUTE, around


class Activity(NamedTuple):
    """A state's pump speed, how it changes a resting patient, and the flow that it demands."""

    speed: float  # r/min
    added_rate: float  # 1/min
    resistance_factor: float
    elastance_factor: float
    added_volume: float  # mL
    added_set_point: float  # mmHg
    demand: float  # L/min: the default patient's output at that speed


ACTIVITIES = {
    "rest": Activity(3500, 0, 1, 1, 0, 0, 3.66),
    "sitting": Activity(4000, 8, 1.05 / 1.1, 1.03, 0, 4, 4.21),
    "walking": Activity(5000, 25, 0.8 / 1.1, 1.12, 15, 10, 6.39),
    "light-exercise": Activity(5500, 40, 0.68 / 1.1, 1.2, 30, 14, 7.63),
}

_SUCTION_BELOW, _SUCTION_SLOPE = 1.0, 3.5  # mmHg, and s/mL
_REFLEX_RANGE, _REFLEX_LAG = 18.0, 3.0  # mmHg, and s


def centrifugal_head(speed: Any, flow: Any) -> Any:
    """A fit to the HeartMate 3 chart that obeys the affinity laws. Backflow is extrapolated."""
    n, q = speed / 1000, LITRES_A_MINUTE * flow
    return 3.595 * n**2 - 0.492 * n * q - 1.202 * q**3 / n


def axial_head(speed: Any, flow: Any) -> Any:
    """The pump of Simaan and others, which runs at 9,000 to 15,000 r/min."""
    return 9.9025e-7 * speed**2 - 0.1707 * flow


def equations(
    head: Callable[[Any, Any], Any] | None, t: Any, x: Any, p: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """With no ``head`` the pump is clamped, since a stopped one would leak backwards."""
    p_lv = circuit.ventricular_pressure(t, x, p, x.period, p.Emax * p.elastance_factor)
    q_pump, acceleration = 0, 0
    if head:
        q_pump = x.q_pump
        resistance = p.Ri + p.Ro + _SUCTION_SLOPE * max(_SUCTION_BELOW - p_lv, 0)
        push = p_lv - x.p_aortic + head(p.speed * p.speed_scale, q_pump) - resistance * q_pump
        acceleration = push / (p.Li + p.Lo + p.Lp)
    rates, signals = circuit.circulate(x, p, p_lv, p.Rs * p.resistance_factor, q_pump)
    return rates | {"q_pump": acceleration, "period": 0}, signals | {"q_pump": q_pump}


def _set_period(p: Any) -> Any:
    return 60 / (p.HR + p.added_rate)


def _initial(p: Any) -> dict[str, Any]:
    return circuit.at_rest(p, p.Vtot + p.added_volume) | {"q_pump": 0, "period": _set_period(p)}


def _baroreflex(x: Any, means: Any, p: Any) -> dict[str, Any]:
    excess = means.p_arterial - p.Pset - p.added_set_point
    target = _set_period(p) + p.G * _REFLEX_RANGE * math.atan(excess / _REFLEX_RANGE)
    return {"period": x.period - math.expm1(-x.period / _REFLEX_LAG) * (target - x.period)}


_SYSTEMS = {
    pump: ode.System(
        functools.partial(equations, head),
        _initial,
        period=lambda x, _: x.period,
        after_beat=_baroreflex,
        guards={"no_circulation": lambda _, p: p.Vtot + p.added_volume <= p.V0},
        measures=circuit.MEASURES | {"q_mean": ode.Mean("q_pump"), "q_min": ode.Minimum("q_pump")},
    )
    for pump, head in {"centrifugal": centrifugal_head, "axial": axial_head, "none": None}.items()
}


@final
@attrs.frozen
class Lvad(circuit.Circuit):
    """One beat of the periodic steady state, with the reflex settled.

    The parameters describe the patient at rest, and ``activity`` changes them, so one patient can
    be run in all four states. It also sets the default speed. At the paper's speeds a real
    centrifugal pump lets blood back in diastole, so by default it turns 1.3 times as fast as
    commanded (``speed_scale``). ``G`` of 0 switches the reflex off.
    """

    activity: Literal["rest", "sitting", "walking", "light-exercise"] = "rest"
    pump: Literal["centrifugal", "axial", "none"] = "centrifugal"

    features = circuit.Circuit.features | {
        "heart_rate": "1/min",
        "pump_flow_mean": "L/min",
        "pump_flow_min": "L/min",
    }
    signals = circuit.Circuit.signals | {"q_pump": "mL/s"}
    rules = {"suction": "ventricular pressure stays above 1 mmHg, so the pump does not suck"}

    @property
    def system(self) -> ode.System:
        return _SYSTEMS[self.pump]

    @property
    def demand(self) -> float:
        """The cardiac output that this activity calls for, in L/min."""
        return ACTIVITIES[self.activity].demand

    @functools.cached_property
    def _parameters(self) -> tuple[Parameter, ...]:
        positive, axial = Limits.POSITIVE, self.pump == "axial"
        speeds = (9000, 15000) if axial else (3000, 6500)
        speed = 12000 if axial else ACTIVITIES[self.activity].speed
        return (
            Parameter("speed", speeds, "r/min", speed, positive, "commanded pump speed"),
            Parameter("HR", (60, 80), "1/min", 70, positive, "heart rate at the set point"),
            around("Emax", 0.5, circuit.ELASTANCE, "peak elastance"),
            Parameter("Vtot", (380, 420), "mL", 400, positive, "stressed blood volume"),
            around("Rs", 1.1, circuit.RESISTANCE, "systemic resistance"),
            *circuit.PARAMETERS,
            Parameter("Pset", (70, 90), "mmHg", 80, positive, "the reflex's set point"),
            Parameter("G", (0, 0.006), "s/mmHg", 0.003, Limits.NON_NEGATIVE, "the reflex's gain"),
            around("speed_scale", 1 if axial else 1.3, "", "actual over commanded speed"),
            around("Ri", 0.0677, circuit.RESISTANCE, "inlet cannula resistance"),
            around("Ro", 0.0677, circuit.RESISTANCE, "outlet cannula resistance"),
            around("Li", 0.0127, circuit.INERTANCE, "inlet cannula inertance"),
            around("Lo", 0.0127, circuit.INERTANCE, "outlet cannula inertance"),
            around("Lp", 0.02177, circuit.INERTANCE, "pump inertance"),
        )

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self._parameters

    def inputs(self, batch: Batch) -> Mapping[str, Floats | float]:
        return {**ACTIVITIES[self.activity]._asdict(), **self.columns(batch)}

    def derive(self, solution: ode.Solution) -> Mapping[str, Floats]:
        return {
            **super().derive(solution),
            "heart_rate": 60 / solution.span,
            "pump_flow_mean": LITRES_A_MINUTE * solution.measures["q_mean"],
            "pump_flow_min": LITRES_A_MINUTE * solution.measures["q_min"],
        }

    def screen(self, solution: ode.Solution) -> Mapping[str, Bools]:
        return {"suction": solution.measures["p_lv_min"] < _SUCTION_BELOW}
