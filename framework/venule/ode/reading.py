"""Read measures off one finished row, whose signals are a quartic over each step."""

import math
from typing import NamedTuple

from venule.contracts.arrays import Floats
from venule.ode import measures as ms
from venule.ode.jit import inner

_PARTS = 6  # of a step, in each of which a slope is taken to change sign once at most


class Curve(NamedTuple):
    """A signal. Piece k runs from ``starts[k]`` to the next, and the last is its final value."""

    starts: Floats
    quartics: Floats  # (pieces, 5), in powers of the share of the piece
    precision: float  # of a share
    tie: float


@inner
def last_before(values: Floats, target: float) -> int:
    """The place of the last of some sorted values that is not above ``target``."""
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if values[middle] <= target else (low, middle)
    return low


@inner
def within_beat(time: float, span: float) -> float:
    """A periodic state repeats before and after its beat."""
    return min(time, span) if 0 <= time <= span * (1 + 1e-12) else time % span


@inner
def _value(c: Floats, u: float) -> float:
    return float(c[0] + u * (c[1] + u * (c[2] + u * (c[3] + u * c[4]))))


@inner
def _slope(c: Floats, u: float) -> float:
    return float(c[1] + u * (2 * c[2] + u * (3 * c[3] + u * 4 * c[4])))


@inner
def _root(c: Floats, level: float, low: float, high: float, precision: float) -> float:
    """Where a quartic passes a level between two shares or, if the level is NaN, where it turns."""
    turns = math.isnan(level)
    at_low = _slope(c, low) if turns else _value(c, low) - level
    at_high = _slope(c, high) if turns else _value(c, high) - level
    while high - low > precision:
        middle = 0.5 * (low + high)
        found = _slope(c, middle) if turns else _value(c, middle) - level
        if (found > 0) == (at_low > 0):
            low, at_low = middle, found
        else:
            high, at_high = middle, found
    return low + (high - low) * at_low / (at_low - at_high)


@inner
def _next_turn(c: Floats, low: float, high: float, precision: float) -> float:
    """The end of the stretch from ``low`` over which a quartic is monotonic."""
    if abs(c[1]) >= 2 * abs(c[2]) + 3 * abs(c[3]) + 4 * abs(c[4]):
        return high
    left = low + precision
    rising = _slope(c, left) > 0
    while left < high:
        right = min(left + 1 / _PARTS, high)
        if (_slope(c, right) > 0) != rising:
            return _root(c, math.nan, left, right, precision)
        left = right
    return high


@inner
def _search(
    curve: Curve, rule: Floats, low: float, high: float, best: float, when: float
) -> tuple[float, float]:
    """Carry an extreme and its time, or a crossing's time, on through a stretch of time."""
    starts, sign, level = curve.starts, rule[ms.SIGN], rule[ms.LEVEL]
    crossing, previous, dipped = rule[ms.KIND] == ms.CROSSING, math.nan, True
    for k in range(last_before(starts, low), last_before(starts, high) + 1):
        c, length = curve.quartics[k], starts[min(k + 1, len(starts) - 1)] - starts[k]
        u = before = (low - starts[k]) / length if low > starts[k] and length > 0 else 0.0
        last = 1.0 if high >= starts[k] + length else (high - starts[k]) / length
        swing = abs(c[1]) + abs(c[2]) + abs(c[3]) + abs(c[4])
        remote = abs(c[0] - level) > swing if crossing else sign * c[0] + swing < best
        while True:  # through the piece's start, turning points and end
            value = _value(c, u)
            if not crossing:
                if sign * value > best + (curve.tie if dipped else 0.0):
                    best, when, dipped = sign * value, starts[k] + u * length, False
                dipped |= sign * value < best - curve.tie
            elif (previous <= level < value) if sign > 0 else (value <= level < previous):
                if rule[ms.LAST] or math.isnan(when):
                    share = _root(c, level, before, u, curve.precision) if u > before else u
                    when = starts[k] + share * length
            if u >= last:
                break
            previous, before = value, u
            u = last if remote else _next_turn(c, u, last, curve.precision)
        previous = value
    return best, when


@inner
def _moment(rule: Floats, column: int, results: Floats, span: float, periodic: int) -> float:
    time = rule[column + 1] if rule[column] < 0 else results[int(rule[column])]
    if time == math.inf:
        return span
    return within_beat(time, span) if periodic or time <= span * (1 + 1e-12) and time >= 0 else math.nan


@inner
def measure(curve: Curve, rule: Floats, results: Floats, periodic: int) -> float:
    """An extreme, a crossing or a value. ``results`` holds those of the earlier measures."""
    starts, span = curve.starts, curve.starts[-1]
    low = _moment(rule, ms.AFTER, results, span, periodic)
    high = _moment(rule, ms.BEFORE, results, span, periodic)
    if not (low <= high or (periodic and low > high)):
        return math.nan
    if rule[ms.KIND] == ms.VALUE:
        k = last_before(starts, low)
        share = (low - starts[k]) / (starts[k + 1] - starts[k]) if k + 1 < len(starts) else 0.0
        return _value(curve.quartics[k], share)
    best, when, wraps = -math.inf, math.nan, low > high
    for part in range(1 + wraps):  # a stretch may run through the end of the beat
        start, stop = (low, high) if not wraps else (0.0, high) if part else (low, span)
        best, when = _search(curve, rule, start, stop, best, when)
    if rule[ms.KIND] == ms.EXTREME:
        return float(rule[ms.SIGN] * best)
    if math.isnan(when) and rule[ms.OR_EDGE]:
        return low if rule[ms.LAST] else high
    return when
