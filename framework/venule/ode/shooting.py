"""Newton's method on the map from one beat's starting states to the next beat's."""

import math

from venule.contracts.arrays import Floats
from venule.ode.jit import inner

# A conserved quantity, such as blood volume, makes I − M singular. The shift leaves it as it is.
_SHIFT = 1e-6
_SQUARINGS = 16
_GROWTH = 1e3  # over 2^16 beats, so a disturbance that grows by 0.01 % a beat is caught


@inner
def correction(monodromy: Floats, change: Floats, scratch: Floats) -> None:
    """Turn the ``change`` over one beat into the distance to the periodic state, in place."""
    n, a = len(change), scratch
    for i in range(n):
        for j in range(n):
            a[i, j] = (1 + _SHIFT) * (i == j) - monodromy[i, j]
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            pivot = i if abs(a[i, k]) > abs(a[pivot, k]) else pivot
        change[k], change[pivot] = change[pivot], change[k]
        for j in range(n):
            a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
        for i in range(n):
            if i != k:
                ratio = a[i, k] / a[k, k]
                change[i] -= ratio * change[k]
                for j in range(k, n):
                    a[i, j] -= ratio * a[k, j]
    for i in range(n):
        change[i] /= a[i, i]


@inner
def is_stable(monodromy: Floats, scratch: Floats) -> bool:
    """Whether disturbances stay bounded from beat to beat. Both arrays are overwritten."""
    power, square, n = monodromy, scratch, len(monodromy)
    for _ in range(_SQUARINGS):
        norm = 0.0
        for i in range(n):
            for j in range(n):
                entry = 0.0
                for k in range(n):
                    entry += power[i, k] * power[k, j]
                square[i, j] = entry
                norm += entry * entry
        if norm < 1:
            return True
        power, square = square, power
    return math.sqrt(norm) < _GROWTH
