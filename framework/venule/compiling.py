"""Compile with numba, and keep the machine code on disk wherever that is possible."""

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile a function on its first call. It releases the GIL."""
    return cast("_Function", numba.njit(cache=can_cache(function), nogil=True)(function))


def can_cache(function: Callable[..., Any]) -> bool:
    """Whether numba has a writable folder for this function. Without one ``cache=True`` raises."""
    try:
        numba.njit(cache=True)(function)
    except RuntimeError:
        _say_uncached()
        return False
    return True


@functools.cache
def _say_uncached() -> None:
    logging.getLogger("venule").warning(
        "Compiled code cannot be kept, so every start is slow. "
        "Set NUMBA_CACHE_DIR to a folder that you can write to."
    )
