"""Run a model on parameter sets."""

from venule.studies.simulate.result import Simulation
from venule.studies.simulate.study import simulate

__all__ = ["Simulation", "simulate"]
