"""Symbolic numbers. Running equations on them records the arithmetic as a graph."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, final
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_COMPARISONS = {"less": operator.lt, "less_equal": operator.le, "equal": operator.eq}
CONDITIONS = frozenset({*_COMPARISONS, "and", "or", "xor", "not"})

decide: ContextVar[Callable[["Node"], bool]] = ContextVar("decide")
"""Answers an ``if`` on a symbolic number; set while equations are being traced."""

NEEDS_A_NUMBER = (
    "a time, state or parameter was handed to code that needs a plain number; use arithmetic and "
    "numpy's elementary functions, such as np.exp. To solve an equation for a variable, list the "
    "variable in the System's `algebraic` and return the equation's residual as its rate"
)


def _arithmetic(operation: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An operator and its reflection. They bypass NumPy's dispatch, which is ten times slower."""

    def either(a: Any, b: Any) -> Any:
        plain = isinstance(a, Node | float | int) and isinstance(b, Node | float | int)
        return apply(operation, a, b) if plain else getattr(np, operation)(a, b)

    return either, lambda a, b: either(b, a)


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

    # A node is immutable, so ``a += b`` makes a new one.
    __add__, __radd__ = __iadd__, _ = _arithmetic("add")
    __sub__, __rsub__ = __isub__, _ = _arithmetic("subtract")
    __mul__, __rmul__ = __imul__, _ = _arithmetic("multiply")
    __truediv__, __rtruediv__ = __itruediv__, _ = _arithmetic("divide")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in _UFUNCS:
            raise TypeError(f"{ufunc.__name__} is not among the functions that can be compiled")
        if any(isinstance(value, np.ndarray | list | tuple) and np.ndim(value) for value in inputs):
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
        if self.operation == "constant":
            return bool(self.value)
        return decide.get()(_condition(self))

    def __float__(self, *_: Any) -> float:
        raise TypeError(NEEDS_A_NUMBER)

    __index__ = __round__ = __float__

    def __getattr__(self, name: str) -> Any:
        """On an array of nodes, NumPy looks for a function such as exp among their methods."""
        if name not in _UFUNCS:
            raise AttributeError(f"a time, state or parameter has no {name}")
        return functools.partial(_UFUNCS[name], self)

    def is_constant(self, value: float) -> bool:
        return self.operation == "constant" and self.value == value


_nodes: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _intern(key: tuple[Any, ...], operands: tuple[Node, ...] = (), value: Any = None) -> Node:
    node = _nodes.get(key)
    return _nodes.setdefault(key, Node(key[0], operands, value)) if node is None else node


def _operation(name: str, *operands: Node) -> Node:
    return _intern((name, *map(id, operands)), operands)


def symbol(name: Any) -> Node:
    """The input of that name."""
    return _intern(("input", name), value=name)


def as_node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    plain = isinstance(value, float | int)
    if not plain and (np.ndim(value) or np.asarray(value).dtype.kind not in "biuf"):
        raise TypeError(f"expected one number, not {value!r}")
    return _intern(("constant", float(value).hex()), value=float(value))


def number(value: Any) -> Node:
    """A value as a numeric node; a condition counts as 0 or 1."""
    node = as_node(value)
    return where(node, 1.0, 0.0) if node.operation in CONDITIONS else node


def _condition(value: Any) -> Node:
    """A value as a condition, or as the constant 0 or 1."""
    node = as_node(value)
    if node.operation in CONDITIONS:
        return node
    return _logic("not", apply("equal", node, 0.0))


def _logic(operation: str, a: Node, b: Node | None = None) -> Node:
    if b is None:
        return as_node(not a.value) if a.operation == "constant" else _operation("not", a)
    for fixed, other in ((a, b), (b, a)):
        if fixed.operation == "constant" and operation == "xor":
            return _logic("not", other) if fixed.value else other
        if fixed.operation == "constant":
            return fixed if bool(fixed.value) == (operation == "or") else other
    return _operation(operation, a, b)


def apply(operation: str, *values: Any) -> Node:
    """Build an operation. Dropping zeros and ones is what makes Jacobians sparse."""
    if operation in ("and", "or", "xor", "not"):
        return _logic(operation, *map(_condition, values))
    if operation == "where":
        test, yes, no = _condition(values[0]), number(values[1]), number(values[2])
        if yes is no or test.operation == "constant":
            return no if test.is_constant(0) else yes
        return _operation("where", test, yes, no)
    operands = tuple(map(number, values))
    a, b = operands[0], operands[-1]
    if a.operation == "constant" or b.operation == "constant":
        match operation:
            case "less" | "less_equal" | "equal" if a.operation == b.operation:
                return as_node(_COMPARISONS[operation](a.value, b.value))
            case "less" if a.operation == "where" and a.operands[1].operation == "constant":
                if a.operands[2].operation == "constant":  # a stored condition, read back
                    yes, no = (apply("less", side, b) for side in a.operands[1:])
                    if yes.is_constant(1) and no.is_constant(0):
                        return a.operands[0]
            case "negative":
                return as_node(0.0 - a.value)
            case "multiply" | "divide" if a.is_constant(0):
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
    return _operation(operation, *operands)


