"""The places that a step must land on.

Every comparison in the equations is a switch, such as a valve opening. So is the flank of a bell
or a sigmoid in time, which no error estimate can see coming if it is narrow.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, final

from venule.ode import workspace as ws
from venule.ode.derivative import derivative
from venule.ode.expression import Node, inputs_of, larger, magnitude, smaller, symbol, walk, where

AtEnd = Callable[[Sequence[Node]], list[Node]]

_SHARP = ("less", "less_equal", "floor")
_FLANKS = {"exp": -1.0, "tanh": 0.0}  # the argument at which each function is on its flank


def most_switches(rates: Sequence[Node]) -> int:
    """How many switches these rates can have."""
    return sum(node.operation in (*_SHARP, *_FLANKS) for node in walk(rates))


@final
class Switches:
    """The switches that move within a pass. Each has a margin, which changes sign at it."""

    def __init__(self, layout: ws.Layout, rates: Sequence[Node]) -> None:
        self._layout = layout
        self._held = {layout.state + i for i, rate in enumerate(rates) if rate.is_constant(0)}
        self.nodes: list[Node] = []
        for node in walk(rates):
            if node.operation in _SHARP and self.moving(node):
                self.nodes.append(node)
            elif node.operation in _FLANKS and self._is_timed(node):
                self.nodes.append(node.operands[0] < _FLANKS[node.operation])

    def moving(self, node: Node) -> set[int]:
        """The slots that a node reads and that change within a pass."""
        return {slot for slot in inputs_of([node]) if slot < self._layout.parameter} - self._held

    def _is_timed(self, node: Node) -> bool:
        return self.moving(node) == {ws.PHASE}

    def locate(self, at_end: AtEnd, h: Node, faint: Node) -> tuple[Any, Any, Any, dict[int, Any]]:
        """Where the switches lie, in lengths of this step, by straight lines through their margins.

        Return the first and the last within the step, the first beyond it, and each margin's peak.
        A margin below ``faint`` times its peak is ignored.
        """
        layout = self._layout
        first: Any = math.inf
        last: Any = 0.0
        ahead: Any = math.inf
        peaks = {}
        for slot, switch in enumerate(self.nodes, layout.peak + layout.states + layout.signals):
            is_floor = switch.operation == "floor"
            least = 0 if self._is_timed(switch) else faint * symbol(slot)  # time is exact
            for before, after in self._margins(switch, at_end, h):
                size = larger(magnitude(before), magnitude(after))
                share = where(size > least, before / (before - after), math.nan)
                inside = (share >= 0) & (share <= 1)
                first = where(inside, smaller(first, share), first)
                # Past a floor other margins have jumped, so anything may lie in the rest of it.
                last = where(inside, 2.0 if is_floor else larger(last, share), last)
                ahead = where(share > 1, smaller(ahead, share), ahead)
                peaks[slot] = where(size < math.inf, larger(symbol(slot), size), symbol(slot))
        return first, last, ahead, peaks

    def _margins(self, switch: Node, at_end: AtEnd, h: Node) -> list[tuple[Any, Any]]:
        """A switch's margins at both ends of the step."""
        if switch.operation == "floor":
            (before,), (after,) = switch.operands, at_end(switch.operands)
            return [(before - edge, after - edge) for edge in (switch, switch + 1)]
        before = switch.operands[0] - switch.operands[1]
        (after,) = at_end([before])
        if not self._is_timed(switch):
            return [(before, after)]
        (slope,) = derivative([before], symbol(ws.PHASE))
        if self._is_timed(slope):
            # A margin that turns round within the step may have crossed and come back. Its
            # tangent finds the first crossing, as in Newton's method.
            tangent, (last_slope,) = before + h * slope, at_end([slope])
            hidden = (slope * last_slope < 0) & (before * after > 0) & (before * tangent < 0)
            after = where(hidden, tangent, after)
        return [(before, after)]
