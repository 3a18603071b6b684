"""Decide, at the end of a lane's pass, whether the row is done or what its next pass is.

A pass is one beat, or one whole time course. A row is done when a pass at a tighter tolerance
than the last confirms it: a beat must start within ``accuracy`` of the periodic state that it
points to, and a time course must end within ``accuracy`` of the last one. So the error that is
controlled is that of the answer, not only that of a step.
"""

import math
from typing import NamedTuple

from venule.contracts.arrays import Floats, Ints
from venule.ode import workspace as ws
from venule.ode.jit import inner
from venule.ode.shooting import correction, is_stable

AGAIN = -1

_COARSE = 2e-3  # the tolerance of beats that are still far from periodic
_FINE = 0.1  # of the accuracy: the loosest tolerance whose pass may be the answer
_TIGHTEST = 1e-12
_TRUST = 0.5  # the farthest jump beyond a plain beat, relative to each state's size

# Columns of Lanes.counts.
ROW, PASSES, STEPS, NODES, PIECE, CANDIDATE, JUMPED = range(7)


class Lanes(NamedTuple):
    """What the driver remembers of each lane, and scratch space."""

    counts: Ints
    start: Floats  # the states that this pass started from
    last: Floats  # the image of the last beat, or the end of the last time course
    distance: Floats
    change: Floats
    matrices: Floats


@inner
def first_tolerance(layout: ws.Layout, accuracy: float) -> float:
    return max(_COARSE, accuracy) if layout.periodic else 3 * _FINE * accuracy


@inner
def after_course(layout: ws.Layout, work: Floats, lanes: Lanes, lane: int, accuracy: float) -> int:
    """Return a status, or AGAIN with the next pass set up."""
    distance = 0.0
    for i in range(layout.states + layout.signals):
        end = work[layout.state + i, lane]
        allowed = accuracy * work[layout.peak + i, lane] + ws.NEGLIGIBLE
        distance = max(distance, abs(end - lanes.last[lane, i]) / allowed)
        lanes.last[lane, i] = end
    if lanes.counts[lane, CANDIDATE] and distance <= 1:
        return ws.NONE
    lanes.counts[lane, CANDIDATE] = True
    work[ws.TOLERANCE, lane] /= 8
    return AGAIN if work[ws.TOLERANCE, lane] >= _TIGHTEST else ws.UNRESOLVED


@inner
def after_beat(layout: ws.Layout, work: Floats, lanes: Lanes, lane: int, accuracy: float) -> int:
    """Return a status, or AGAIN with the next pass set up."""
    n, counts, start, change = layout.states, lanes.counts[lane], lanes.start[lane], lanes.change
    image, monodromy, scratch = lanes.last[lane], lanes.matrices[0], lanes.matrices[1]
    size = lanes.matrices[2, 0]
    for i in range(n):
        image[i] = work[layout.image + i, lane]
        size[i] = max(work[layout.peak + i, lane], abs(image[i])) + ws.NEGLIGIBLE / accuracy
        change[i] = (image[i] - start[i]) / size[i]
    for i in range(n):
        for j in range(n):
            monodromy[i, j] = work[layout.monodromy + i * n + j, lane] * size[j] / size[i]
    correction(monodromy, change, scratch)
    stable = is_stable(monodromy, scratch)

    distance = jump = 0.0
    for i in range(n):
        distance = max(distance, abs(change[i]) if math.isfinite(change[i]) else math.inf)
        change[i] = start[i] + change[i] * size[i] - image[i]
        jump = max(jump, abs(change[i]) / size[i])
    if counts[CANDIDATE] and stable and distance <= accuracy:
        return ws.NONE

    # Newton's method would also find an orbit that no real sequence of beats settles on, and it
    # can cycle; plain beats are the fallback for both.
    jumps = (
        stable and distance < math.inf and (distance < lanes.distance[lane] or not counts[JUMPED])
    )
    for i in range(n):
        start[i] = image[i] + change[i] * min(1.0, _TRUST / jump) if jumps and jump else image[i]
    tolerance = work[ws.TOLERANCE, lane]
    target = max(0.01 * distance, _FINE * accuracy)
    # A small distance that is not shrinking is the steps' own error.
    tighter = tolerance / 3 if distance < 30 * tolerance or distance < 10 * accuracy else tolerance
    work[ws.TOLERANCE, lane] = max(min(target, tighter), _TIGHTEST)
    counts[CANDIDATE] = (
        work[ws.TOLERANCE, lane] <= min(_FINE * accuracy, tolerance / 3)
        or tolerance < 3 * _TIGHTEST
    )
    counts[JUMPED], lanes.distance[lane] = jumps, distance
    return AGAIN


@inner
def after_failure(
    layout: ws.Layout, work: Floats, lanes: Lanes, lane: int, accuracy: float, status: int
) -> int:
    """Return the status, or AGAIN if a jump or a coarse tolerance may be to blame."""
    counts = lanes.counts[lane]
    if counts[JUMPED]:
        for i in range(layout.states):
            lanes.start[lane, i] = lanes.last[lane, i]
    elif work[ws.TOLERANCE, lane] > _FINE * accuracy:
        work[ws.TOLERANCE, lane] = _FINE * accuracy
    else:
        return status
    counts[JUMPED] = counts[CANDIDATE] = False
    return AGAIN
