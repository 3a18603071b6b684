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
_TRUST = 0.5  # the farthest jump beyond a plain beat, relative to each state's size

# Columns of Lanes.counts.
ROW, PASSES, NODES, PIECE, CANDIDATE, JUMPED = range(6)


class Lanes(NamedTuple):
    """What the driver remembers of each lane, and scratch space."""

    counts: Ints
    start: Floats  # the states that this pass started from
    last: Floats  # the image of the last beat, or the end of the last time course
    distance: Floats  # from the last start to the periodic state, relative
    jump: Floats  # what was added to the image to make this start, relative
    trust: Floats  # the longest jump allowed
    change: Floats
    matrices: Floats


@inner
def before_first(layout: ws.Layout, work: Floats, lanes: Lanes, lane: int, accuracy: float) -> None:
    """Set up the first pass of a new row."""
    for i in range(layout.states):
        lanes.start[lane, i], lanes.jump[lane, i] = work[layout.initial + i, lane], 0.0
    for slot in range(layout.scale, layout.peak):
        work[slot, lane] = 0.0
    lanes.distance[lane], lanes.trust[lane] = math.inf, _TRUST
    work[ws.TOLERANCE, lane] = max(_COARSE, accuracy) if layout.periodic else 3 * _FINE * accuracy


@inner
def _tightest(accuracy: float) -> float:
    return max(1e-5 * accuracy, 1e-12)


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
    return AGAIN if work[ws.TOLERANCE, lane] >= _tightest(accuracy) else ws.UNRESOLVED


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
    for i in range(n + layout.signals):
        work[layout.scale + i, lane] = work[layout.peak + i, lane]
    correction(monodromy, change, scratch)
    stable = is_stable(monodromy, scratch)

    distance = jump = 0.0
    for i in range(n):
        distance = max(distance, abs(change[i]) if math.isfinite(change[i]) else math.inf)
        change[i] = start[i] + change[i] * size[i] - image[i]
        jump = max(jump, abs(change[i]) / size[i])
    done = counts[CANDIDATE] and stable and distance <= accuracy

    # Newton's method would also find an orbit that no real sequence of beats settles on, so an
    # unstable beat is simply followed. It can also cycle across a kink, so each overshoot
    # shortens the jumps after it.
    last_distance, last_jump = lanes.distance[lane], lanes.jump[lane]
    agreement = 0.0
    for i in range(n):
        agreement += change[i] / size[i] * last_jump[i]
    trust = lanes.trust[lane]
    overshot = agreement < 0 and distance > 30 * work[ws.TOLERANCE, lane]
    lanes.trust[lane] = trust / 2 if overshot else min(1.2 * trust, _TRUST)
    jumps = stable and distance < math.inf and jump > 0
    for i in range(n):
        step = change[i] * min(1.0, lanes.trust[lane] / jump) if jumps else 0.0
        start[i], last_jump[i] = image[i] + step, step / size[i]
    counts[JUMPED], lanes.distance[lane] = jumps, distance
    if done:
        return ws.NONE

    tolerance, fine = work[ws.TOLERANCE, lane], _FINE * accuracy
    tighter = min(tolerance, max(0.01 * distance, fine))
    # A distance that is small, or that has stopped shrinking, may be the steps' own error.
    stalled = counts[PASSES] > 4 and distance > last_distance / 2 and tolerance > fine
    if stalled or distance < max(30 * tolerance, 10 * accuracy):
        tighter = min(tighter, tolerance / 3)
    counts[CANDIDATE] = tighter <= min(fine, tolerance / 3)
    # Finer steps settle a distance that is their own error, but not a beat that repels.
    tightest = _tightest(accuracy) if stable else min(tolerance, fine / 30)
    work[ws.TOLERANCE, lane] = max(tighter, tightest)
    return AGAIN


@inner
def after_reading(work: Floats, lane: int, accuracy: float, sensitivity: float) -> int:
    """Return AGAIN if the time of a flat peak or a shallow crossing needs a finer pass."""
    tolerance = work[ws.TOLERANCE, lane]
    if tolerance * sensitivity <= accuracy or tolerance <= 0.001 * accuracy:
        return ws.NONE
    work[ws.TOLERANCE, lane] = max(accuracy / sensitivity / 3, 0.001 * accuracy)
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
        lanes.trust[lane] /= 2
    elif work[ws.TOLERANCE, lane] > _FINE * accuracy:
        work[ws.TOLERANCE, lane] = _FINE * accuracy
    else:
        return status
    counts[JUMPED] = counts[CANDIDATE] = False
    return AGAIN
