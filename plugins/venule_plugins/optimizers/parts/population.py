"""The size of a swarm or population."""

import math
from collections.abc import Callable
from typing import Any

from attrs import validators

from venule import Objective

SIZE: Callable[[Any, Any, Any], Any] = validators.optional(
    [validators.ge(5), validators.le(100_000)]
)
"""Validates an option that gives a size, or None for `fitting_size`."""


def fitting_size(objective: Objective, most: int) -> int:
    """A size that leaves the budget enough generations to converge."""
    return max(5, min(most, round(0.6 * math.sqrt(objective.remaining))))
