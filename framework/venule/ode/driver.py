"""Keep every lane busy with a row until all rows are done.

Each lane has its own time, step and tolerance, and takes the next row as soon as it is free.
Nothing crosses between lanes, so a row's result does not depend on its batch.
"""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np

from venule.compiling import compiled
from venule.contracts.arrays import Floats, Ints
from venule.ode import passes
from venule.ode import workspace as ws
from venule.ode.course import Course, observe, phase_of, set_drives
from venule.ode.jit import inner
from venule.ode.kernel import LANES, call, lowest_bit
from venule.ode.passes import AGAIN, CANDIDATE, NODES, PASSES, PIECE, ROW, Lanes
from venule.ode.reading import measure

_IDLE = -1
_FIRST_STEP = 1e-3
_FIRST_CAPACITY = 512  # nodes per lane


class Job(NamedTuple):
    """A batch to solve, and the arrays to fill."""

    values: Floats  # (rows, parameters)
    knots: Floats  # the times where any driving signal bends, from 0 to infinity
    levels: Floats  # (drives, knots)
    table: Floats  # the measures
    times: Floats  # (1 or rows, points): where to sample signals; phases if by_phase
    by_phase: bool
    sampled: Ints  # which signals
    accuracy: float
    max_steps: int
    max_passes: int

    status: Ints
    span: Floats
    steps: Ints
    measures: Floats  # (rows, measures)
    signals: Floats  # (sampled, rows, times)


@inner
def _start_pass(layout: ws.Layout, job: Job, work: Floats, lanes: Lanes, lane: int) -> None:
    n = layout.states
    for i in range(n + layout.signals):
        work[layout.state + i, lane] = lanes.start[lane, i] if i < n else 0.0
        for j in range(n):
            work[layout.transition + i * n + j, lane] = i == j
    for slot in range(layout.peak, layout.transition):
        work[slot, lane] = 0.0
    work[ws.PHASE, lane], work[ws.ACCEPTED, lane] = 0.0, 1.0
    work[ws.WANTED, lane], work[ws.REACH, lane] = _FIRST_STEP, math.inf
    # A finer pass also looks more closely, so it can find what a coarser one stepped over.
    work[ws.LONGEST, lane], work[ws.STEPS, lane] = 0.7 * work[ws.TOLERANCE, lane] ** (1 / 3), 0
    counts = lanes.counts[lane]
    counts[NODES] = counts[PIECE] = 0
    counts[PASSES] += 1
    set_drives(work, lane, layout.drive, job.knots, job.levels, counts[PIECE])


@inner
def _load(layout: ws.Layout, job: Job, work: Floats, lanes: Lanes, lane: int, row: int) -> None:
    for k in range(job.values.shape[1]):
        work[layout.parameter + k, lane] = job.values[row, k]
    call(layout.prepare, work)
    for column in range(lanes.counts.shape[1]):
        lanes.counts[lane, column] = 0
    lanes.counts[lane, ROW] = row
    passes.before_first(layout, work, lanes, lane, job.accuracy)
    _start_pass(layout, job, work, lanes, lane)


@inner
def _keep_node(layout: ws.Layout, work: Floats, counts: Ints, nodes: Floats, lane: int) -> None:
    node, source = nodes[lane, counts[lane, NODES]], work[layout.node :]
    for column in range(len(node)):
        node[column] = source[column, lane]
    counts[lane, NODES] += 1


