"""The step kernel: try a step in each lane, judge it, and choose the next.

Signals are integrated beside the states, which gives their means and holds the step short
enough to resolve them. Every comparison in the equations is a switch, such as a valve opening.
A step may cross a switch only at its very end, so that it sees smooth equations.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from venule.ode import workspace as ws
from venule.ode.derivative import derivative, jacobian
from venule.ode.expression import Node, inputs_of, substitute, symbol, walk, where
from venule.ode.rosenbrock import rodas3

_SHORTEST = 1e-15  # of the span; a phase near 1 cannot advance by much less
_OVERSHOOT = 0.05  # the share of a step that may lie beyond a switch
_INTERPOLATION = 0.2  # a cubic departs from its parabola by this share of the trapezoid defect


def find_switches(rates: Sequence[Node], is_moving: Any) -> list[Node]:
    """The comparisons and floors whose operands change within a pass."""
    return [
        node
        for node in walk(rates)
        if node.operation in ("less", "less_equal", "floor")
        and any(map(is_moving, inputs_of([node])))
    ]


def step_assignments(
    layout: ws.Layout,
    rates: Sequence[Node],
    switches: Sequence[Node],
    guards: Sequence[Node],
    *,
    stop: Any,
    longest: Any,
    followed: Sequence[int],
) -> dict[int, Any]:
    """Build the kernel from the rates by phase of the states and of the signals' integrals.

    ``stop`` is a phase to land on, ``longest`` the longest step, and ``followed`` the rows of
    the transition matrix that are needed.
    """
    n = layout.states
    phase, wanted, reach, tolerance = map(symbol, (ws.PHASE, ws.WANTED, ws.REACH, ws.TOLERANCE))
    y = [symbol(layout.state + i) for i in range(len(rates))]
    free = np.minimum(wanted, reach)
    arrives = free >= stop - phase
    h = where(arrives, np.maximum(stop - phase, _SHORTEST), free)
    end = where(arrives, stop, phase + h)

    def at_end(roots: Sequence[Node], states: Sequence[Any]) -> list[Node]:
        return substitute(roots, {ws.PHASE: end} | {layout.state + i: states[i] for i in range(n)})

    slopes = jacobian(rates, y[:n]), derivative(rates, phase)
    step = rodas3(y, h, rates, *slopes, lambda states: at_end(rates, states))

    on_accept: dict[int, Any] = {ws.PHASE: end}
    squared_error: Any = 0.0
    for i, new in enumerate(step.result):
        size = (
            _larger(abs(y[i]), abs(new))
            if i < n
            else _larger(abs(rates[i]), abs(step.last_rates[i]))
        )
        peak = _larger(symbol(layout.peak + i), size)
        allowed = tolerance * _larger(peak, symbol(layout.scale + i)) + ws.NEGLIGIBLE
        # The defect bounds the error of interpolation, which a stiff step's own estimate hides.
        defect = _INTERPOLATION * (0.5 * h * (rates[i] + step.last_rates[i]) - (new - y[i]))
        weight = 1 / allowed
        squared_error += (step.error[i] * weight) ** 2 + (defect * weight) ** 2
        on_accept |= {layout.state + i: new, layout.peak + i: peak}

    for j in range(n if followed else 0):
        slots = [layout.transition + i * n + j for i in range(len(rates))]
        column = step.factors.propagate([symbol(slot) for slot in slots])
        on_accept |= {slots[i]: column[i] for i in followed}

    crossed: Any = math.inf  # where in this step the first switch lies, as a share of it
    ahead: Any = math.inf  # the same for switches beyond the step, by straight extrapolation
    for slot, switch in enumerate(switches, layout.peak + len(rates)):
        for before, after in _margins(switch, at_end(switch.operands, step.embedded)):
            size = _larger(abs(before), abs(after))
            # A margin that has died away would otherwise flicker with round-off.
            matters = size > 0.01 * tolerance * symbol(slot)
            share = before / (before - after)
            crossed = where(
                matters & (share >= 0) & (share <= 1) & (share < crossed), share, crossed
            )
            ahead = where(matters & (share > 1) & (share < ahead), share, ahead)
            on_accept[slot] = where(size < math.inf, _larger(symbol(slot), size), symbol(slot))

    near = 0.1 * tolerance  # a switch that close is as good as hit
    long_crossing = (crossed <= 1) & (h > 2 * near)
    accept = (squared_error <= 1) & ~(long_crossing & (crossed < 1 - _OVERSHOOT))
    factor = 0.85 * (squared_error + 1e-30) ** (-1 / 6)
    resized = h * where(factor > 5, 5, where(factor > 0.2, factor, 0.2))
    # A step that a switch cut short or spoilt says little about the smooth stretch after it.
    keep = where(
        accept, (h < wanted) & (resized < wanted), long_crossing & (squared_error < math.inf)
    )
    next_wanted = np.minimum(where(keep, wanted, resized), longest)
    # After a refusal, aim just short of the switch; after a success, just past it.
    short = h * np.minimum(0.98 * crossed, where(symbol(ws.ACCEPTED), 1.0, 0.7))
    next_reach = where(accept, 1.02 * (ahead - 1) * h, where(long_crossing, short, math.inf))

    stuck = where(np.isnan(squared_error), ws.NOT_FINITE, ws.UNRESOLVED)
    event = where(accept & arrives, ws.ARRIVED, where(next_wanted < _SHORTEST, stuck, ws.NONE))
    for code, guard in reversed(list(enumerate(guards, ws.GUARD))):
        event = where(guard, code, event)

    return {
        **{slot: where(accept, new, symbol(slot)) for slot, new in on_accept.items()},
        ws.WANTED: next_wanted,
        ws.REACH: _larger(next_reach, near),
        ws.ACCEPTED: accept,
        ws.EVENT: event,
    }


def _larger(a: Any, b: Any) -> Node:
    """A maximum that spends nothing on NaN, which the error norm catches."""
    return where(a < b, b, a)


def _margins(switch: Node, operands_at_end: Sequence[Node]) -> list[tuple[Any, Any]]:
    """Quantities that change sign at the switch, at both ends of the step."""
    if switch.operation == "floor":
        (before,), (after,) = switch.operands, operands_at_end
        return [(before - edge, after - edge) for edge in (switch, switch + 1)]
    return [(functools.reduce(np.subtract, switch.operands), np.subtract(*operands_at_end))]
