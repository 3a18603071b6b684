"""From an author's functions to the four kernels that the driver runs."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from venule.errors import InputError, unknown
from venule.ode import workspace as ws
from venule.ode.derivative import jacobian
from venule.ode.expression import (
    Node,
    inputs_of,
    number,
    rebuild,
    substitute,
    symbol,
    transform,
)
from venule.ode.kernel import compile_kernel
from venule.ode.stepping import step_assignments
from venule.ode.switches import most_switches
from venule.ode.tracing import Names, trace

if TYPE_CHECKING:
    from venule.ode.system import System

MAX_STATES = 40


class Program(NamedTuple):
    layout: ws.Layout
    signals: list[str]
    statuses: list[str]


class _Traced(NamedTuple):
    """An author's functions as expressions, with inputs named (kind, name)."""

    initial: dict[str, Node]
    rates: dict[str, Node]
    signals: dict[str, Node]
    span: Node
    image: dict[str, Node]
    guards: dict[str, Node]


def build(system: "System", parameters: Sequence[str]) -> Program:
    """Trace and compile a system. A time course takes its span as one more parameter."""
    traced = _trace(system, parameters)
    states, signals = list(traced.initial), list(traced.signals)
    n, width = len(states), len(states) + len(signals)
    every_switch = most_switches([*traced.rates.values(), *traced.signals.values()])
    sizes = [width, width, width + every_switch, width * n, 1 + n + width, n, n, n * n]
    sizes += [2 * len(system.drives), len(parameters) + 1]  # the blocks of a Layout, in order
    starts = itertools.accumulate(sizes, initial=ws.FIXED_SLOTS)
    layout = ws.Layout(n, len(signals), system.period is not None, *starts)

    places = _slots("parameter", [*parameters, None], layout.parameter)
    places |= _slots("state", states, layout.state) | _slots("mean", signals, layout.state + n)
    (span,) = substitute([traced.span], places)
    places["time", None] = time = symbol(ws.PHASE) * span
    for slot, name in zip(itertools.count(layout.drive, 2), system.drives):
        places["drive", name] = symbol(slot) + symbol(slot + 1) * (time - symbol(ws.KNOT))

    def placed(named: Mapping[str, Node]) -> list[Node]:
        return substitute(list(named.values()), places)

    rates = [span * rate for rate in placed(traced.rates)] + placed(traced.signals)
    y = [symbol(layout.state + i) for i in range(width)]
    node = dict(enumerate([symbol(ws.PHASE), *y[:n], *rates], layout.node))
    close, followed = _closing(layout, placed(traced.image), y)
    step = step_assignments(
        layout,
        rates,
        placed(traced.guards),
        stop=np.minimum(symbol(ws.NEXT_KNOT) / span, 1.0) if system.drives else 1.0,
        max_step=system.max_step / span if system.max_step else 1.0,
        followed=followed if layout.periodic else [],
    )
    kernels = {"step": step | node, "observe": node | {ws.SPAN: span}, "close": close}
    return Program(
        _compile(layout, kernels, placed(traced.initial)), signals, [*ws.STATUSES, *traced.guards]
    )


def _slots(kind: str, names: Sequence[str | None], first: int) -> dict[Any, Any]:
    return {(kind, name): symbol(slot) for slot, name in enumerate(names, first)}


