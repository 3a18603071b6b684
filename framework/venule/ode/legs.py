"""Take a lane through one pass: to equilibrium, over the span with its doses, and on again."""

import math

from venule.contracts.arrays import Floats
from venule.ode import doses as ds
from venule.ode import job as jb
from venule.ode import workspace as ws
from venule.ode.jit import call, inner
from venule.ode.job import Job, Memory

import os
_MOST_STEPS, _MOST_IN_A_BEAT = 2_000_000, 200_000  # the second is also the limit to equilibrium
_LONGEST = float(os.environ.get("LONGEST",1.5))  # times the fifth root of the tolerance, as a share of the span
_EXPECTED = float(os.environ.get("EXPECTED",0.1))  # of a state's peak in the last pass
_LEAST_EXPECTED = 1e-25


@inner
def start_pass(layout: ws.Layout, job: Job, memory: Memory, work: Floats, k: int) -> None:
    lane = memory.lanes[k]
    lane.passes += not lane.probe
    lane.nodes, work[ws.OUTSIDE, k] = 0, 0.0
    if layout.preequilibrates or not lane.passes > 1:
        _prepare(layout, work, k, layout.preequilibrates)
    first = not (layout.periodic and lane.passes > 1)
    for i in range(layout.states):
        start = work[layout.initial + i, k] if first else memory.vectors[k, jb.START, i]
        work[layout.state + i, k] = memory.vectors[k, jb.START, i] = start
        work[layout.beat_start + i, k] = start
    start_leg(layout, job, memory, work, k, jb.BEFORE if layout.preequilibrates else jb.COURSE)


@inner
def _prepare(layout: ws.Layout, work: Floats, k: int, preequilibrating: int) -> None:
    work[ws.PREEQUILIBRATING, k] = preequilibrating
    call(layout.prepare, work)
    call(layout.prepare_signals, work)


@inner
def start_leg(layout: ws.Layout, job: Job, memory: Memory, work: Floats, k: int, leg: int) -> None:
    """Start the clock at 0, from the states that are in the lane."""
    lane, n = memory.lanes[k], layout.states
    if leg == jb.COURSE and layout.preequilibrates:
        _prepare(layout, work, k, 0 * leg)
    lane.leg, lane.piece, lane.sample = leg, 0, 0
    lane.dose = job.first_doses[lane.row % (len(job.first_doses) - 1)]
    for j in range(memory.infusing.shape[1]):
        memory.infusing[k, j], work[layout.infusion + j, k] = 0, 0.0
    _set_drives(layout, job, work, k, lane.piece)

    share = max(_EXPECTED * lane.depth, _LEAST_EXPECTED)
    for i in range(n + layout.integrals):
        start, known = work[layout.state + i, k] if i < n else 0.0, memory.peaks[k, leg, i]
        expected = share * known
        if i < n and not layout.periodic and start != 0:
            expected = 0.0  # it may be about to grow in proportion to itself
        elif i < n and start == 0 and known == 0:
            expected = math.inf
        work[layout.state + i, k], work[layout.peak + i, k] = start, abs(start)
        work[layout.expected + i, k] = expected
        work[layout.noise + i, k] = ws.ROUND_OFF * memory.vectors[k, jb.EVER, i]
    for s in range(len(job.signals)):
        work[layout.signal_peak + s, k] = work[layout.signal_noise + s, k] = 0.0

    work[ws.TIME, k], work[ws.SPAN, k] = 0.0, job.spans[lane.row % len(job.spans)]
    work[ws.TOLERANCE, k], work[ws.DEPTH, k] = lane.tolerance, lane.depth
    work[ws.ENTERING, k] = ws.LATER if layout.periodic and lane.passes > 1 else ws.FIRST
    work[ws.STATUS, k] = ws.RUNNING
    call(layout.enter, work)
    span = job.span[lane.row] if lane.probe else work[ws.SPAN, k]
    job.span[lane.row], span = span, work[ws.SPAN, k]
    work[ws.WANTED, k] = lane.first_step * (span or 1.0)
    work[ws.LONGEST, k] = min(_LONGEST * lane.tolerance**0.2 * span, job.max_step)
    _allow_steps(job, memory, work, k, _MOST_IN_A_BEAT if layout.periodic else _MOST_STEPS)
    lane.keep_after = math.inf
    if leg == jb.BEFORE:
        seek_rest(layout, job, memory, work, k)
    elif lane.reads and not lane.probe:
        lane.keep_after = -1.0
    if leg == jb.COURSE and work[ws.STATUS, k] == ws.RUNNING:
        pass_stop(layout, job, memory, work, k)


