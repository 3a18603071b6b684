"""Keep every lane busy with a row until all rows are done.

Each lane has its own time, step and tolerance, and takes the next row as soon as it is free.
Nothing crosses between lanes, so a row's result does not depend on its batch.
"""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from venule.compiling import compiled
from venule.contracts.arrays import Floats
from venule.ode import job as jb
from venule.ode import legs, passes, shooting
from venule.ode import workspace as ws
from venule.ode.jit import call, inner
from venule.ode.job import AGAIN, LANE, NO_ROW, Job, Memory
from venule.ode.outputs import read

import os
_FIRST_STEP = float(os.environ.get("FIRST",2e-3))  # of the span
_FIRST_CAPACITY = 64  # nodes per lane


@inner
def _load(layout: ws.Layout, job: Job, memory: Memory, work: Floats, k: int, row: int) -> None:
    for j in range(len(job.values)):
        work[layout.parameter + j, k] = job.values[j, row]
    for slot in job.per_row:
        work[slot, k] = 0.0
    for i in range(layout.states + layout.integrals):
        memory.peaks[k, 0, i] = memory.peaks[k, 1, i] = memory.vectors[k, jb.EVER, i] = 0.0
    lane = memory.lanes[k]
    lane.row, lane.passes, lane.reads, lane.read_at = row, 0, not layout.periodic, math.inf
    lane.tolerance, lane.depth = passes.LOOSEST * job.accuracy, passes.FIRST_DEPTH
    lane.first_step, lane.probe, lane.jumped, lane.rank = _FIRST_STEP, 0.0, False, 0
    lane.trust, lane.distance, lane.wait = shooting.TRUST, math.inf, 2
    if layout.periodic:
        lane.tolerance = max(lane.tolerance, shooting.COARSE)


@inner
def _keep(job: Job, lane: Any, work: Floats, nodes: Floats, k: int) -> None:
    """Keep a lane's last step as a node."""
    node, slots = nodes[k, lane.nodes], job.of_step
    node[0] = work[ws.START, k]
    for j in range(len(slots)):
        node[np.uint64(j + 1)] = work[np.uint64(slots[j]), k]
    lane.nodes += 1


@inner
def _march(layout: ws.Layout, job: Job, lanes: Any, work: Floats, nodes: Floats) -> bool:
    """Step until some lane needs attention. Return whether the room for nodes is used up."""
    watches = rests = attention = full = False
    for k in range(layout.lanes):
        if lanes[k].row != NO_ROW:
            watches |= lanes[k].reads > 0 and len(job.signals) > 0
            rests |= lanes[k].leg != jb.COURSE
            attention |= work[ws.STATUS, k] != ws.RUNNING
            full |= lanes[k].nodes + 3 > nodes.shape[1]
    keeps_all = layout.periodic or len(job.table) > 0
    while not (attention or full):
        call(layout.step, work)
        if watches:
            call(layout.watch, work)
        if rests:
            call(layout.rest, work)
        for k in range(layout.lanes):
            lane, time, status = lanes[k], work[ws.TIME, k], work[ws.STATUS, k]
            if time > lane.keep_after and work[ws.ACCEPTED, k]:
                _keep(job, lane, work, nodes, k)
                full |= lane.nodes + 3 > nodes.shape[1]
                if not keeps_all:
                    times = job.sorted_times[lane.row % len(job.times)]
                    while lane.sample < len(times) and times[lane.sample] < time:
                        lane.sample += 1
                    lane.keep_after = times[lane.sample] if lane.sample < len(times) else math.inf
            if rests and lane.leg != jb.COURSE and status == ws.RUNNING:
                if work[ws.RESTING, k] and work[ws.ACCEPTED, k] and work[ws.STOP, k] == math.inf:
                    work[ws.STATUS, k] = status = ws.AT_REST
            attention |= status != ws.RUNNING and status != ws.IDLE
    return full


