"""Numbers read off a solved beat or time course.

Times are located on the solution itself, not on a grid. ``after``, ``before`` and ``at`` are a
time, or the name of an earlier measure that is one. In a periodic system, a stretch whose
``after`` is later than its ``before`` runs through the end of the beat.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import final

import attrs
import numpy as np

from venule.contracts.arrays import Floats
from venule.errors import InputError, unknown

Moment = str | float | None

# Columns of the table that compiled code reads, and its kinds of measure.
KIND, SIGNAL, SIGN, LEVEL, LAST, OR_EDGE, AFTER, AFTER_TIME, BEFORE, BEFORE_TIME = range(10)
ROW = 10  # the state or integral that holds the signal's peak
MEAN, EXTREME, TIME_OF_EXTREME, CROSSING, VALUE = range(5)


@final
@attrs.frozen
class Mean:
    """The time average of a signal."""

    signal: str


@attrs.frozen
class _Extreme:
    signal: str
    time: bool = False
    after: Moment = None
    before: Moment = None


@final
@attrs.frozen
class Maximum(_Extreme):
    """The highest value of a signal or, if ``time``, when it is first reached."""


@final
@attrs.frozen
class Minimum(_Extreme):
    """The lowest value of a signal or, if ``time``, when it is first reached."""


def _is_a_level(_: object, __: object, level: object) -> None:
    if not isinstance(level, Real):
        raise InputError(
            f"a crossing's level must be a number, not {level!r:.60}; "
            "for one that varies, cross 0 with a signal from which it is subtracted"
        )


@final
@attrs.frozen
class Crossing:
    """When a signal first (or ``last``) rises or falls through ``level``.

    If it never does, the result is NaN or, with ``or_edge``, the time where the search ended.
    """

    signal: str
    level: float = attrs.field(default=0.0, validator=_is_a_level)
    rising: bool = True
    last: bool = False
    after: Moment = None
    before: Moment = None
    or_edge: bool = False


@final
@attrs.frozen
class Value:
    """A signal at one time. In a time course, ``at=math.inf`` is the equilibrium that follows."""

    signal: str
    at: str | float


Measure = Mean | Maximum | Minimum | Crossing | Value


def tabulate(
    measures: Mapping[str, Measure], traced: Sequence[str], rows: Mapping[str, int]
) -> Floats:
    """A row of numbers for each measure, with its signal's place among the ``traced`` ones."""
    table = np.zeros((len(measures), ROW + 1))
    earlier: list[str] = []
    for row, (name, measure) in zip(table, measures.items(), strict=True):
        row[ROW] = rows[measure.signal]
        row[SIGNAL] = -1 if isinstance(measure, Mean) else traced.index(measure.signal)
        after: Moment = None
        before: Moment = None
        match measure:
            case Mean():
                row[KIND] = MEAN
            case Value():
                row[KIND], after = VALUE, measure.at
            case Crossing(after=after, before=before):
                row[KIND], row[SIGN] = CROSSING, 1 if measure.rising else -1
                row[[LEVEL, LAST, OR_EDGE]] = measure.level, measure.last, measure.or_edge
            case _Extreme(after=after, before=before):
                row[KIND] = TIME_OF_EXTREME if measure.time else EXTREME
                row[SIGN] = 1 if isinstance(measure, Maximum) else -1
        for column, moment, edge in ((AFTER, after, 0.0), (BEFORE, before, np.inf)):
            if not isinstance(moment, str):
                row[column : column + 2] = -1, edge if moment is None else moment
            elif moment in earlier:
                row[column] = earlier.index(moment)
            else:
                raise InputError(f'measure "{name}": {unknown("earlier measure", moment, earlier)}')
        earlier.append(name)
    return table
