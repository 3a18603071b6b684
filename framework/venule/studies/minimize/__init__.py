"""The direct entry to the optimizers."""

from venule.studies.minimize.study import Minimum, minimize

__all__ = ["Minimum", "minimize"]