@inner
def _allow_steps(job: Job, memory: Memory, work: Floats, k: int, steps: int) -> None:
    lane = memory.lanes[k]
    schedule = lane.row % (len(job.first_doses) - 1)
    stops = len(job.knots) + job.first_doses[schedule + 1] - job.first_doses[schedule]
    lane.steps = work[ws.STEPS_LEFT, k] = steps + 100.0 * stops


@inner
def seek_rest(layout: ws.Layout, job: Job, memory: Memory, work: Floats, k: int) -> None:
    """Let a lane run on, with no end in time."""
    for i in range(layout.states):
        work[layout.rate_peak + i, k] = 0.0
    work[ws.STOP, k], work[ws.LONGEST, k] = math.inf, math.inf
    memory.lanes[k].keep_after = math.inf
    _allow_steps(job, memory, work, k, _MOST_IN_A_BEAT + 0 * k)


@inner
def _set_drives(layout: ws.Layout, job: Job, work: Floats, k: int, piece: int) -> None:
    """Put a lane on the straight piece of the driving signals that starts at knot ``piece``."""
    knots, levels = job.knots, job.levels
    work[ws.KNOT, k] = knots[piece]
    for j in range(len(levels)):
        rise = levels[j, piece + 1] - levels[j, piece]
        work[layout.drive + 2 * j, k] = levels[j, piece]
        work[layout.drive + 2 * j + 1, k] = rise / (knots[piece + 1] - knots[piece])


@inner
def pass_stop(layout: ws.Layout, job: Job, memory: Memory, work: Floats, k: int) -> None:
    """Give the doses that are due, and set the next stop. The status is ARRIVED at the end."""
    lane, time, span = memory.lanes[k], work[ws.TIME, k], work[ws.SPAN, k]
    if job.knots[lane.piece + 1] <= time:
        lane.piece += 1
        _set_drives(layout, job, work, k, lane.piece)
    first, last = lane.dose, job.first_doses[lane.row % (len(job.first_doses) - 1) + 1]
    while lane.dose < last and job.doses[lane.dose, ds.TIME] <= time:
        dose = job.doses[lane.dose]
        state, infusion = int(dose[ds.STATE]), int(dose[ds.INFUSION])
        if infusion < 0:
            work[layout.state + state, k] += dose[ds.AMOUNT]
            size = abs(work[layout.state + state, k])
            work[layout.peak + state, k] = max(work[layout.peak + state, k], size)
        else:
            memory.infusing[k, infusion] += int(dose[ds.BEGINS])
            rate = work[layout.infusion + infusion, k] + dose[ds.BEGINS] * dose[ds.AMOUNT]
            work[layout.infusion + infusion, k] = rate if memory.infusing[k, infusion] else 0.0
        lane.dose += 1
    work[ws.STATUS, k] = ws.RUNNING
    if lane.dose > first:
        call(layout.enter, work)
    stop = job.knots[lane.piece + 1]
    if lane.dose < last:
        stop = min(stop, job.doses[lane.dose, ds.TIME])
    work[ws.STOP, k] = stop if lane.leg == jb.AFTER else min(stop, span)
    if work[ws.STATUS, k] == ws.RUNNING and lane.leg == jb.COURSE and time >= span:
        late = layout.periodic and lane.dose < last
        late = late and job.doses[last - 1, ds.TIME] > span * (1 + 1e-12)
        work[ws.STATUS, k] = ws.BAD_DOSE if late else ws.ARRIVED
