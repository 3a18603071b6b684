"""Say where an error comes from: a place in a user's file, or a line of a plugin's code."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from venule.errors import VenuleError


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put ``place`` before the message of any `VenuleError` raised in this context."""
    try:
        yield
    except VenuleError as error:
        error.args = (f"{place}: {error}",)
        raise


def cause(error: BaseException) -> str:
    """One line for an exception in a plugin's code: what went wrong, and at which line."""
    text = str(error) if isinstance(error, VenuleError) else f"{type(error).__name__}: {error}"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<")
        and not Path(frame.filename).is_relative_to(Path(__file__).parent)
        and "importlib" not in Path(frame.filename).parts
    ]
    return f"{text} ({frames[-1].filename}, line {frames[-1].lineno})" if frames else text
