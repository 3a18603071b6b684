"""Judge a step's error, with no absolute tolerance, so that nothing depends on the units.

An error is measured against the largest magnitude that its state has had. A state that falls far
below that may grow again, so the step must also keep it alive: it may not damp an oscillation or
a growing mode, however small.
"""

import functools
import math
import operator
from collections.abc import Collection
from typing import Any, final

import numpy as np

from venule.ode import workspace as ws
from venule.ode.expression import Node, any_of, larger, magnitude, smaller, symbol, where
from venule.ode.linear import Factors
from venule.ode.rosenbrock import Rodas
from venule.ode.statements import Assign, Slots, Statement, each

# Rodas5P's estimate for y′ = λy, as a share of y. It stays below the first for any decay, but
# passes it once a step is long enough to damp an oscillation. Below the second, y keeps its sign.
_UNDAMPED, _KEEPS_SIGN = 0.15, 0.02
_FAINT = 1e-3  # of its peak: too small a state for its growth to show in the error
_NOISE = 100  # what the round-off of one step may add up to
_REFUSED = 30.0  # the squared error that stands for a step which loses a mode
_SAFETY, _LEAST_FACTOR, _MOST_FACTOR = 0.85, 0.1, 6.0


@final
class Control:
    """The slots and statements that judge a step. The first ``states`` rows are the states.

    A later row is a signal's integral, and its ``peak`` is that of the signal.
    """

    def __init__(self, slots: Slots, rows: int, states: int) -> None:
        self._states, self._integrals = range(states), range(states, rows)
        self.peak, self.expected, self.noise = (slots.vector(rows) for _ in range(3))
        # At the start of the step: the rate, the size of its terms, and its slope by its state.
        self.rate, self.size, self.stiffness = (slots.vector(rows) for _ in range(3))
        self.squared_error = slots.one()
        self._lost, self._estimate, self._motion, self._churn = slots.vector(4)

    def judge(self, step: Rodas, factors: Factors, signed: Collection[int]) -> list[Statement]:
        """Set ``squared_error`` and ACCEPTED. The ``signed`` states must not change sign falsely."""
        sums = self.squared_error, self._estimate, self._motion, self._churn
        flips = any_of(self._flips(step, i) for i in signed)
        start = Assign(*((s, 0.0) for s in sums), (self._lost, self._grows(step, factors) | flips))
        # The same test as for one state, of a system that barely moves about some other level.
        floor = ws.ROUND_OFF * _NOISE * (1 + self._churn)
        lost = self._lost | (self._estimate > _UNDAMPED * self._motion + floor)
        error = where(lost, larger(self.squared_error, _REFUSED), self.squared_error)
        accepted = (error <= 1) & (symbol(ws.STATUS) == ws.RUNNING)
        end = Assign((self.squared_error, error), (symbol(ws.ACCEPTED), accepted))
        return [start, self._of_states(step), self._of_integrals(step), end]

    def next_length(self) -> Any:
        """The step that the error allows, by the elementary controller."""
        factor = _SAFETY * self.squared_error**-0.1
        return symbol(ws.LENGTH) * smaller(larger(_LEAST_FACTOR, factor), _MOST_FACTOR)

    def keeping(self, y: Node) -> list[tuple[Node, Any]]:
        """The assignments that record each state's peak and noise, given its new value."""
        noise = where(symbol(ws.ACCEPTED), _NOISE * self.size.each, 0.0)
        return [
            (self.peak.each, larger(self.peak.each, magnitude(y))),
            (self.noise.each, larger(self.noise.each, noise)),
        ]

    def _flips(self, step: Rodas, i: int) -> Any:
        """Whether a state decays too fast for the step, which could then change its sign."""
        decays = np.sign(step.origin[i]) * self.rate[i] < 0
        noise = _NOISE * ws.ROUND_OFF * self.size[i] * symbol(ws.LENGTH)
        noise = noise / (1 + symbol(ws.LENGTH) * self.stiffness[i])
        allowed = _KEEPS_SIGN * _reached(step, i) + noise + ws.TINY
        return decays & (magnitude(step.error[i]) > allowed)

    def _grows(self, step: Rodas, factors: Factors) -> Node:
        """Whether a mode grows too fast for the step, which an L-stable method would damp.

        Each real eigenvalue above 1/γh changes the sign of its block's determinant. Two in one
        block cancel, so the pivot of a state that has all but vanished counts by itself.
        """
        tests = []
        for block in factors.blocks:
            negative = [factors.inverse_pivots[k] < 0 for k in block]
            tests.append(functools.reduce(operator.xor, negative))
            for k, sign in zip(block, negative, strict=True):
                if k in self._states and len(block) > 1:
                    tests.append(sign & (magnitude(step.origin[k]) < _FAINT * self.peak[k]))
        return any_of(tests)

    def _of_states(self, step: Rodas) -> Statement:
        h, tolerance = symbol(ws.LENGTH), symbol(ws.TOLERANCE)
        peak, expected, estimate = self.peak.each, self.expected.each, magnitude(step.error.each)
        reached, change = _reached(step), magnitude(step.change.each)
        # A state that starts at 0 rises like a power of the time, to which no step is accurate in
        # proportion. A first pass leaves it alone while it accelerates, and so learns its size.
        accelerates = (reached > peak) & (change > h * magnitude(self.rate.each))
        young = (peak < expected) & ((expected < math.inf) | accelerates)
        scale = larger(reached, symbol(ws.DEPTH) * peak, where(young, expected, 0.0))
        churn = self.size.each * h
        noise = ws.ROUND_OFF * churn / (1 + h * self.stiffness.each)
        weight = 1 / (tolerance * scale + noise + ws.TINY)
        lost = ~young & (estimate > _UNDAMPED * reached + _NOISE * noise + ws.TINY)
        errors = (estimate * weight) ** 2 + (step.right.each * weight) ** 2
        relative = tolerance * weight
        moved = larger(change, 0.25 * magnitude(step.bends[0].each))
        return each(
            self._states,
            (self.squared_error, self.squared_error + errors),
            (self._lost, self._lost | lost),
            (self._estimate, larger(self._estimate, estimate * relative)),
            (self._motion, larger(self._motion, moved * relative)),
            (self._churn, larger(self._churn, churn * relative)),
            (self.size.each, noise),
        )

    def _of_integrals(self, step: Rodas) -> Statement:
        h = symbol(ws.LENGTH)
        peak = larger(self.peak.each, magnitude(self.rate.each))
        scale = larger(peak, magnitude(step.change.each) * step.over_h, self.expected.each)
        noise = ws.ROUND_OFF * self.size.each
        # Against the span, a mean would be right; against the step, so would an extreme.
        length = np.sqrt(h) * np.sqrt(larger(h, symbol(ws.SPAN)))
        weight = 1 / ((symbol(ws.TOLERANCE) * scale + noise) * length + ws.TINY)
        errors = (step.error.each * weight) ** 2 + (step.right.each * weight) ** 2
        return each(
            self._integrals,
            (self.squared_error, self.squared_error + errors),
            (self.peak.each, peak),
            (self.noise.each, larger(self.noise.each, _NOISE * noise)),
        )


def _reached(step: Rodas, i: int | None = None) -> Node:
    """The larger magnitude of a state, or of each in turn, at the two ends of the step."""
    y, change = (v.each if i is None else v[i] for v in (step.origin, step.change))
    return larger(magnitude(y), magnitude(y + change))
