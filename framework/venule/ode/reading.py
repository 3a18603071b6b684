"""Read measures off one finished row: bracket an event by the nodes, then zoom in on it."""

import math
from typing import NamedTuple

import numpy as np

from venule.contracts.arrays import Floats
from venule.ode import measures as ms
from venule.ode import workspace as ws
from venule.ode.course import Course, interval_of, observe, phase_of
from venule.ode.jit import inner
from venule.ode.kernel import LANES

_MOST_ZOOMS = 10  # each narrows a bracket about LANES / 2 times
_SPACING = 3  # times the accuracy: samples this close place a time well within it
_TIED = 3
_CONTENDER = 0.02  # local peaks this near the best node, as a share of the range, are compared


class Found(NamedTuple):
    value: float
    phase: float
    sensitivity: float  # how far the phase moves for a unit error in the signal


@inner
def _scan(course: Course, low: float, high: float) -> float:
    """Observe evenly from ``low`` to ``high``, and return the spacing."""
    spacing = (high - low) / (LANES - 1)
    for lane in range(LANES):
        course.probe[ws.PHASE, lane] = low + lane * spacing
    observe(course, np.int64(LANES))
    return spacing


@inner
def _bracket(nodes: Floats, k: int, first: int, last: int, low: float, high: float) -> float:
    """The phase of node ``k``, with the nodes outside a stretch moved onto its edges."""
    return low if k <= first else high if k >= last else nodes[k, 0]


@inner
def _summit(
    course: Course, column: int, sign: float, left: float, right: float, enough: float
) -> Found:
    """Zoom in on the peak in a bracket, until its value is known within ``enough``.

    If that is negative, zoom until its time is known.
    """
    seen, step = course.probe[course.layout.node + column], (right - left) / 2
    for _ in range(_MOST_ZOOMS):
        spacing, j = _scan(course, left, right), 0
        for lane in range(1, LANES):
            j = lane if sign * seen[lane] > sign * seen[j] else j
        phase, top = left + j * spacing, sign * seen[j]
        rise = top - sign * seen[max(j - 1, 0)]
        fall = top - sign * seen[min(j + 1, LANES - 1)]
        inside = 0 < j < LANES - 1
        value_known = not inside or rise + fall <= enough
        if value_known if enough >= 0 else spacing <= _SPACING * course.accuracy:
            break
        left, right = max(left, phase - spacing), min(right, phase + spacing)
    if not inside:
        return Found(top, phase, 0.0)
    # An error e in the signal tilts it by about e / step, against the peak's curvature.
    shift = spacing * (rise - fall) / (2 * (rise + fall))
    return Found(top, phase + shift, spacing**2 / (step * (rise + fall)))


@inner
def _highest(course: Course, column: int, rule: Floats, low: float, high: float) -> Found:
    """The highest value of sign × signal between two phases."""
    nodes, sign = course.nodes, rule[ms.SIGN]
    first = interval_of(nodes[:, 0], low)
    last = interval_of(nodes[:, 0], high) + 1
    course.probe[ws.PHASE, 0], course.probe[ws.PHASE, 1] = low, high
    observe(course, np.int64(2))
    seen = course.probe[course.layout.node + column]
    at_low, at_high = sign * seen[0], sign * seen[1]
    top, bottom = max(at_low, at_high), min(at_low, at_high)
    for k in range(first + 1, last):
        top, bottom = max(top, sign * nodes[k, column]), min(bottom, sign * nodes[k, column])
    enough = course.accuracy * max(top, -bottom) if rule[ms.KIND] == ms.EXTREME else -1.0

    best = Found(-math.inf, low, 0.0)
    previous, here = -math.inf, at_low
    for k in range(first, last + 1):
        following = (
            -math.inf if k == last else at_high if k == last - 1 else sign * nodes[k + 1, column]
        )
        depth = (top - here) / (top - bottom) if top > bottom else 1.0 * (k > first)
        tied = enough < 0 and depth < _TIED * course.accuracy  # a twin peak may be hiding beside it
        if tied or (depth <= _CONTENDER and previous < here >= following):
            left = _bracket(nodes, k - 1, first, last, low, high)
            right = _bracket(nodes, k + 1, first, last, low, high)
            summit = _summit(course, column, sign, left, right, enough)
            if here > summit.value + course.accuracy * abs(here):  # a spike that the scan missed
                summit = Found(here, _bracket(nodes, k, first, last, low, high), 0.0)
            best = summit if summit.value > best.value else best
        previous, here = here, following
    return best


