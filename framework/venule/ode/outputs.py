"""Write a finished pass's samples and measures, and compare them with the last pass's.

The steps that were kept, called nodes, go through the kernels a lane each. Signals are not
interpolated: they are computed from the states' dense output.
"""

import math

from numpy import uint64  # an unsigned index needs no test for wrapping round

from venule.contracts.arrays import Floats
from venule.ode import job as jb
from venule.ode import measures as ms
from venule.ode import workspace as ws
from venule.ode.jit import call, inner
from venule.ode.job import Job, Memory
from venule.ode.reading import Curve, last_before, measure, within_beat

_TIED = 0.01  # of the accuracy: a later peak must be this much higher to count as the highest
_FLAT = 1e-3  # of the accuracy: a top that is level to within this has no one time


@inner
def read(
    layout: ws.Layout, job: Job, memory: Memory, work: Floats, probe: Floats, nodes: Floats, k: int
) -> float:
    """Return the largest change from the outputs that were there, over what is allowed.

    It is NaN if an output is not finite.
    """
    for slot in job.of_row:
        for lane in range(layout.lanes):
            probe[slot, lane] = work[slot, k]
    kept = nodes[k, : memory.lanes[k].nodes]
    samples = _sample(layout, job, work, probe, kept, memory.lanes[k].row, k)
    if not len(job.table) or math.isnan(samples):
        return samples
    if not _fit(layout, job, probe, kept, memory.lanes[k].pieces):
        return math.nan
    return max(samples, _measure(layout, job, memory, work, kept, k))


@inner
def _sample(
    layout: ws.Layout, job: Job, work: Floats, probe: Floats, nodes: Floats, row: int, k: int
) -> float:
    times, span, slots, starts = job.times[row % len(job.times)], job.span[row], job.of_step, nodes[:, 0]
    changes, node = work[layout.signal : layout.signal + len(job.signals), k], 0
    peaks, total = work[layout.signal_peak :, k], 0.0
    for s in range(len(changes)):
        changes[s] = 0.0
    for first in range(0, len(times), layout.lanes):
        used = min(layout.lanes, len(times) - first)
        for lane in range(used):
            time = times[first + lane]
            if layout.periodic:
                time = time * span if job.by_phase else within_beat(time, span)
            node += node + 1 < len(starts) and starts[node + 1] <= time
            if time < starts[node] or (node + 1 < len(starts) and starts[node + 1] <= time):
                node = last_before(starts, time)
            source = nodes[node]
            probe[ws.START, lane] = source[0]
            probe[ws.TIME, lane] = time if time < math.inf else source[0]
            for j in range(len(slots)):
                probe[uint64(slots[j]), lane] = source[uint64(j + 1)]
        call(layout.sample, probe)
        for s in range(len(changes)):
            found, stored = probe[layout.signal + s], job.signals[s, row, first:]
            change, peak = changes[s], peaks[s]
            for lane in range(used):
                value = found[lane]
                change, peak = max(change, abs(value - stored[lane])), max(peak, abs(value))
                stored[lane], total = value, total + 0 * value
            changes[s], peaks[s] = change, peak
    worst = 0.0
    for s in range(len(changes)):
        allowed = job.accuracy * peaks[s] + work[layout.signal_noise + s, k] + ws.TINY
        worst = max(worst, changes[s] / allowed)
    return worst + total


@inner
def _fit(layout: ws.Layout, job: Job, probe: Floats, nodes: Floats, pieces: int) -> bool:
    """Put the measured signals' quartics at the end of each node. Return whether they are finite."""
    slots, count, total = job.of_step, 5 * len(job.measured), 0.0
    for first in range(0, len(nodes), layout.lanes):
        used = min(layout.lanes, len(nodes) - first)
        for lane in range(used):
            node = first + lane
            source = nodes[node]
            probe[ws.START, lane] = source[0]
            probe[ws.STOP, lane] = nodes[node + 1 if node + 1 < pieces else node, 0]
            for j in range(len(slots)):
                probe[uint64(slots[j]), lane] = source[uint64(j + 1)]
        call(layout.fit, probe)
        for lane in range(used):
            target = nodes[first + lane, 1 + len(slots) :]
            for j in range(count):
                target[j] = probe[uint64(layout.quartic + j), lane]
            for j in range(4, count, 5):
                total += 0 * target[j]
    return total == 0


@inner
def _measure(
    layout: ws.Layout, job: Job, memory: Memory, work: Floats, nodes: Floats, k: int
) -> float:
    lane, results, worst = memory.lanes[k], memory.results, 0.0
    stored, span = job.measures[lane.row], job.span[lane.row]
    for m in range(len(job.table)):
        rule = job.table[m]
        signal = int(rule[ms.SIGNAL])
        row, column = job.measured[signal], 1 + len(job.of_step) + 5 * signal
        peak = work[layout.peak + row, k]
        if rule[ms.KIND] == ms.MEAN:
            results[m] = memory.vectors[k, jb.MEANS, row]
        elif rule[ms.AFTER_TIME] == math.inf and rule[ms.KIND] == ms.VALUE:
            results[m] = nodes[-1, column]
        else:
            pieces = nodes[: lane.pieces]
            precision, tie = 0.1 * math.sqrt(job.accuracy), _TIED * job.accuracy * peak
            curve = Curve(pieces[:, 0], pieces[:, column : column + 5], precision, tie)
            results[m] = measure(curve, rule, results, layout.periodic)

        change = abs(results[m] - stored[m])
        allowed = job.accuracy * max(peak, abs(results[m])) + work[layout.noise + row, k] + ws.TINY
        if rule[ms.KIND] == ms.TIME_OF_EXTREME or rule[ms.KIND] == ms.CROSSING:
            allowed = job.accuracy * span
            change = min(change, span - change) if layout.periodic else change
        if math.isnan(change):
            change = 0.0 if math.isnan(results[m]) == math.isnan(stored[m]) else 10 * allowed
        if rule[ms.KIND] != ms.TIME_OF_EXTREME or lane.tolerance > _FLAT * job.accuracy:
            worst = max(worst, change / allowed)
        stored[m] = results[m]
    return worst
