"""Timing for the benchmarks: of a call in this process, and of a whole command. Linux only."""

import contextlib
import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

VENULE = (sys.executable, "-m", "venule")


class Cost(NamedTuple):
    """What a process and its children used. ``started`` is on the clock of `time.monotonic`."""

    started: float
    wall: float
    cpu: float
    megabytes: float


class Failed(Exception):
    """A command did not succeed. The message is the end of its error output."""


def fastest(work, repeats=5, clock=time.perf_counter):
    """The result of a first call, which warms caches, and the least seconds of the later ones."""
    result, seconds = work(), []
    for _ in range(repeats):
        start = clock()
        work()
        seconds.append(clock() - start)
    return result, min(seconds)


def cost_of(command, folder=None, cores=None, **environment):
    """Run a command in ``folder``, confined to a number of ``cores`` or else on all of them."""
    # A child starts with its parent's peak memory, so a small process stands between them.
    watcher = [sys.executable, __file__, str(cores or os.cpu_count()), *map(str, command)]
    ran = subprocess.run(
        watcher, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    if ran.returncode:
        raise Failed(ran.stderr.strip()[-2000:] or f"exit status {ran.returncode}")
    return Cost(*json.loads(ran.stdout))


def _watch(cores, command):
    """Run the command, print its `Cost`, and return its exit status."""
    import resource
    import threading

    import psutil

    def confine():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])

    def sample():
        while True:
            time.sleep(0.2)
            with contextlib.suppress(psutil.Error):
                family = psutil.Process().children(recursive=True)
                sums.append(sum(member.memory_info().rss for member in family))

    sums, started = [], time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=confine)
    threading.Thread(target=sample, daemon=True).start()
    status, wall = child.wait(), time.monotonic() - started
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    # The kernel knows the exact peak of the largest process, but not that of the sum.
    peak = max([1024 * used.ru_maxrss, *sums])
    print(json.dumps(Cost(started, wall, used.ru_utime + used.ru_stime, peak / 1e6)))
    return status


if __name__ == "__main__":
    sys.exit(_watch(int(sys.argv[1]), sys.argv[2:]))
