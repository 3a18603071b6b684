"""Validators for the surrogates' options."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from venule.errors import InputError

Validator = Callable[[Any, Any, Any], None]


def _within(kind: type, words: str, low: float, high: float) -> Validator:
    def check(_: Any, field: Any, value: Any) -> None:
        if isinstance(value, bool) or not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
            raise InputError(f"{field.name} must be {words} from {low} to {high}, not {value!r}")

    return check


def whole_number(low: int, high: int) -> Validator:
    """Allow integers from ``low`` to ``high``."""
    return _within(Integral, "a whole number", low, high)


def fraction() -> Validator:
    """Allow numbers from 0 to 1."""
    return _within(Real, "a number", 0, 1)
