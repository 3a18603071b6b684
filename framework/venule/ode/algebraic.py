"""Make algebraic variables consistent with the states, by Newton's method with backtracking."""

import math
from collections.abc import Mapping, Sequence

from venule.ode import workspace as ws
from venule.ode.derivative import derivative, jacobian
from venule.ode.expression import Node, any_of, larger, magnitude, symbol, where
from venule.ode.linear import Factors
from venule.ode.poles import Poles
from venule.ode.round_off import term_sizes
from venule.ode.statements import Assign, Slots, Statement, While

_MOST_ITERATIONS = 300  # Newton's method comes down an exponential by one e-fold at a time
_CLOSE = 0.01  # of the tolerance


def consistency(
    slots: Slots, variables: Mapping[str, Node], residuals: Sequence[Node], peaks: Sequence[Node]
) -> list[Statement]:
    """Statements that bring the residuals to 0. They leave a lane that is there as it is."""
    if not variables:
        return []
    z, n = list(variables.values()), len(variables)
    factors = Factors(slots, jacobian(residuals, z), n, 0.0, list(variables))
    newton, base, direction, weight = (slots.vector(n) for _ in range(4))
    solving, damping, least, count = slots.vector(4)
    status, sizes = symbol(ws.STATUS), term_sizes(residuals)

    poles = Poles(slots, residuals, z, z)
    astray = poles.passed(poles.denominators)

    allowed = _CLOSE * symbol(ws.TOLERANCE)
    far = any_of(
        ~(magnitude(step) <= allowed * larger(magnitude(value), peak))
        for step, value, peak in zip(newton, z, peaks, strict=True)
    )
    pairs = list(zip(residuals, sizes, strict=True))
    goes_on = (
        solving & far & any_of(~(magnitude(g) - ws.ROUND_OFF * size <= 0) for g, size in pairs)
    )
    goes_on = goes_on | (solving & astray)
    better = ~astray & (sum((g * w) ** 2 for g, w in zip(residuals, weight, strict=True)) < least)
    # Each residual is weighed against its terms, with those that the variables are about to add.
    added = [derivative(residuals, {value.value: newton[j]}) for j, value in enumerate(z)]
    weights = [
        1 / (size + sum(magnitude(column[i]) for column in added) + ws.TINY)
        for i, size in enumerate(sizes)
    ]
    merit = sum((g * w) ** 2 for g, w in zip(residuals, weights, strict=True))

    bases = [where(better, value, old) for value, old in zip(z, base, strict=True)]
    directions = [where(better, step, old) for step, old in zip(newton, direction, strict=True)]
    share, failed = where(better, 1.0, 0.25 * damping), goes_on & (count > _MOST_ITERATIONS)
    update = Assign(
        *(
            (value, where(goes_on, start + share * step, value))
            for value, start, step in zip(z, bases, directions, strict=True)
        ),
        *base.taking(bases),
        *poles.noting(better),
        *direction.taking(directions),
        *weight.taking(where(better, new, old) for new, old in zip(weights, weight, strict=True)),
        (least, where(better, merit, least)),
        (damping, share),
        (count, count + 1),
        (solving, goes_on & ~failed),
        (status, where(failed, ws.NO_ROOT, status)),
    )
    start = Assign(
        (solving, status <= ws.ARRIVED),
        (least, math.inf),
        (count, 0.0),
        *((slot, 0.0) for slot in (*weight, *direction)),
        *base.taking(z),
        *poles.noting(),
    )
    linearise = Assign(*factors.factor, *newton.taking(residuals))
    return [start, While(solving, [linearise, *factors.finish, *factors.solve(newton), update])]
