"""Run a study's own checks without doing its work.

A study validates its arguments before it runs a model, so calling it and stopping at its first
run checks an experiment in full with no second copy of the rules.
"""

from collections.abc import Callable
from contextvars import ContextVar

_rehearsing = ContextVar("rehearsing", default=False)


class _FirstRun(BaseException):
    """Not an `Exception`, so that a plugin's broad handler cannot swallow it."""


def rehearse(study: Callable[[], object]) -> None:
    """Call ``study`` up to its first model run. Its refusals are raised as usual."""
    token = _rehearsing.set(True)
    try:
        study()
    except _FirstRun:
        pass
    finally:
        _rehearsing.reset(token)


def stop_if_rehearsing() -> None:
    """End a rehearsal here, where the work would start."""
    if _rehearsing.get():
        raise _FirstRun
