"""Check an estimator's options, which scikit-learn leaves until `fit`."""

from numbers import Real

import numpy as np

from venule.contracts.parameter import Limits
from venule.errors import InputError


def check_number(name: str, value: object, limits: Limits) -> None:
    """Refuse an option that is not a finite number within ``limits``."""
    if not (isinstance(value, Real) and limits.allow(np.array(float(value)))):
        raise InputError(f"{name} must be a number that is {limits}, not {value!r}")
