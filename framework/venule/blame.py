"""Say where an error comes from: a place in a user's file, or a line of a plugin's code."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from venule.errors import RunError, VenuleError

_CALLERS = (
    "venule",
    "importlib",
    "importlib_metadata",
    "pkgutil",
    "pluggy",
    "contextlib",
    "functools",
)


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put ``place`` before the message of any `VenuleError` raised in this context."""
    try:
        yield
    except VenuleError as error:
        error.args = (f"{place}: {error}",)
        raise


@contextmanager
def as_run_error() -> Iterator[None]:
    """Turn whatever a component's own code raises in this context into a `RunError`."""
    try:
        yield
    except VenuleError:
        raise
    except Exception as error:
        raise RunError(f"it failed with {cause(error)}") from error


def users_traceback(error: Exception) -> str:
    """The traceback of an exception from a user's function, without the frame that called it."""
    frames = error.__traceback__ and error.__traceback__.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def cause(error: BaseException) -> str:
    """One line for an exception in a plugin's code: what went wrong, and at which line."""
    text = str(error) if isinstance(error, VenuleError) else f"{type(error).__name__}: {error}"
    for frame, line in traceback.walk_tb(error.__traceback__):
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        if module.partition(".")[0] not in _CALLERS and not file.startswith("<"):
            return f"{text} ({file}, line {line})"
    return text
