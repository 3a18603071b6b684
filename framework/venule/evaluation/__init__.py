"""The one seam through which studies run models: limits, seeds, workers and failures."""

from venule.evaluation.budget import MAX_BUDGET, check_budget, check_count
from venule.evaluation.failures import FIRST_SLICE, is_typo, join, require_survivors
from venule.evaluation.rehearsal import rehearse
from venule.evaluation.seeds import row_seeds, stream
from venule.evaluation.workers import evaluate

__all__ = [
    "FIRST_SLICE",
    "MAX_BUDGET",
    "check_budget",
    "check_count",
    "evaluate",
    "is_typo",
    "join",
    "rehearse",
    "require_survivors",
    "row_seeds",
    "stream",
]
