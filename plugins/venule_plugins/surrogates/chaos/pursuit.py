"""A search for the few terms that matter, among far too many to list.

Each round gathers a pool of candidates near the active terms, then adds and drops terms within
the pool by exact least squares. The rounds end when the leave-one-out error stops falling.
"""

from typing import final

import numpy as np

from venule.compiling import compiled
from venule.contracts.arrays import Bools, Floats
from venule_plugins.surrogates.chaos.basis import Points, Terms, constant_term
from venule_plugins.surrogates.chaos.candidates import LEAST_PRICE, Neighbourhood
from venule_plugins.surrogates.chaos.regression import Regression, amplification

_ENOUGH_TERMS = 400
_RUNS_PER_TERM = 1.3  # a term that was chosen uses up more than one degree of freedom
_PROGRESS = 0.9
_EXACT = 1e-12
_POOR, _GOOD = 0.1, 1e-3  # shares of the variance left unexplained
_INDEPENDENT = 1e-6


@compiled
def _stepwise(
    swept: Floats, active: Bools, price: Floats, stay: float, runs: int, most: int, floor: float
) -> None:
    """Drop terms worth less than ``stay`` and add those worth their ``price``, best first.

    ``swept`` is the Gram matrix of the pool and then the targets, under the sweep operator for
    the ``active`` terms. Both are updated in place.
    """
    size, width = len(active), len(swept)
    count = 0
    for t in range(size):
        count += active[t]
    pivots = np.empty(width)
    for _ in range(2 * size):
        left = 0.0
        for k in range(size, width):
            left += swept[k, k]
        noise = max(left, floor) / max(runs - _RUNS_PER_TERM * count, 1.0)
        chosen, best = 0, 0.0
        for t in range(1, size):
            change = 0.0
            for k in range(size, width):
                change += swept[k, t] ** 2
            if active[t]:
                if change < -swept[t, t] * stay * noise:
                    chosen = t
                    break
            elif count < most and swept[t, t] > _INDEPENDENT * runs:
                worth = change / swept[t, t] - price[t] * noise
                if worth > best:
                    chosen, best = t, worth
        if not chosen:
            return
        pivot = swept[chosen, chosen]
        for k in range(width):
            pivots[k] = swept[chosen, k]
        for t in range(width):
            row, ratio = swept[t], pivots[t] / pivot
            for k in range(width):
                row[k] -= ratio * pivots[k]
        for k in range(width):
            swept[chosen, k] = swept[k, chosen] = pivots[k] / abs(pivot)
        swept[chosen, chosen] = -1 / pivot
        active[chosen] = not active[chosen]
        count += 1 if active[chosen] else -1


@final
class _State:
    """A least-squares fit. ``columns`` is (p, n) and ``inverse`` inverts their Gram matrix."""

    def __init__(self, terms: Terms, columns: Floats, inverse: Floats, targets: Floats) -> None:
        self.terms, self.columns, self.inverse = terms, columns, inverse
        self.coefficients = np.zeros((len(terms), targets.shape[1]))
        self.residuals = targets
        for _ in range(2):  # the second pass wins back the digits that the inverse has lost
            self.coefficients += inverse @ (columns @ self.residuals)
            self.residuals = targets - columns.T @ self.coefficients
        # Leave-one-out with every leverage taken as their mean, and a charge for extrapolation.
        runs = len(targets)
        self.error = float((self.residuals**2).sum()) / (1 - len(terms) / runs) ** 2
        self.error *= amplification(inverse, runs) ** 0.5


def _improve(
    points: Points, targets: Floats, state: _State, wide: bool, most: int, floor: float
) -> _State:
    neighbourhood = Neighbourhood(state.terms, wide)
    pool, price = neighbourhood.pool(points, state.coefficients, state.residuals)
    held, size = len(state.terms), len(pool)
    new = np.concatenate([points.evaluate(pool[held:]), state.residuals.T])
    overlap = state.columns @ new.T
    imitation = state.inverse @ overlap

    swept = np.empty((held + len(new), held + len(new)))
    swept[:held, :held] = -state.inverse
    swept[:held, held:] = imitation
    swept[:held, size:] = state.coefficients
    swept[held:, :held] = swept[:held, held:].T
    swept[held:, held:] = new @ new.T - overlap.T @ imitation

    # A term that the active ones imitate at the runs, but not over the box, extrapolates.
    over_box = 1 + (imitation[:, : size - held] ** 2).sum(axis=0)
    at_runs = np.maximum(swept.diagonal()[held:size] / len(points), _INDEPENDENT)
    price[held:] += np.log(np.maximum(over_box / at_runs, 1))

    active = np.arange(size) < held
    _stepwise(swept, active, price, LEAST_PRICE, len(points), most, floor)
    kept = np.flatnonzero(active)
    columns = np.concatenate([state.columns[active[:held]], new[: size - held][active[held:]]])
    return _State(pool[kept], columns, -swept.take(kept, axis=0).take(kept, axis=1), targets)


def pursue(points: Points, targets: Floats, start: Terms | None = None) -> Terms:
    """Choose terms for (n, k) targets, beginning with ``start`` or the constant alone."""
    terms = constant_term(points.inputs) if start is None else start
    inverse = Regression(points, terms).inverse
    best = state = _State(terms, points.evaluate(terms), inverse, targets)
    runs = len(points)
    variation = float(targets.var(axis=0).sum()) * runs
    rounds = stalls = 0
    while stalls < 2 and state.error > _EXACT * variation > 0:
        left = best.error / variation
        if stalls and left <= _GOOD:
            break  # only a wide search gains much after a stall, and a good fit does not need one
        wide = (rounds == 1 and left > _POOR) or stalls > 0
        rounds += 1
        # Time grows with the square of the terms, so only a fit that needs them gets many.
        most = min(runs // 2, max(_ENOUGH_TERMS, runs // 8 if left > _GOOD else 0))
        state = _improve(points, targets, state, wide, most, _EXACT * variation)
        stalls = 0 if state.error < _PROGRESS * best.error else stalls + 1
        if state.error < best.error:
            best = state
    return best.terms
