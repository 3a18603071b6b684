"""The one seam through which studies run models: limits, workers and failures."""

from venule.evaluation.budget import MAX_BUDGET, check_budget, check_count
from venule.evaluation.failures import require_survivors
from venule.evaluation.rehearsal import rehearse
from venule.evaluation.workers import evaluate

__all__ = ["MAX_BUDGET", "check_budget", "check_count", "evaluate", "rehearse", "require_survivors"]
