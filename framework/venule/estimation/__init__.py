"""What estimators share: prepared inputs, splits that keep patients whole, and tuning."""

from venule.estimation import columns, splits
from venule.estimation.learners import Classifier, Learner, Regressor
from venule.estimation.options import check_number
from venule.estimation.patients import fit
from venule.estimation.preparer import Preparer

__all__ = [
    "Classifier",
    "Learner",
    "Preparer",
    "Regressor",
    "check_number",
    "columns",
    "fit",
    "splits",
]
