"""One finished row, at any time.

States between the solver's nodes are cubic Hermite interpolants. Signals are not interpolated:
they are computed from those states, a lane for each time, so their kinks stay sharp.
"""

from typing import NamedTuple

import numpy as np

from venule.contracts.arrays import Floats
from venule.ode import workspace as ws
from venule.ode.jit import inner
from venule.ode.kernel import call


class Course(NamedTuple):
    """A finished row: its nodes, and a workspace with its parameters in every lane."""

    layout: ws.Layout
    nodes: Floats
    probe: Floats
    knots: Floats
    levels: Floats
    span: float
    accuracy: float
    peaks: Floats  # the largest magnitude in each signal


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
def interval_of(values: Floats, target: float) -> int:
    """The start of the interval of sorted ``values`` that holds ``target``."""
    low, high = 0, len(values) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if values[middle] <= target else (low, middle)
    return low


@inner
def observe(course: Course, lanes: int | np.int64) -> None:
    """Compute the signals at the phases in the first ``lanes`` of the probe."""
    layout, nodes, probe = course.layout, course.nodes, course.probe
    n, k = layout.states, -1
    start, end, h, over_h = 1.0, 0.0, 0.0, 0.0
    for lane in range(lanes):
        phase = probe[ws.PHASE, lane]
        if not start <= phase <= end:
            follows = k >= 0 and k + 2 < len(nodes) and end <= phase <= nodes[k + 2, 0]
            k = k + 1 if follows else interval_of(nodes[:, 0], phase)
            start, end = nodes[k, 0], nodes[k + 1, 0]
            h = end - start
            over_h = 1 / h if h > 0 else 0.0
        u, here, there = (phase - start) * over_h, nodes[np.uint64(k)], nodes[np.uint64(k + 1)]
        for i in range(n):
            state, rate = np.uint64(1 + i), np.uint64(1 + n + i)  # unsigned: no test for wrapping
            rise = there[state] - here[state]
            bend = (1 - u) * (h * here[rate] - rise) + u * (rise - h * there[rate])
            probe[np.uint64(layout.state + i), lane] = here[state] + u * (rise + (1 - u) * bend)
        if len(course.levels):
            piece = interval_of(course.knots, phase * course.span)
            set_drives(probe, lane, layout.drive, course.knots, course.levels, piece)
    call(layout.observe, probe)


@inner
def phase_of(course: Course, time: float) -> float:
    """The phase at a time. A periodic state repeats before and after its beat."""
    phase = time / course.span
    if 0 <= phase <= 1 + 1e-12:
        return min(phase, 1.0)
    return phase % 1 if course.layout.periodic else phase
