"""Symbolic numbers. Running equations on them records the arithmetic as a graph."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, final
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

CONDITIONS = frozenset({"less", "less_equal", "equal", "and", "or", "not"})

decide: ContextVar[Callable[["Node"], bool]] = ContextVar("decide")
"""Answers an ``if`` on a symbolic number; set while equations are being traced."""


@final
class Node(NDArrayOperatorsMixin):
    """An operation on other nodes, or a leaf: a "constant" or a named "input".

    Equal expressions are the same object, so a repeated one is computed once. ``==`` builds an
    expression too; compare nodes with ``is`` and key them by ``id``.
    """

    def __init__(self, operation: str, operands: tuple["Node", ...], value: Any) -> None:
        self.operation = operation
        self.operands = operands
        self.value = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in _UFUNCS:
            raise TypeError(f"{ufunc.__name__} is not among the functions that can be compiled")
        if any(isinstance(value, np.ndarray) and value.ndim for value in inputs):
            return ufunc(*(np.asarray(value, dtype=object) for value in inputs))
        return _UFUNCS[ufunc.__name__](*map(as_node, inputs))

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return where(*args)
        if function is np.clip and not kwargs:
            value, low, high = args
            value = value if low is None else np.maximum(value, low)
            return value if high is None else np.minimum(value, high)
        if function is np.interp and len(args) == 3 and not kwargs:
            return _interpolate(*args)
        raise TypeError(f"{function.__name__} is not among the functions that can be compiled")

    def __bool__(self) -> bool:
        return decide.get()(_condition(self))

    def __float__(self, *_: Any) -> float:
        raise TypeError(
            "a time, state or parameter was handed to code that needs a plain number; "
            "use arithmetic and numpy's elementary functions, such as np.exp"
        )

    __index__ = __round__ = __float__

    def __getattr__(self, name: str) -> Any:
        """On an array of nodes, NumPy looks for a function such as exp among their methods."""
        if name not in _UFUNCS:
            raise AttributeError(f"a time, state or parameter has no {name}")
        return functools.partial(_UFUNCS[name], self)

    def is_constant(self, value: float) -> bool:
        return self.operation == "constant" and float.fromhex(self.value) == value


_nodes: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _intern(operation: str, operands: tuple[Node, ...] = (), value: Any = None) -> Node:
    key = (operation, value, *map(id, operands))
    return _nodes.setdefault(key, Node(operation, operands, value))


def symbol(name: Any) -> Node:
    """The input of that name."""
    return _intern("input", value=name)


def as_node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
        raise TypeError(f"expected one number, not {value!r}")
    return _intern("constant", value=float(value).hex())


def number(value: Any) -> Node:
    """A value as a numeric node; a condition counts as 0 or 1."""
    node = as_node(value)
    return where(node, 1.0, 0.0) if node.operation in CONDITIONS else node


def _condition(value: Any) -> Node:
    node = as_node(value)
    return node if node.operation in CONDITIONS else apply("not", apply("equal", node, 0.0))


def apply(operation: str, *values: Any) -> Node:
    """Build an operation. Dropping zeros and ones is what makes Jacobians sparse."""
    if operation in ("and", "or", "not"):
        return _intern(operation, tuple(map(_condition, values)))
    if operation == "where":
        yes, no = number(values[1]), number(values[2])
        return yes if yes is no else _intern("where", (_condition(values[0]), yes, no))
    operands = tuple(map(number, values))
    a, b = operands[0], operands[-1]
    match operation:
        case "multiply" | "divide" | "negative" if a.is_constant(0):
            return a
        case "multiply" if b.is_constant(0) or a.is_constant(1):
            return b
        case "multiply" | "divide" if b.is_constant(1):
            return a
        case "add" | "subtract" if b.is_constant(0):
            return a
        case "add" if a.is_constant(0):
            return b
        case "subtract" if a.is_constant(0):
            return apply("negative", b)
    return _intern(operation, operands)


def where(condition: Any, yes: Any, no: Any) -> Node:
    return apply("where", condition, yes, no)


def magnitude(value: Any) -> Node:
    """An absolute value for the solver's own use: one instruction, but no switch or slope."""
    return apply("fabs", value)


def larger(a: Any, b: Any) -> Node:
    """A maximum for the solver's own use. It spends nothing on NaN, which the error catches."""
    return where(a < b, b, a)


def smaller(a: Any, b: Any) -> Node:
    """The minimum that goes with `larger`."""
    return where(b < a, b, a)


