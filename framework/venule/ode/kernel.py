"""Compile assignments to a workspace into a function that serves every lane at once.

A workspace is a C-ordered array of (slots, LANES). numba compiles the function and keeps it in
its disk cache under a digest of the arithmetic, so any change to the equations, to a helper or
to a constant gives a new entry.
"""

import functools
import hashlib
from collections.abc import Mapping
from typing import Any

from llvmlite import ir
from numba import cfunc, types
from numba.extending import intrinsic

from venule.compiling import can_cache
from venule.ode.elementary import expand
from venule.ode.expression import Node, walk

LANES = 16

_Instruction = tuple[str, Any, tuple[int, ...]]  # operation, a leaf's value, operands by position
_Program = tuple[tuple[_Instruction, ...], tuple[tuple[int, int], ...]]  # and (slot, position)s

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_LOGIC = {"and": "and_", "or": "or_", "not": "not_", "where": "select", "negative": "fneg"}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}
_MANTISSA_BITS, _BIAS = 52, 1023

_programs: dict[str, _Program] = {}


def compile_kernel(assignments: Mapping[int, Node]) -> int:
    """Return the address of a function that makes all the assignments together.

    Keys are slots, and so are the names of the expressions' inputs.
    """
    roots = expand(list(assignments.values()))
    nodes = walk(roots)
    position = {id(node): index for index, node in enumerate(nodes)}
    program = (
        tuple((n.operation, n.value, tuple(position[id(o)] for o in n.operands)) for n in nodes),
        tuple((slot, position[id(root)]) for slot, root in zip(assignments, roots, strict=True)),
    )
    digest = hashlib.sha256(repr(program).encode()).hexdigest()[:32]
    _programs[digest] = program
    return int(_compile(digest).address)


@functools.cache  # also keeps the machine code alive
def _compile(digest: str) -> Any:
    def kernel(workspace: Any) -> None:
        _inline(digest, workspace)

    kernel.__qualname__ = f"kernel_{digest}"  # numba names its cache files after this
    return cfunc("void(CPointer(float64))", cache=can_cache(kernel))(kernel)


def _typed_inline(_: Any, digest: Any, workspace: Any) -> Any:
    instructions, stores = _programs[digest.literal_value]

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        slots = builder.bitcast(arguments[1], _FLOATS.as_pointer())

        def address(slot: int) -> Any:
            return builder.gep(slots, [ir.IntType(64)(slot)])

        values: list[Any] = []
        for operation, value, operands in instructions:
            if operation == "input":
                values.append(builder.load(address(value), align=8))
            elif operation == "constant":
                values.append(_FLOATS([float.fromhex(value)] * LANES))
            else:
                values.append(_emit(builder, operation, [values[i] for i in operands]))
        for slot, index in stores:
            builder.store(values[index], address(slot), align=8)
        return context.get_dummy_value()

    return types.void(digest, workspace), generate


def _emit(builder: Any, operation: str, operands: list[Any]) -> Any:
    if operation in _ARITHMETIC:
        # Fused multiply-add alone: the other fast-math flags would drop the tests for NaN.
        return getattr(builder, _ARITHMETIC[operation])(*operands, flags=["contract"])
    if operation in _LOGIC:
        return getattr(builder, _LOGIC[operation])(*operands)
    if operation in _COMPARISONS:
        return builder.fcmp_ordered(_COMPARISONS[operation], *operands)

    # A whole number added to 2^52 sits in the low bits, which spares conversions to integers.
    shift, magic = _INTEGERS([_MANTISSA_BITS] * LANES), 2.0**_MANTISSA_BITS
    biased = _FLOATS([magic + _BIAS] * LANES)
    if operation == "two_to_the":
        bits = builder.bitcast(builder.fadd(operands[0], biased), _INTEGERS)
        return builder.bitcast(builder.shl(bits, shift), _FLOATS)
    if operation == "exponent":
        bits = builder.lshr(builder.bitcast(operands[0], _INTEGERS), shift)
        bits = builder.or_(bits, builder.bitcast(_FLOATS([magic] * LANES), _INTEGERS))
        return builder.fsub(builder.bitcast(bits, _FLOATS), biased)

    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    name = f"llvm.{operation}.v{LANES}f64"  # sqrt, floor and fabs
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), operands)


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


def _typed_lowest_bit(_: Any, bits: Any) -> Any:
    """In compiled code, the place of the lowest bit that is set in an integer."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return bits(bits), generate


_inline: Any = intrinsic(prefer_literal=True)(_typed_inline)
call: Any = intrinsic(_typed_call)
lowest_bit: Any = intrinsic(_typed_lowest_bit)