def _trace(system: "System", parameters: Sequence[str]) -> _Traced:
    def symbols(kind: str, names: Any) -> dict[str, Node]:
        return {name: symbol((kind, name)) for name in names}

    p = Names("parameter", symbols("parameter", parameters))
    initial = _numbers("initial", trace(system.initial, p))
    if not 1 <= len(initial) <= MAX_STATES:
        raise InputError(f"a system needs 1 to {MAX_STATES} states, not {len(initial)}")
    states = symbols("state", initial)
    x = Names("state", states)
    driven = Names("state or driving signal", states | symbols("drive", system.drives))

    (rates, signals), again = (_equations(system, driven, p, states) for _ in range(2))
    pairs = zip((rates, signals), again, strict=True)
    if any(node is not other.get(name) for one, other in pairs for name, node in one.items()):
        raise InputError(
            "equations gave two results for the same arguments; they cannot draw random numbers "
            "or remember earlier calls, so bring noise as a driving signal and memory as a state"
        )
    if missing := [name for name in states if name not in rates]:
        raise InputError(f'equations give no rate for "{missing[0]}"; use 0 to hold it still')

    image = dict(states)
    if system.after_beat:
        means = Names("signal", symbols("mean", signals))
        image |= _numbers("after_beat", trace(system.after_beat, x, means, p), states)
    guards = _numbers("guards", {name: trace(f, x, p) for name, f in system.guards.items()})
    span = symbol(("parameter", None))
    if system.period:
        span = _numbers("period", {"period": trace(system.period, x, p)})["period"]
        guards["period_not_positive"] = number(~(span > 0))
        for kind, name in inputs_of([span]):
            if kind == "state" and not rates[name].is_constant(0):
                raise InputError(
                    f'the period depends on "{name}", which changes during a beat; '
                    "give it a rate of 0 and update it in after_beat"
                )
    return _Traced(initial, {name: rates[name] for name in states}, signals, span, image, guards)


def _equations(
    system: "System", x: Names, p: Names, states: Mapping[str, Node]
) -> tuple[dict[str, Node], dict[str, Node]]:
    returned = trace(system.equations, symbol(("time", None)), x, p)
    if not (isinstance(returned, tuple) and len(returned) == 2):
        raise InputError("equations must return two dicts: the rates by state, and the signals")
    return _numbers("equations", returned[0], states), _numbers("equations", returned[1])


def _numbers(source: str, named: Any, states: Mapping[str, Node] | None = None) -> dict[str, Node]:
    try:
        numbers = {name: number(value) for name, value in named.items()}
    except (AttributeError, TypeError):
        raise InputError(f"{source} must give one number for each name, in a dict") from None
    for name in numbers:
        if states is not None and name not in states:
            raise InputError(f"{source}: {unknown('state', name, states)}")
    return numbers


def _closing(
    layout: ws.Layout, image: list[Node], y: list[Node]
) -> tuple[dict[int, Any], list[int]]:
    """The close kernel, and the rows of the transition matrix that it needs."""
    n, slopes = layout.states, jacobian(image, y)
    followed = [k for k in range(len(y)) if k < n or not all(r[k].is_constant(0) for r in slopes)]
    monodromy = [
        sum(row[k] * symbol(layout.transition + k * n + j) for k in followed)
        for row in slopes
        for j in range(n)
    ]
    return dict(enumerate([*image, *monodromy], layout.image)), followed


def _compile(
    layout: ws.Layout, kernels: dict[str, dict[int, Any]], initial: list[Node]
) -> ws.Layout:
    """Move what depends on parameters alone into the prepare kernel, and compile all four."""
    prepare: dict[int, Node] = dict(enumerate(initial, layout.initial))
    steady: dict[int, Node] = {}
    stored: dict[int, Node] = {}

    def store(node: Node) -> Node:
        if id(node) not in steady or not node.operands:
            return node
        if id(node) not in stored:
            slot = layout.size + len(stored)
            prepare[slot], stored[id(node)] = number(node), symbol(slot)
        return stored[id(node)]

    def rule(node: Node, operands: list[Node]) -> Any:
        is_fixed = node.operation != "input" or node.value >= layout.parameter
        if is_fixed and all(id(operand) in steady for operand in node.operands):
            steady[id(node)] = node
            return node
        if node.operation == "divide" and id(node.operands[1]) in steady:
            inverse = 1 / operands[1]
            steady[id(inverse)] = inverse
            return operands[0] * store(inverse)
        return rebuild(node, [store(operand) for operand in operands])

    addresses: dict[str, Any] = {}
    for name, assignments in kernels.items():
        roots = transform([number(value) for value in assignments.values()], rule)
        addresses[name] = compile_kernel(dict(zip(assignments, map(store, roots), strict=True)))
    return layout._replace(
        size=layout.size + len(stored), prepare=compile_kernel(prepare), **addresses
    )