@inner
def _crossing(course: Course, column: int, rule: Floats, low: float, high: float) -> Found:
    """The first or last crossing between two phases; its phase is NaN if there is none."""
    nodes, seen = course.nodes, course.probe[course.layout.node + column]
    sign, level, backwards = rule[ms.SIGN], rule[ms.LEVEL], rule[ms.LAST] > 0
    first = interval_of(nodes[:, 0], low)
    last = interval_of(nodes[:, 0], high)
    found = Found(level, math.nan, 0.0)
    for count in range(last - first + 1):
        k = last - count if backwards else first + count
        whole = low <= nodes[k, 0] and nodes[k + 1, 0] <= high
        if whole and not _passes(nodes[k, column], nodes[k + 1, column], sign, level):
            continue
        left, right = max(low, nodes[k, 0]), min(high, nodes[k + 1, 0])
        for _ in range(_MOST_ZOOMS):
            spacing, j = _scan(course, left, right), -1
            for lane in range(LANES - 1):
                if (j < 0 or backwards) and _passes(seen[lane], seen[lane + 1], sign, level):
                    j = lane
            if j < 0:
                break
            left, right = left + j * spacing, left + (j + 1) * spacing
            over_slope = spacing / (seen[j + 1] - seen[j])
            found = Found(level, left + (level - seen[j]) * over_slope, abs(over_slope))
            if spacing <= _SPACING * course.accuracy:
                break
        if not math.isnan(found.phase):
            break
        if whole:  # the nodes saw it, so it lies within round-off of one of them
            nearer = abs(nodes[k, column] - level) < abs(nodes[k + 1, column] - level)
            return Found(level, nodes[k if nearer else k + 1, 0], 0.0)
    return found


@inner
def _passes(before: float, after: float, sign: float, level: float) -> bool:
    """Whether a signal comes to lie above the level (sign 1), or ceases to (sign −1)."""
    return (before <= level < after) if sign > 0 else (after <= level < before)


@inner
def _moment(course: Course, rule: Floats, column: int | np.int64, results: Floats) -> float:
    time = rule[column + 1] if rule[column] < 0 else results[int(rule[column])]
    return 1.0 if time == math.inf else phase_of(course, time)


@inner
def _search(course: Course, column: int, rule: Floats, low: float, high: float) -> Found:
    """Find an extreme or a crossing in a stretch, which may run through the end of the beat."""
    wraps, backwards = low > high, rule[ms.LAST] > 0
    best = Found(-math.inf, math.nan, 0.0)
    for part in range(1 + wraps):
        start, stop = (low, high) if not wraps else (low, 1.0) if part == backwards else (0.0, high)
        if rule[ms.KIND] != ms.CROSSING:
            found = _highest(course, column, rule, start, stop)
            best = found if found.value > best.value else best
        elif math.isnan(best.phase):
            best = _crossing(course, column, rule, start, stop)
    if math.isnan(best.phase) and rule[ms.OR_EDGE]:
        return Found(math.nan, low if backwards else high, 0.0)
    return best


@inner
def measure(course: Course, table: Floats, means: Floats, results: Floats) -> float:
    """Fill ``results`` with a number for each row of the table of measures.

    Return the most that a time among them moves, in phase, for a relative error of 1 in its signal.
    """
    layout, sensitivity = course.layout, 0.0
    for m in range(len(table)):
        rule = table[m]
        kind, signal = rule[ms.KIND], int(rule[ms.SIGNAL])
        column = 1 + 2 * layout.states + signal
        low = _moment(course, rule, np.int64(ms.AFTER), results)
        high = _moment(course, rule, np.int64(ms.BEFORE), results)
        if not (0 <= low <= 1 and high >= 0 and (low <= high or layout.periodic)):
            results[m] = math.nan
        elif kind == ms.MEAN:
            results[m] = means[signal]
        elif kind == ms.VALUE:
            course.probe[ws.PHASE, 0] = low
            observe(course, np.int64(1))
            results[m] = course.probe[layout.node + column, 0]
        else:
            found = _search(course, column, rule, low, min(high, 1.0))
            if kind == ms.EXTREME:
                results[m] = rule[ms.SIGN] * found.value
            else:
                results[m] = found.phase * course.span
                sensitivity = max(sensitivity, found.sensitivity * course.peaks[signal])
    return sensitivity
