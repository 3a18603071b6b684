"""The flock that the three sparrow searches move."""

from typing import final

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats, Ints

PRODUCER_SHARE = 0.2
SCOUT_SHARE = 0.1
SAFETY = 0.8
"""An alarm, drawn uniformly from 0 to 1, scatters the producers if it reaches this level."""


@final
class Flock:
    """Sparrows and their values. If ``greedy``, a move is kept only if it improves its sparrow."""

    def __init__(self, objective: Objective, positions: Floats, *, greedy: bool) -> None:
        self._objective = objective
        self._greedy = greedy
        self.positions = positions
        self.values = objective(positions)
        self.producers = max(1, round(PRODUCER_SHARE * len(positions)))
        self.scouts = max(1, round(SCOUT_SHARE * len(positions)))

    def rank(self) -> None:
        """Sort the sparrows, best first."""
        order = self.values.argsort(kind="stable")
        self.positions, self.values = self.positions[order], self.values[order]

    def move(self, who: slice | Ints, targets: Floats) -> None:
        """Evaluate some sparrows at new places, which stop at the bounds."""
        targets = np.fmax(np.fmin(targets, 1.0), -1.0)
        values = self._objective(targets)
        if self._greedy:
            # A sparrow on a failed point takes any move, or it might never leave.
            held = self.values[who]
            stays = (values >= held) & (held < np.inf)
            np.copyto(targets, self.positions[who], where=stays[:, None])
            np.minimum(values, held, out=values)
        self.positions[who], self.values[who] = targets, values
