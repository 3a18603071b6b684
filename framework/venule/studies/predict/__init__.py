"""Score estimators on patients that they have not seen, and keep the best."""

from venule.studies.predict.external import validate
from venule.studies.predict.result import Evaluation
from venule.studies.predict.study import evaluate

__all__ = ["Evaluation", "evaluate", "validate"]
