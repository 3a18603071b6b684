"""Tell an estimator, however it is wrapped, which rows belong to one patient."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from venule.estimation import splits

_DEFAULT_FOLDS = 5


def fit(estimator: Any, X: Any, y: Any, groups: Any = None) -> Any:
    """Fit ``estimator`` in place, so that no patient crosses a split inside it, and return it.

    ``groups`` goes to each part whose ``fit`` takes it, also inside scikit-learn's pipelines and
    target transforms. A part that would make its own folds, such as ``LassoCV`` or
    ``GridSearchCV``, is given folds by patient for this fit.
    """
    arguments, replaced = {}, []
    for prefix, part in _parts(estimator, "") if groups is not None else ():
        cv = getattr(part, "cv", NotImplemented)
        if has_fit_parameter(part, "groups") or _splits_by_groups(cv):
            arguments[f"{prefix}groups"] = groups
        elif (cv is None or isinstance(cv, int) or hasattr(cv, "split")) and _repeats(groups):
            count = cv if isinstance(cv, int) else getattr(cv, "n_splits", _DEFAULT_FOLDS)
            classes = y if is_classifier(part) else None
            by_patient = splits.folds(len(groups), count, np.random.default_rng(0), groups, classes)
            replaced.append((part, cv, by_patient))
    try:
        for part, _, by_patient in replaced:
            part.cv = by_patient
        # Routing would refuse these arguments, as no part has been told to request them.
        with config_context(enable_metadata_routing=False):
            estimator.fit(X, y, **arguments)
    finally:
        for part, cv, _ in replaced:
            part.cv = cv
    return estimator


def _parts(estimator: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """The estimators that see all the rows, each with the prefix of its fit arguments."""
    # These are slow to import, and a saved estimator predicts without them.
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from _parts(step, f"{prefix}{name}__")
    elif isinstance(estimator, TransformedTargetRegressor):
        yield from _parts(estimator.regressor, prefix)
    elif hasattr(estimator, "fit"):
        yield prefix, estimator


def _splits_by_groups(cv: Any) -> bool:
    routing = getattr(cv, "get_metadata_routing", None)
    return routing is not None and bool(routing().consumes("split", ["groups"]))


def _repeats(groups: Any) -> bool:
    return bool(splits.patient_numbers(len(groups), groups).max() + 1 < len(groups))
