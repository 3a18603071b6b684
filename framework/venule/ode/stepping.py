"""The step kernel: try a step in each lane, judge it, and choose the next.

Signals are integrated beside the states, which gives their means and holds the step short
enough to resolve them. A step may cross a switch only at its very end, so that it sees smooth
equations.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from venule.ode import workspace as ws
from venule.ode.derivative import derivative, jacobian
from venule.ode.expression import (
    Node,
    larger,
    magnitude,
    smaller,
    substitute,
    symbol,
    walk,
    where,
)
from venule.ode.rosenbrock import rodas3
from venule.ode.switches import AtEnd, Switches

_SHORTEST = 1e-15  # of the span; a phase near 1 cannot advance by much less
_INSTANT = 1e-12
_OVERSHOOT = 0.05  # the share of a step that may lie beyond a switch
_INTERPOLATION = 0.2  # a cubic departs from its parabola by this share of the trapezoid defect


def step_assignments(
    layout: ws.Layout,
    rates: Sequence[Node],
    guards: Sequence[Node],
    *,
    stop: Any,
    max_step: Any,
    followed: Sequence[int],
) -> dict[int, Any]:
    """Build the kernel from the rates by phase of the states and of the signals' integrals.

    ``stop`` is a phase to land on, ``max_step`` the author's limit on a step, and ``followed``
    the rows of the transition matrix that are needed.
    """
    n = layout.states
    phase, wanted, reach, tolerance = map(symbol, (ws.PHASE, ws.WANTED, ws.REACH, ws.TOLERANCE))
    y = [symbol(layout.state + i) for i in range(len(rates))]
    switches = Switches(layout, rates)
    free = smaller(wanted, reach)
    arrives = free >= stop - phase
    h = where(arrives, larger(stop - phase, _SHORTEST), free)
    end = where(arrives, stop, phase + h)

    def at_end(roots: Sequence[Node], states: Sequence[Any]) -> list[Node]:
        return substitute(roots, {ws.PHASE: end} | {layout.state + i: states[i] for i in range(n)})

    slopes = jacobian(rates, y[:n]), derivative(rates, phase)
    step = rodas3(y, h, rates, *slopes, lambda states: at_end(rates, states))

    on_accept: dict[int, Any] = {ws.PHASE: end}
    squared_error: Any = 0.0
    for i, new in enumerate(step.result):
        size = (
            larger(magnitude(y[i]), magnitude(new))
            if i < n
            else larger(magnitude(rates[i]), magnitude(step.last_rates[i]))
        )
        peak = larger(symbol(layout.peak + i), size)
        allowed = tolerance * larger(peak, symbol(layout.scale + i)) + ws.NEGLIGIBLE
        # The defect bounds the error of interpolation, which a stiff step's own estimate hides.
        defect = _INTERPOLATION * (0.5 * h * (rates[i] + step.last_rates[i]) - (new - y[i]))
        weight = 1 / allowed
        squared_error += (step.error[i] * weight) ** 2 + (defect * weight) ** 2
        on_accept |= {layout.state + i: new, layout.peak + i: peak}

    # A limit compares one thing that moves with something that does not.
    limits = [s for s in switches.nodes if len(switches.moving(s)) == 1]
    stops = _stops(y[:n], rates, limits, lambda roots: at_end(roots, step.result))
    for j in range(n if followed else 0):
        slots = [layout.transition + i * n + j for i in range(len(rates))]
        column = step.factors.propagate([symbol(slot) for slot in slots])
        for i, stopped in stops.items():
            column[i] = where(stopped, 0.0, column[i])
        on_accept |= {slots[i]: column[i] for i in followed}

    # A margin that has died away would otherwise flicker with round-off.
    faint = where(h < _INSTANT, 0, 0.01 * tolerance)
    crossed, last, ahead, margins = switches.locate(
        lambda roots: at_end(roots, step.embedded), h, faint
    )
    near = 0.1 * tolerance  # a switch that close is as good as hit
    long_crossing = (crossed <= 1) & (h > 2 * near)
    blurred = (crossed < 1 - _OVERSHOOT) | ((last - crossed) * h > near)  # two may hide a pulse
    # No step is short enough for a jump in the rate of a state that has been 0 so far.
    accurate = squared_error <= where((crossed <= 1) & (h < _INSTANT), 1e300, 1)
    accept = accurate & ~(long_crossing & blurred)
    on_accept |= margins
    root = np.sqrt(np.sqrt(np.sqrt(squared_error)))
    factor = 0.85 / (root * np.sqrt(np.sqrt(root)))  # error^(−5/16): near −1/3, and far cheaper
    resized = h * where(factor > 5, 5, where(factor > 0.2, factor, 0.2))
    # A step that a switch cut short or spoilt says little about the smooth stretch after it.
    keep = where(
        accept, (h < wanted) & (resized < wanted), long_crossing & (squared_error < math.inf)
    )
    next_wanted = smaller(where(keep, wanted, resized), smaller(symbol(ws.LONGEST), max_step))
    # After a refusal, aim just short of the switch; after a success, just past it.
    # A stopped state that a later switch sets going seems to leave its limit at once, so that
    # switch is tried first.
    aim = where((crossed < 0.1 * last) & (last <= 1), last, crossed) if stops else crossed
    short = h * smaller(0.98 * aim, where(symbol(ws.ACCEPTED), 1.0, 0.7))
    next_reach = where(accept, 1.02 * (ahead - 1) * h, where(long_crossing, short, math.inf))

    stuck = where(np.isnan(squared_error), ws.NOT_FINITE, ws.UNRESOLVED)
    event = where(accept & arrives, ws.ARRIVED, where(next_wanted < _SHORTEST, stuck, ws.NONE))
    for code, guard in reversed(list(enumerate(guards, ws.GUARD))):
        event = where(guard | (accept & at_end([guard], step.result)[0]), code, event)

    return {
        **{slot: where(accept, new, symbol(slot)) for slot, new in on_accept.items()},
        ws.WANTED: next_wanted,
        ws.REACH: larger(next_reach, near),
        ws.ACCEPTED: accept,
        ws.EVENT: event,
        ws.STEPS: symbol(ws.STEPS) + 1,
    }


def _stops(
    states: Sequence[Node],
    rates: Sequence[Node],
    switches: Sequence[Node],
    at_end: AtEnd,
) -> dict[int, Any]:
    """For each state whose rate tests it against a limit: whether it stops there in this step.

    It then forgets its past, as the flow through a valve does when the valve shuts.
    """
    stops = {}
    for i, state in enumerate(states):
        used = set(map(id, walk([rates[i]])))
        if limits := [s for s in switches if id(s) in used and id(state) in map(id, s.operands)]:
            rate, *later = at_end([rates[i], *limits])
            stops[i] = (sum(map(np.not_equal, limits, later)) > 0) & (rate == 0)
    return stops
