"""How the solver's own loops are compiled, and how they call kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls and that allocates nothing.

    Without reference counts, passing arrays between such functions is free. ``_nrt`` and the two
    wrapper options are not in numba's manual; they affect only the time to run and to compile.
    """
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast("Function", numba.njit(error_model="numpy", **options)(function))


def _typed_call(_: Any, address: Any, workspace: Any) -> Any:
    """In compiled code, run the kernel at ``address``.

    An address, unlike a compiled function, leaves the caller's disk cache valid for any model.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(workspace)(context, builder, arguments[1]).data
        pointer = ir.FunctionType(ir.VoidType(), [data.type]).as_pointer()
        builder.call(builder.inttoptr(arguments[0], pointer), [data])
        return context.get_dummy_value()

    return types.void(address, workspace), generate


call: Any = intrinsic(_typed_call)