@inner
def _end_leg(
    layout: ws.Layout, job: Job, memory: Memory, work: Floats, nodes: Floats, k: int
) -> int:
    """Go on from a stop or an equilibrium. Return AGAIN, or the status with which the pass ends."""
    lane, status = memory.lanes[k], int(work[ws.STATUS, k])
    if status == ws.ARRIVED:
        legs.pass_stop(layout, job, memory, work, k)
        status = int(work[ws.STATUS, k])
        if status == ws.RUNNING:
            return AGAIN
    job.steps[lane.row] += int(lane.steps - work[ws.STEPS_LEFT, k])
    if status != ws.ARRIVED and status != ws.AT_REST:
        exhausted = work[ws.STEPS_LEFT, k] <= 0 or work[ws.TIME, k] > 1 / ws.TINY
        if exhausted and lane.leg != jb.COURSE:
            return ws.NO_EQUILIBRIUM
        return status
    for i in range(0 if lane.probe else layout.states + layout.integrals):
        memory.peaks[k, min(lane.leg, jb.COURSE), i] = work[layout.peak + i, k]
        if lane.leg == jb.COURSE:
            memory.vectors[k, jb.MEANS, i] = work[layout.state + i, k] / work[ws.SPAN, k]
    if lane.leg == jb.BEFORE:
        legs.start_leg(layout, job, memory, work, k, lane.leg + 1)
        return AGAIN
    if lane.reads and not lane.probe:
        call(layout.watch, work)
        call(layout.hold, work)
        _keep(job, lane, work, nodes, k)
    if lane.leg == jb.COURSE:
        lane.pieces, times = lane.nodes, job.sorted_times[lane.row % len(job.times)]
        if job.rests or (len(times) > 0 and times[-1] == math.inf):
            lane.leg = jb.AFTER
            legs.seek_rest(layout, job, memory, work, k)
            legs.pass_stop(layout, job, memory, work, k)
            return AGAIN
    return ws.RUNNING


@inner
def _compare(
    layout: ws.Layout, job: Job, memory: Memory, work: Floats, probe: Floats, nodes: Floats, k: int
) -> int:
    """Read a finished pass, and set its difference from the last: NaN if they cannot be compared."""
    lane, vectors = memory.lanes[k], memory.vectors[k]
    if lane.probe:
        difference = lane.difference
    else:
        difference = read(layout, job, memory, work, probe, nodes, k) if lane.reads else 0.0
        # The peaks that a root's argument is set against are known only after a first pass.
        if math.isnan(difference) or (work[ws.OUTSIDE, k] > job.accuracy and lane.passes > 1):
            return ws.NOT_FINITE
    if layout.periodic:
        call(layout.close, work)
    total = 0.0
    for i in range(layout.states):
        end = work[(layout.image if layout.periodic else layout.state) + i, k]
        if not lane.probe:
            peak = max(work[layout.peak + i, k], abs(end))
            vectors[jb.SCALE, i] = peak + (work[layout.noise + i, k] + ws.TINY) / job.accuracy
        if not layout.periodic:
            change = abs(end - vectors[jb.END, i]) / vectors[jb.SCALE, i]
            difference = max(difference, change / job.accuracy)
        vectors[jb.END, i], total = end, total + 0 * end
    if not lane.probe:
        for i in range(layout.states + layout.integrals if layout.periodic else 0):
            vectors[jb.EVER, i] = max(vectors[jb.EVER, i], work[layout.peak + i, k])
        looser = 3 * lane.tolerance <= lane.read_at < math.inf or lane.tolerance == passes.TIGHTEST
        lane.difference = difference if lane.reads and looser and lane.read_at < math.inf else math.nan
        lane.read_at = lane.tolerance if lane.reads else math.inf
    return ws.RUNNING if total == 0 else ws.NOT_FINITE