def where(condition: Any, yes: Any, no: Any) -> Node:
    return apply("where", condition, yes, no)


def magnitude(value: Any) -> Node:
    """An absolute value for the solver's own use: one instruction, but no switch or slope."""
    node = as_node(value)
    return as_node(abs(node.value)) if node.operation == "constant" else apply("fabs", node)


def larger(*values: Any) -> Node:
    """A maximum for the solver's own use. It is no switch, and NaN only if the first value is."""
    return functools.reduce(functools.partial(apply, "larger"), map(number, values))


def smaller(*values: Any) -> Node:
    """The minimum that goes with `larger`."""
    return functools.reduce(functools.partial(apply, "smaller"), map(number, values))


def any_of(conditions: Iterable[Any]) -> Node:
    return functools.reduce(functools.partial(apply, "or"), conditions, as_node(False))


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
        power = exponent.value
        if power == 0.5:
            return np.sqrt(base)
        if power.is_integer() and abs(power) <= 16:
            product = math.prod([base] * int(abs(power)), start=as_node(1.0))
            return product if power >= 0 else 1 / product
    return apply("power", base, exponent)


_PRIMITIVE = (
    *("add", "subtract", "multiply", "divide", "negative", "sqrt"),
    *("less", "less_equal", "equal", "maximum", "minimum", "floor", "floor_divide"),
    *("exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "arctan"),
)
# Every kink or jump is spelt as a comparison, an extreme or a floor. The solver looks for those.
_UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(apply, name) for name in _PRIMITIVE},
    **dict.fromkeys(["logical_and", "bitwise_and"], functools.partial(apply, "and")),
    **dict.fromkeys(["logical_or", "bitwise_or"], functools.partial(apply, "or")),
    **dict.fromkeys(["logical_xor", "bitwise_xor"], functools.partial(apply, "xor")),
    **dict.fromkeys(["logical_not", "invert"], functools.partial(apply, "not")),
    **dict.fromkeys(["absolute", "fabs"], lambda x: np.maximum(x, -x)),
    **dict.fromkeys(["power", "float_power"], _power),
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "not_equal": lambda a, b: ~(a == b),
    "isnan": lambda x: x != x,
    "sign": lambda x: where(x > 0, 1.0, where(x < 0, -1.0, where(x == x, 0.0, x))),
    "heaviside": lambda x, at_zero: where(x > 0, 1.0, where(x < 0, 0.0, where(x == x, at_zero, x))),
    "arctan2": _arctan2,
    "ceil": lambda x: -np.floor(-x),
    "remainder": lambda a, b: apply("fma", -(a // b), b, a),  # rounded once, so exactly Python's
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
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if id(node) in order:
            continue
        if ready or not node.operands:
            order[id(node)] = node
        else:
            stack.append((node, True))
            stack += [(operand, False) for operand in reversed(node.operands)]
    return list(order.values())


def fold(roots: Sequence[Node], rule: Callable[[Node, list[Any]], Any]) -> dict[int, Any]:
    """A value for each node's id, from the leaves up. ``rule`` gets a node and its operands'."""
    values: dict[int, Any] = {}
    for node in walk(roots):
        values[id(node)] = rule(node, [values[id(operand)] for operand in node.operands])
    return values


def transform(roots: Sequence[Node], rule: Callable[[Node, list[Node]], Any]) -> list[Node]:
    """The image of each root, where ``rule`` gets a node and its operands' images."""
    images = fold(roots, lambda node, operands: as_node(rule(node, operands)))
    return [images[id(root)] for root in roots]


def rebuild(node: Node, operands: Sequence[Node]) -> Node:
    """The same operation on other operands."""
    unchanged = all(map(operator.is_, operands, node.operands))
    return node if unchanged else apply(node.operation, *operands)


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


def dependents(roots: Sequence[Node], inputs: Iterable[Node]) -> set[int]:
    """The ids of the nodes under the roots that depend on any of these inputs."""
    found = set(map(id, inputs))
    for node in walk(roots):
        if not found.isdisjoint(map(id, node.operands)):
            found.add(id(node))
    return found
