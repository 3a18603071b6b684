"""Experiment files: read one, check all of it, then run its steps in order."""

from venule.experiment.loading import opened
from venule.experiment.plan import Experiment, Step
from venule.experiment.running import Finished, run

__all__ = ["Experiment", "Finished", "Step", "opened", "run"]
