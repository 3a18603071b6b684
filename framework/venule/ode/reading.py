"""Read signals and measures off one finished row.

States between the solver's nodes are cubic Hermite interpolants. Signals are not interpolated:
they are computed from those states, a lane for each time, so their kinks stay sharp.
"""

import math
from typing import NamedTuple

import numpy as np

from venule.contracts.arrays import Floats
from venule.ode import measures as ms
from venule.ode import workspace as ws
from venule.ode.jit import inner
from venule.ode.kernel import LANES, call

_ZOOMS = 2  # each narrows a bracket about LANES / 2 times
_CONTENDER = 0.02  # local peaks this near the best node, as a share of the range, are compared


class Course(NamedTuple):
    """A finished row: its nodes, and a workspace with its parameters in every lane."""

    layout: ws.Layout
    nodes: Floats
    probe: Floats
    knots: Floats
    levels: Floats
    span: float


@inner
def set_drives(
    work: Floats, lane: int, first: int, knots: Floats, levels: Floats, piece: int
) -> None:
    """Put a lane on the straight piece of the driving signals that starts at knot ``piece``."""
    work[ws.KNOT, lane], work[ws.NEXT_KNOT, lane] = knots[piece], knots[piece + 1]
    for k in range(len(levels)):
        rise = levels[k, piece + 1] - levels[k, piece]
        work[first + 2 * k, lane] = levels[k, piece]
        work[first + 2 * k + 1, lane] = rise / (knots[piece + 1] - knots[piece])


@inner
def _last_at_or_before(values: Floats, target: float) -> int:
    """The start of the interval of sorted ``values`` that holds ``target``."""
    low, high = 0, len(values) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if values[middle] <= target else (low, middle)
    return low


@inner
def observe(course: Course, lanes: int) -> None:
    """Compute the signals at the phases in the first ``lanes`` of the probe."""
    layout, nodes, probe = course.layout, course.nodes, course.probe
    n, k = layout.states, 0
    for lane in range(lanes):
        phase = probe[ws.PHASE, lane]
        if not nodes[k, 0] <= phase <= nodes[k + 1, 0]:
            k = _last_at_or_before(nodes[:, 0], phase)
        h = nodes[k + 1, 0] - nodes[k, 0]
        u = (phase - nodes[k, 0]) / h if h > 0 else 0.0
        for i in range(1, n + 1):
            rise = nodes[k + 1, i] - nodes[k, i]
            bend = (1 - u) * (h * nodes[k, n + i] - rise) + u * (rise - h * nodes[k + 1, n + i])
            probe[layout.state + i - 1, lane] = nodes[k, i] + u * (rise + (1 - u) * bend)
        if len(course.levels):
            piece = _last_at_or_before(course.knots, phase * course.span)
            set_drives(probe, lane, layout.drive, course.knots, course.levels, piece)
    call(layout.observe, probe)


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
def _highest(
    course: Course, column: int, sign: float, low: float, high: float
) -> tuple[float, float]:
    """The highest value of sign × signal between two phases, and its phase."""
    nodes, seen = course.nodes, course.probe[course.layout.node + column]
    first = _last_at_or_before(nodes[:, 0], low)
    last = _last_at_or_before(nodes[:, 0], high) + 1
    _scan(course, low, high)
    at_low, at_high = sign * seen[0], sign * seen[LANES - 1]
    top, bottom = max(at_low, at_high), min(at_low, at_high)
    for k in range(first + 1, last):
        top, bottom = max(top, sign * nodes[k, column]), min(bottom, sign * nodes[k, column])

    best, when = -math.inf, low
    previous, here = -math.inf, at_low
    for k in range(first, last + 1):
        following = (
            -math.inf if k == last else at_high if k == last - 1 else sign * nodes[k + 1, column]
        )
        if previous < here >= following and here >= top - _CONTENDER * (top - bottom):
            if here > best:
                best, when = here, _bracket(nodes, k, first, last, low, high)
            left = _bracket(nodes, k - 1, first, last, low, high)
            right = _bracket(nodes, k + 1, first, last, low, high)
            for zoom in range(_ZOOMS):
                spacing, j = _scan(course, left, right), 0
                for lane in range(1, LANES):
                    j = lane if sign * seen[lane] > sign * seen[j] else j
                phase = left + j * spacing
                if zoom == _ZOOMS - 1 and 0 < j < LANES - 1:
                    curvature = 2 * seen[j] - seen[j - 1] - seen[j + 1]
                    phase += spacing * (seen[j + 1] - seen[j - 1]) / (2 * curvature)
                if sign * seen[j] > best or (zoom and sign * seen[j] == best):
                    best, when = sign * seen[j], phase
                left, right = max(left, phase - spacing), min(right, phase + spacing)
        previous, here = here, following
    return best, when