@inner
def _respond(
    layout: ws.Layout, job: Job, memory: Memory, work: Floats, probe: Floats, nodes: Floats, k: int
) -> int:
    """Act on a lane that has stopped. Return its row's status, or AGAIN if the row goes on."""
    lane = memory.lanes[k]
    status = _end_leg(layout, job, memory, work, nodes, k)
    if status == AGAIN:
        return AGAIN
    if status == ws.RUNNING:
        status = _compare(layout, job, memory, work, probe, nodes, k)
    if status == ws.RUNNING and layout.periodic:
        status = shooting.after_beat(memory, k, job.accuracy)
    elif status == ws.RUNNING:
        status = passes.after_course(lane)
    elif work[ws.STEPS_LEFT, k] <= 0 and not (lane.probe or lane.jumped):
        return status  # a tighter tolerance would only need more steps
    elif layout.periodic:
        status = shooting.after_lost_beat(memory, k, status)
    else:
        status = passes.after_failure(lane, status)
    if status != AGAIN:
        return status
    if layout.periodic and lane.passes >= job.max_beats and not lane.probe:
        return ws.NOT_PERIODIC
    work[ws.STATUS, k] = ws.IDLE
    return AGAIN


@inner
def _serve(
    layout: ws.Layout,
    job: Job,
    memory: Memory,
    work: Floats,
    probe: Floats,
    nodes: Floats,
    loaded: int,
) -> int:
    """Solve rows until a lane needs room for more nodes. Return the rows loaded, or −1 if done."""
    while True:
        busy = False
        for k in range(layout.lanes):
            lane = memory.lanes[k]
            if lane.row != NO_ROW and work[ws.STATUS, k] != ws.RUNNING:
                status = _respond(layout, job, memory, work, probe, nodes, k)
                if status != AGAIN:
                    job.status[lane.row], lane.row, work[ws.STATUS, k] = status, NO_ROW, ws.IDLE
            if lane.row == NO_ROW and loaded < len(job.status):
                _load(layout, job, memory, work, k, loaded)
                loaded += 1
            if lane.row != NO_ROW and work[ws.STATUS, k] == ws.IDLE:
                legs.start_pass(layout, job, memory, work, k)
            busy |= lane.row != NO_ROW
        if not busy:
            return -1
        if _march(layout, job, memory.lanes, work, nodes):
            return loaded


@numba.njit()
def _workspace(layout: ws.Layout) -> Floats:
    """A workspace whose rows start on cache lines."""
    size = layout.slots * layout.lanes
    raw = np.zeros(size + 8)
    skip = -np.int64(raw.ctypes.data) % 64 // 8
    return raw[skip : skip + size].reshape((layout.slots, layout.lanes))


def _solver(sources: str) -> Callable[..., None]:
    """numba's cache watches one file and a closure's variables, so the others' digest is one."""

    def solve(layout: ws.Layout, job: Job) -> None:
        """Fill the job's output arrays."""
        _ = sources
        lanes, n, rows = layout.lanes, layout.states, layout.states + layout.integrals
        rank = min(n, shooting.MOST_DIRECTIONS) if layout.periodic else 0
        work, probe = _workspace(layout), _workspace(layout)
        memory = Memory(
            lanes=np.zeros(lanes, LANE),
            peaks=np.empty((lanes, 2, rows)),
            vectors=np.empty((lanes, jb.VECTORS, rows)),
            infusing=np.empty((lanes, layout.drive - layout.infusion), np.int64),
            basis=np.empty((lanes, 2, rank, n)),
            matrices=np.empty((4, rank, rank)),
            scratch=np.empty((3, rows)),
            results=np.empty(len(job.table)),
        )
        for k in range(lanes):
            memory.lanes[k].row, memory.lanes[k].keep_after = NO_ROW, math.inf
            work[ws.STATUS, k], work[ws.WANTED, k], work[ws.STOP, k] = ws.IDLE, 1.0, 1.0
            work[ws.LONGEST, k] = 1.0
        width = 1 + len(job.of_step) + 5 * len(job.measured)
        nodes = np.empty((lanes, _FIRST_CAPACITY, width))
        loaded = _serve(layout, job, memory, work, probe, nodes, np.int64(0))
        while loaded >= 0:
            grown = np.empty((lanes, 2 * nodes.shape[1], width))
            for k in range(lanes):
                for node in range(memory.lanes[k].nodes):
                    for column in range(width):
                        grown[k, node, column] = nodes[k, node, column]
            nodes = grown
            loaded = _serve(layout, job, memory, work, probe, nodes, loaded)

    return compiled(solve)


_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
solve = _solver(hashlib.sha256(_sources).hexdigest())
