"""Parabolic interpolation."""

from typing import TypeVar

import numpy as np

from venule.contracts.arrays import Floats

_Number = TypeVar("_Number", float, Floats)


def vertex(left: _Number, rise_left: _Number, right: _Number, rise_right: _Number) -> _Number:
    """Where a parabola through the origin and two other points is flat; not finite for a line."""
    shift: _Number = np.divide(
        rise_left * right * right - rise_right * left * left,
        2 * (rise_left * right - rise_right * left),
    )
    return shift