@inner
def _crossing(course: Course, column: int, rule: Floats, low: float, high: float) -> float:
    """The phase of the first or last crossing between two phases, or NaN."""
    nodes, seen = course.nodes, course.probe[course.layout.node + column]
    sign, level, backwards = rule[ms.SIGN], rule[ms.LEVEL], rule[ms.LAST] > 0
    first = _last_at_or_before(nodes[:, 0], low)
    last = _last_at_or_before(nodes[:, 0], high)
    for count in range(last - first + 1):
        k = last - count if backwards else first + count
        if first < k < last and not _passes(nodes[k, column], nodes[k + 1, column], sign, level):
            continue
        left, right, found = max(low, nodes[k, 0]), min(high, nodes[k + 1, 0]), math.nan
        for _ in range(_ZOOMS):
            spacing, j = _scan(course, left, right), -1
            for lane in range(LANES - 1):
                if (j < 0 or backwards) and _passes(seen[lane], seen[lane + 1], sign, level):
                    j = lane
            if j < 0:
                break
            left, right = left + j * spacing, left + (j + 1) * spacing
            found = left + spacing * (level - seen[j]) / (seen[j + 1] - seen[j])
        if not math.isnan(found):
            return found
        if first < k < last:  # the nodes saw it, so it lies within round-off of one of them
            nearer = abs(nodes[k, column] - level) < abs(nodes[k + 1, column] - level)
            return float(nodes[k if nearer else k + 1, 0])
    return math.nan


@inner
def _passes(before: float, after: float, sign: float, level: float) -> bool:
    """Whether a signal comes to lie above the level (sign 1), or ceases to (sign −1)."""
    return (before <= level < after) if sign > 0 else (after <= level < before)


@inner
def phase_of(course: Course, time: float) -> float:
    """The phase at a time. A periodic state repeats before and after its beat."""
    phase = time / course.span
    return (
        phase - math.floor(phase)
        if course.layout.periodic and not 0 <= phase <= 1 + 1e-12
        else min(phase, 1.0)
    )


@inner
def _moment(course: Course, rule: Floats, column: int, found: Floats) -> float:
    time = rule[column + 1] if rule[column] < 0 else found[int(rule[column])]
    if math.isinf(time):
        return 1.0
    return phase_of(course, time) if not math.isnan(time) else math.nan


@inner
def measure(course: Course, table: Floats, means: Floats, found: Floats) -> None:
    """Fill ``found`` with a number for each row of the table of measures."""
    layout = course.layout
    for m in range(len(table)):
        rule = table[m]
        kind, signal = rule[ms.KIND], int(rule[ms.SIGNAL])
        column = 1 + 2 * layout.states + signal
        low = _moment(course, rule, np.int64(ms.AFTER), found)
        high = _moment(course, rule, np.int64(ms.BEFORE), found)
        wraps = low > high
        if math.isnan(low + high) or low < 0 or (wraps and not layout.periodic):
            found[m] = math.nan
        elif kind == ms.MEAN:
            found[m] = means[signal]
        elif kind == ms.VALUE:
            course.probe[ws.PHASE, 0] = low
            observe(course, np.int64(1))
            found[m] = course.probe[layout.node + column, 0]
        elif kind == ms.CROSSING:
            phase = math.nan
            for part in range(1 + wraps):
                early = wraps and part != rule[ms.LAST]  # the part that starts the beat
                if math.isnan(phase):
                    stop = 1.0 if wraps and not early else high
                    phase = _crossing(course, column, rule, 0.0 if early else low, stop)
            if math.isnan(phase) and rule[ms.OR_EDGE]:
                phase = low if rule[ms.LAST] else high
            found[m] = phase * course.span
        else:
            best = _highest(course, column, rule[ms.SIGN], low, 1.0 if wraps else high)
            if wraps:
                other = _highest(course, column, rule[ms.SIGN], 0.0, high)
                best = other if other[0] > best[0] else best
            found[m] = rule[ms.SIGN] * best[0] if kind == ms.EXTREME else best[1] * course.span