def _interpolate(x: Any, points: Sequence[Any], values: Sequence[Any]) -> Any:
    """Straight lines through the points, level beyond them, as `numpy.interp` draws them."""
    if len(points) != len(values):
        raise TypeError(f"interp has {len(points)} points and {len(values)} values")
    result = values[-1]
    for k in reversed(range(len(points) - 1)):
        slope = apply("divide", values[k + 1] - values[k], points[k + 1] - points[k])
        result = where(x < points[k + 1], values[k] + slope * (x - points[k]), result)
    return where(x < points[0], values[0], where(np.isnan(x), x, result))


def _arctan2(y: Node, x: Node) -> Any:
    turn = where(x < 0, where(y < 0, -math.pi, math.pi), 0.0)
    return where(x == 0, np.sign(y) * (math.pi / 2), np.arctan(y / x) + turn)


def _power(base: Node, exponent: Node) -> Any:
    if exponent.operation == "constant":
        power = float.fromhex(exponent.value)
        if power == 0.5:
            return np.sqrt(base)
        if power.is_integer() and abs(power) <= 16:
            product = math.prod([base] * int(abs(power)), start=as_node(1.0))
            return product if power >= 0 else 1 / product
    return apply("power", base, exponent)


_PRIMITIVE = (
    *("add", "subtract", "multiply", "divide", "negative", "sqrt", "floor"),
    *(
        "less",
        "less_equal",
        "equal",
        "exp",
        "expm1",
        "log",
        "log1p",
        "sin",
        "cos",
        "tanh",
        "arctan",
    ),
)
# Every kink is spelt as a comparison, which is how the solver finds it.
_UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(apply, name) for name in _PRIMITIVE},
    **dict.fromkeys(["logical_and", "bitwise_and"], functools.partial(apply, "and")),
    **dict.fromkeys(["logical_or", "bitwise_or"], functools.partial(apply, "or")),
    **dict.fromkeys(["logical_not", "invert"], functools.partial(apply, "not")),
    **dict.fromkeys(["absolute", "fabs"], lambda x: where(x < 0, -x, x)),
    **dict.fromkeys(["power", "float_power"], _power),
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "not_equal": lambda a, b: ~(a == b),
    "isnan": lambda x: x != x,
    "maximum": lambda a, b: where((a < b) | np.isnan(b), b, a),
    "minimum": lambda a, b: where((b < a) | np.isnan(b), b, a),
    "sign": lambda x: where(x > 0, 1.0, where(x < 0, -1.0, x)),
    "heaviside": lambda x, at_zero: where(x > 0, 1.0, where(x < 0, 0.0, where(x == 0, at_zero, x))),
    "arctan2": _arctan2,
    "ceil": lambda x: -np.floor(-x),
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": lambda a, b: a - b * np.floor(a / b),
    "cbrt": lambda x: np.sign(x) * abs(x) ** (1 / 3),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "arcsin": lambda x: np.arctan(x / np.sqrt((1 - x) * (1 + x))),
    "arccos": lambda x: 2 * np.arctan(np.sqrt((1 - x) / (1 + x))),
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
}


def walk(roots: Iterable[Node]) -> list[Node]:
    """Every node that the roots need, operands first."""
    order: dict[int, Node] = {}
    stack = list(roots)[::-1]
    while stack:
        node = stack[-1]
        if waiting := [operand for operand in node.operands if id(operand) not in order]:
            stack.extend(reversed(waiting))
        else:
            order.setdefault(id(node), stack.pop())
    return list(order.values())


def transform(roots: Sequence[Node], rule: Callable[[Node, list[Node]], Any]) -> list[Node]:
    """Map a graph from the leaves up. ``rule`` gets a node and its operands' images."""
    images: dict[int, Node] = {}
    for node in walk(roots):
        images[id(node)] = as_node(rule(node, [images[id(operand)] for operand in node.operands]))
    return [images[id(root)] for root in roots]


def rebuild(node: Node, operands: Sequence[Node]) -> Node:
    """The same operation on other operands."""
    return apply(node.operation, *operands) if operands else node


def substitute(roots: Sequence[Node], inputs: Mapping[Any, Any]) -> list[Node]:
    """The roots with the named inputs replaced by other expressions."""

    def rule(node: Node, operands: list[Node]) -> Any:
        return (
            inputs.get(node.value, node) if node.operation == "input" else rebuild(node, operands)
        )

    return transform(roots, rule)


def inputs_of(roots: Iterable[Node]) -> list[Any]:
    """The names of the inputs that the roots depend on."""
    return [node.value for node in walk(roots) if node.operation == "input"]
