"""How the solver's own loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls and that allocates nothing.

    Without reference counts, passing arrays between such functions is free. ``_nrt`` and the two
    wrapper options are not in numba's manual; they affect only the time to run and to compile.
    """
    options: dict[str, Any] = {
        "_nrt": False,
        "forceinline": True,
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
    }
    return cast("Function", numba.njit(error_model="numpy", **options)(function))
