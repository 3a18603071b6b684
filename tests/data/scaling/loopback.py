"""A real Dask scheduler and its workers, on this machine's loopback address only."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

_LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster(folder, workers):
    """The scheduler's address, and the process of each worker."""
    import distributed

    file, processes = Path(folder, "scheduler.json"), []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *_LOCAL, "--scheduler-file", file]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
        processes.append(
            subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        )

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny")
        deadline = time.monotonic() + 60
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
