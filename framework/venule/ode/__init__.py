"""One compiled ensemble solver for equations written once in plain Python."""

from venule.ode.measures import Crossing, Maximum, Mean, Measure, Minimum, Value
from venule.ode.model import OdeModel
from venule.ode.system import Solution, System

__all__ = [
    "Crossing",
    "Maximum",
    "Mean",
    "Measure",
    "Minimum",
    "OdeModel",
    "Solution",
    "System",
    "Value",
]
