"""The correction that studies make when they test several hypotheses at once."""

from collections.abc import Sequence

import numpy as np

from venule.contracts.arrays import Floats


def holm(p_values: Sequence[float]) -> Floats:
    """P values adjusted for their number, by Holm's method."""
    p = np.array(p_values, dtype=float)
    order = p.argsort()
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return p
