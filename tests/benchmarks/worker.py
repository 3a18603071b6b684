"""One side of one case, in a new process: its first call, and then the later ones.

The arguments are the case's name and, for a peer, the peer's. It reads ``problem.pickle``, and
writes ``answer.pickle`` and ``times.json``.
"""

import gc
import json
import pickle
import sys
import time
from pathlib import Path

from .case import find

MOST_REPEATS, ENOUGH_SECONDS = 20, 0.5


def now():
    return {"wall": time.monotonic(), "cpu": time.process_time()}


def main(name, peer_name=None):
    case, problem = find(name), pickle.loads(Path("problem.pickle").read_bytes())
    solve, times = case.ours, {"later": []}
    if peer_name:
        (peer,) = (peer for peer in case.peers if peer.name == peer_name)
        solve, problem.size = peer.solve, min(problem.size, peer.share or problem.size)
    elif case.before:
        case.before(problem)
        times["started"] = now()
    answer = solve(problem)
    times["answered"] = now()
    with Path("answer.pickle").open("wb") as file:
        pickle.dump(answer, file, pickle.HIGHEST_PROTOCOL)
    del answer
    gc.collect()  # or two answers would count towards the peak

    end = time.monotonic() + ENOUGH_SECONDS
    while case.repeatable and len(times["later"]) < MOST_REPEATS and time.monotonic() < end:
        start = now()
        solve(problem)
        times["later"].append({clock: reading - start[clock] for clock, reading in now().items()})
    Path("times.json").write_text(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
