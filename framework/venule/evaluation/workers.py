"""Run a batch in chunks, on this thread, on several threads or in worker processes."""

import math
from collections.abc import Iterable

import attrs
import joblib
import numpy as np

from venule import progress
from venule.contracts.model import Batch, Model, Outcome
from venule.errors import InputError, unknown
from venule.evaluation.budget import check_count
from venule.evaluation.failures import join, settle
from venule.evaluation.rehearsal import stop_if_rehearsing

MAX_JOBS = 1024
_CHUNKS_PER_JOB = 16  # enough to balance workers and to move a progress bar
_LEAST_FOR_A_THREAD = 256  # rows
_LARGEST_CHUNK = 8192  # rows; more fall out of the cache


def evaluate(
    model: Model,
    batch: Batch,
    jobs: int | None = None,
    advance: progress.Advance = lambda _: None,
) -> Outcome:
    """Run every row of a batch. Failed rows come back with their reason and NaN outputs.

    Values outside a parameter's limits are refused before any run. ``jobs`` of None is every
    core for a threaded model, and this process alone for any other. ``advance`` is called with
    the number of rows in each finished chunk.
    """
    _check(model, batch)
    if jobs is None:
        jobs = joblib.cpu_count() if model.threaded else 1
    jobs = check_count("jobs", jobs, 1, MAX_JOBS)
    stop_if_rehearsing()

    size = min(math.ceil(len(batch) / (jobs * _CHUNKS_PER_JOB)), _LARGEST_CHUNK)
    if model.threaded:
        size = max(size, _LEAST_FOR_A_THREAD)
    chunks = [batch.rows(slice(start, start + size)) for start in range(0, len(batch), size)]
    finished: Iterable[Outcome]
    if jobs == 1 or len(chunks) == 1:
        finished = (_run(model, chunk) for chunk in chunks)
    else:
        prefer = "threads" if model.threaded else "processes"
        parallel = joblib.Parallel(jobs, prefer=prefer, return_as="generator")
        finished = parallel(joblib.delayed(_run)(model, chunk) for chunk in chunks)
    parts = []
    for part in finished:
        parts.append(part)
        advance(len(part.status))
    return join(parts)


def evaluate_here(model: Model, batch: Batch) -> Outcome:
    """Run a small batch in one call on this thread, for a search that keeps within the limits."""
    stop_if_rehearsing()
    return _run(model, batch)


def _run(model: Model, batch: Batch) -> Outcome:
    outcome = settle(model.run(batch), len(batch))
    if batch.signals is None:
        return outcome
    # A plain function returns its waveforms whether or not they were asked for.
    wanted = {name: v for name, v in outcome.signals.items() if name in batch.signals}
    return attrs.evolve(outcome, signals=wanted, times=outcome.times if wanted else None)


def _check(model: Model, batch: Batch) -> None:
    if not len(batch):
        raise InputError("there are no parameter sets to run; give at least one")
    for parameter, column in zip(model.parameters, batch.values.T, strict=True):
        parameter.check(column)
    if model.features or model.signals:
        for name in batch.signals or ():
            if name not in model.signals:
                raise unknown("signal", name, model.signals)
    for name in batch.drives:
        if name not in model.drives:
            raise unknown("driving signal", name, model.drives)
    for name in model.drives:
        if name not in batch.drives:
            raise InputError(f'this model is driven by "{name}"; give its times and values')
    times = batch.times
    if times is None:
        return
    if not (times.size and times.shape[:-1] in ((), (len(batch),)) and np.isfinite(times).all()):
        raise InputError("times must be a list of one or more finite numbers")
