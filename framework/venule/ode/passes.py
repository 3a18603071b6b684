"""Control the error of the answer, not only that of a step.

A pass is one whole time course, or one beat. A row is done when a pass agrees with one at a much
looser tolerance, at every sample and measure and in the final states. The looser pass is then
about as good as was asked for, and the answer is the tighter one.
"""

import math

from venule.ode import workspace as ws
from venule.ode.jit import inner
from venule.ode.job import AGAIN, Lane

import os
LOOSEST = float(os.environ.get("LOOSEST",3.0))  # times the accuracy: the tolerance of the first pass that gives outputs
RATIO = float(os.environ.get("RATIO",10.0))  # between the tolerances of two passes that are compared
TIGHTEST = 1e-13
FIRST_DEPTH = float(os.environ.get("DEPTH",1.0))
_GROSS = 300.0  # a difference this large means that something was lost, not just blurred


@inner
def tighten(lane: Lane, factor: float) -> None:
    """Lower the tolerance, and hold the error of small states relative further down."""
    lane.tolerance = max(lane.tolerance / factor, TIGHTEST)


@inner
def after_course(lane: Lane) -> int:
    """Return a status, or AGAIN with the next pass's tolerance set."""
    if lane.difference <= 1:
        return ws.RUNNING
    if lane.tolerance < 3 * TIGHTEST:
        return ws.UNRESOLVED
    if math.isnan(lane.difference):  # there was nothing to compare with
        tighten(lane, RATIO)
        return AGAIN
    gross = lane.difference > _GROSS or lane.passes > 3
    lane.depth = ws.TINY if gross else lane.depth / RATIO
    # This pass is about RATIO times better than that difference. Aim for one that is good enough.
    tighten(lane, max(RATIO, min(lane.difference / RATIO * 3, _GROSS)))
    return AGAIN


@inner
def after_failure(lane: Lane, status: int) -> int:
    """Return the status, or AGAIN if a loose tolerance may be to blame."""
    if lane.depth <= ws.TINY:
        return status
    lane.depth, lane.read_at = ws.TINY, math.inf
    tighten(lane, RATIO)
    return AGAIN
