"""Try an estimator's options on one fold, repeating as little work as the estimator allows."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn.base import clone, is_classifier

from venule.contracts.estimator import QuickToTune, Trial
from venule.estimation import patients


def prepare_trial(
    estimator: Any, X: Any, y: Any, groups: Any, held_out: Any, names: Collection[str]
) -> Trial:
    """The estimator's own quick `Trial` of the options in ``names``, or else a plain one."""
    copy = clone(estimator)
    quick = copy.trial(X, y, groups, held_out, names) if isinstance(copy, QuickToTune) else None

    def plain(options: Mapping[str, Any]) -> Any:
        fitted = patients.fit(clone(estimator).set_params(**options), X, y, groups)
        has_shares = is_classifier(fitted) and hasattr(fitted, "predict_proba")
        return fitted.predict_proba(held_out) if has_shares else fitted.predict(held_out)

    return quick or plain
