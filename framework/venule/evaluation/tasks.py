"""Share out independent tasks, such as patients, each of which runs a model many times."""

import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

from venule import progress
from venule.evaluation.rehearsal import stop_if_rehearsing

_Task = TypeVar("_Task")
_Done = TypeVar("_Done")

_WORTH_WORKERS = 5.0  # seconds of work left; a worker takes a few to start
_CHUNKS_PER_JOB, _LARGEST_CHUNK = 16, 16


def run_tasks(
    work: Callable[[_Task], _Done],
    tasks: Sequence[_Task],
    jobs: int | None,
    advance: progress.Advance = lambda _: None,
) -> list[_Done]:
    """Do each task, and return the results in order.

    Workers are processes, because Python holds the GIL between a task's many short model calls.
    ``jobs`` of None starts in this process, and moves to every core if that promises to pay.
    """
    stop_if_rehearsing()
    workers = joblib.cpu_count() if jobs is None else min(jobs, len(tasks))
    done: list[_Done] = []
    if jobs is None or workers <= 1:
        seconds: list[float] = []
        with threadpool_limits(1):
            for task in tasks:
                left, timed = len(tasks) - len(done), seconds[1:]  # the first may compile
                if min(workers, left) > 1 and sum(timed) * left > _WORTH_WORKERS * len(timed):
                    break
                start = time.perf_counter()
                done.append(work(task))
                seconds.append(time.perf_counter() - start)
                advance(1)
    if rest := tasks[len(done) :]:
        size = min(math.ceil(len(rest) / (workers * _CHUNKS_PER_JOB)), _LARGEST_CHUNK)
        chunks = (rest[start : start + size] for start in range(0, len(rest), size))
        parallel = joblib.Parallel(workers, batch_size=1, return_as="generator")
        for part in parallel(joblib.delayed(_chunk)(work, chunk) for chunk in chunks):
            done += part
            advance(len(part))
    return done


def _chunk(work: Callable[[_Task], _Done], tasks: Sequence[_Task]) -> list[_Done]:
    # One BLAS thread, as in this process, so that sums are rounded alike wherever they are made.
    with threadpool_limits(1):
        return [work(task) for task in tasks]
