"""Repeat a component's work in another process, as ``--jobs`` would."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from venule import discovery
from venule.testing.checks import Arrays, Fault, require_same

WORKER_FIX = (
    "Keep all that it needs in its own attributes, and only what can be pickled: no open file, "
    "lock or connection."
)
_IDLE_SECONDS = 20


def require_same_in_worker(produce: Callable[[], Arrays], here: Arrays) -> None:
    """Raise `Fault` unless ``produce``, pickled and sent to a worker, gives ``here`` again."""
    try:
        there = _worker(tuple(sys.path)).submit(_produce, produce, discovery.catalogue()).result()
    except Exception as error:
        if isinstance(error, BrokenProcessPool):
            _worker.cache_clear()
        reason = str(error.__cause__ or error).strip('"\n').splitlines() or [repr(error)]
        raise Fault(f"It failed in, or on its way to, a worker process: {reason[-1]}") from error
    require_same(here, there, "in a worker process")


@functools.lru_cache(maxsize=1)
def _worker(import_path: tuple[str, ...]) -> Any:
    """One process for many checks, since it takes seconds to start. It inherits the import path."""
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS)


def _produce(produce: Callable[[], Arrays], catalogue: discovery.Catalogue) -> Arrays:
    with discovery.using(catalogue), warnings.catch_warnings(action="ignore"):
        return produce()
