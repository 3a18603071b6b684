"""Spare Python's collector the search of objects that are made to last."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RARE = 200_000  # new objects between collections


@contextmanager
def rare_collections() -> Iterator[None]:
    """For imports and figures, in which collecting garbage would take up to a fifth of the time."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _RARE:  # an outer call, another thread or the user has seen to it
        yield
        return
    gc.set_threshold(_RARE)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