@inner
def _march(layout: ws.Layout, job: Job, work: Floats, counts: Ints, nodes: Floats) -> bool:
    """Step until some lane has an event. Return whether the room for nodes is used up."""
    busy = recording = most_nodes = 0
    most_steps = 0.0
    for lane in range(LANES):
        if counts[lane, ROW] != _IDLE:
            busy |= 1 << lane
            recording |= counts[lane, CANDIDATE] << lane
            most_nodes = max(most_nodes, counts[lane, NODES])
            most_steps = max(most_steps, work[ws.STEPS, lane])
    room = nodes.shape[1] - 1 - most_nodes
    for _ in range(min(room, job.max_steps - int(most_steps))):
        call(layout.step, work)
        accepted = events = 0
        for lane in range(LANES):
            accepted |= (work[ws.ACCEPTED, lane] > 0) << lane
            events |= (work[ws.EVENT, lane] > 0) << lane
        accepted &= recording
        while accepted:
            _keep_node(layout, work, counts, nodes, lowest_bit(accepted))
            accepted &= accepted - 1
        if events & busy:
            break
    for lane in range(LANES):
        if work[ws.STEPS, lane] >= job.max_steps:
            work[ws.EVENT, lane] = ws.UNRESOLVED
    return bool(room < _FIRST_CAPACITY // 8)


@inner
def _read(
    layout: ws.Layout, job: Job, work: Floats, probe: Floats, counts: Ints, nodes: Floats, lane: int
) -> int:
    """Write the outputs of a row whose last pass was confirmed, or return AGAIN."""
    call(layout.observe, work)
    _keep_node(layout, work, counts, nodes, lane)
    for slot in range(layout.parameter, layout.size):
        value, copies = work[slot, lane], probe[slot]
        for other in range(LANES):
            copies[other] = value
    n, row, span = layout.states, counts[lane, ROW], work[ws.SPAN, lane]
    means, peaks = work[layout.state + n :, lane], work[layout.peak + n :, lane]
    kept = nodes[lane, : counts[lane, NODES]]
    course = Course(layout, kept, probe, job.knots, job.levels, span, job.accuracy, peaks)
    sensitivity = measure(course, job.table, means, job.measures[row])
    if passes.after_reading(work, lane, job.accuracy, sensitivity) == AGAIN:
        for m in range(len(job.table)):
            job.measures[row, m] = math.nan
        return AGAIN
    job.span[row] = span
    signals = layout.node + 1 + 2 * layout.states
    times = job.times[row % len(job.times)]
    for first in range(0, len(times), LANES):
        used = min(LANES, len(times) - first)
        for k in range(used):
            time = times[first + k]
            probe[ws.PHASE, k] = time if job.by_phase else phase_of(course, time)
        observe(course, used)
        for s in range(len(job.sampled)):
            for k in range(used):
                job.signals[s, row, first + k] = probe[signals + job.sampled[s], k]
    return ws.NONE


@inner
def _respond(
    layout: ws.Layout, job: Job, work: Floats, probe: Floats, lanes: Lanes, nodes: Floats, lane: int
) -> int:
    """Act on a lane's event. Return its row's status, or AGAIN if the row goes on."""
    event, counts = int(work[ws.EVENT, lane]), lanes.counts[lane]
    if event == ws.ARRIVED and work[ws.PHASE, lane] < 1:
        counts[PIECE] += 1
        set_drives(work, lane, layout.drive, job.knots, job.levels, counts[PIECE])
        return AGAIN
    job.steps[counts[ROW]] += int(work[ws.STEPS, lane])
    if event != ws.ARRIVED:
        status = passes.after_failure(layout, work, lanes, lane, job.accuracy, event)
    elif layout.periodic:
        call(layout.close, work)
        status = passes.after_beat(layout, work, lanes, lane, job.accuracy)
    else:
        status = passes.after_course(layout, work, lanes, lane, job.accuracy)
    if status == ws.NONE:
        status = _read(layout, job, work, probe, lanes.counts, nodes, lane)
    if status == AGAIN:
        if layout.periodic and counts[PASSES] >= job.max_passes:
            return ws.NOT_PERIODIC
        _start_pass(layout, job, work, lanes, lane)
    return status


@numba.njit()
def _aligned(slots: int) -> Floats:
    """A workspace whose rows start on cache lines."""
    raw = np.zeros(slots * LANES + 8)
    skip = -np.int64(raw.ctypes.data) % 64 // 8
    return raw[skip : skip + slots * LANES].reshape((slots, LANES))


def _solver(sources: str) -> Callable[[ws.Layout, Job], None]:
    """numba's cache watches one file and a closure's variables, so the others' digest is one."""

    def solve(layout: ws.Layout, job: Job) -> None:
        """Fill the job's output arrays."""
        _ = sources
        n, width = layout.states, layout.states + layout.signals
        work, probe = _aligned(layout.size), _aligned(layout.size)
        nodes = np.empty((LANES, _FIRST_CAPACITY, 1 + n + width))
        lanes = Lanes(
            counts=np.empty((LANES, passes.JUMPED + 1), np.int64),
            start=np.empty((LANES, n)),
            last=np.zeros((LANES, width)),
            distance=np.empty(LANES),
            jump=np.empty((LANES, n)),
            trust=np.empty(LANES),
            change=np.empty(n),
            matrices=np.empty((3, n, n)),
        )
        counts, rows = lanes.counts, len(job.values)
        loaded = finished = 0
        for lane in range(LANES):
            counts[lane, ROW], counts[lane, NODES] = _IDLE, 0
        while finished < rows:
            for lane in range(LANES):
                if counts[lane, ROW] == _IDLE and loaded < rows:
                    _load(layout, job, work, lanes, lane, loaded)
                    loaded += 1
            if _march(layout, job, work, counts, nodes):
                grown = np.empty((LANES, 2 * nodes.shape[1], nodes.shape[2]))
                for lane in range(LANES):
                    for k in range(counts[lane, NODES]):
                        for column in range(nodes.shape[2]):
                            grown[lane, k, column] = nodes[lane, k, column]
                nodes = grown
            for lane in range(LANES):
                if counts[lane, ROW] == _IDLE or work[ws.EVENT, lane] == ws.NONE:
                    continue
                status = _respond(layout, job, work, probe, lanes, nodes, lane)
                if status != AGAIN:
                    job.status[counts[lane, ROW]] = status
                    counts[lane, ROW] = _IDLE
                    finished += 1

    return compiled(solve)


_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
solve = _solver(hashlib.sha256(_sources).hexdigest())
