"""Timing for the benchmarks."""

import time


def fastest(work, repeats=5):
    """The result of a first call, which warms caches, and the least seconds of the later ones."""
    result, seconds = work(), []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)
