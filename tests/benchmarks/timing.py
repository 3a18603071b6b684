"""Timing for the benchmarks."""

import time


def fastest(work, repeats=5, clock=time.perf_counter):
    """The result of a first call, which warms caches, and the least seconds of the later ones."""
    result, seconds = work(), []
    for _ in range(repeats):
        start = clock()
        work()
        seconds.append(clock() - start)
    return result, min(seconds)
