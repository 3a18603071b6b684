"""A search for the few terms that matter, among far too many to list.

Each round multiplies *stems* (the active terms, and each with one input taken out) by *factors*
(one input's polynomials, a little beyond its highest active degree). One matrix product gives
the correlation of all these products with the residual. The best of them join a pool, in which
terms are added and dropped by exact least squares. The leave-one-out error ends the search.
"""

import math
from functools import lru_cache
from typing import final

import numba
import numpy as np

from venule.contracts.arrays import Bools, Floats
from venule_plugins.surrogates.chaos.basis import (
    MAX_DEGREE,
    Points,
    Terms,
    constant_term,
    distinct,
    full_basis,
)
from venule_plugins.surrogates.chaos.regression import amplification, invert, leave_one_out

P = dict(
    base=3.0,
    prior=1.0,
    keep=3.0,
    dof=1.5,
    pool=1.0,
    minpool=32,
    gain=0.95,
    amp=0.5,
    frac=0.5,
    most=400,
    pat=1,
    floor=1e-12,
    ahead=2,
    kap=1.0,
)
_WIDE_STEMS = 500


@numba.njit(cache=True, nogil=True)
def _stepwise(
    swept: Floats,
    active: Bools,
    price: Floats,
    runs: int,
    most: int,
    dof: float,
    keep: float,
    floor: float,
) -> None:
    size = len(active)
    width = swept.shape[1]
    count = 0
    for t in range(size):
        count += active[t]
    pivot_row = np.empty(width)
    for _ in range(2 * size):
        left = 0.0
        for k in range(size, width):
            left += swept[k, k]
        noise = max(left, floor) / max(runs - dof * count, 1.0)
        chosen, best = 0, 0.0
        for t in range(1, size):
            change = 0.0
            for k in range(size, width):
                change += swept[t, k] ** 2
            if active[t]:
                worth = 1e300 * (keep * noise + change / swept[t, t])
            elif count < most and swept[t, t] > 1e-7 * runs:
                worth = change / swept[t, t] - price[t] * noise
            else:
                continue
            if worth > best:
                chosen, best = t, worth
        if not chosen:
            return
        pivot = swept[chosen, chosen]
        sign = -1.0 if active[chosen] else 1.0
        for k in range(width):
            pivot_row[k] = swept[chosen, k]
        for t in range(width):
            row, ratio = swept[t], pivot_row[t] / pivot
            for k in range(width):
                row[k] -= ratio * pivot_row[k]
        for k in range(width):
            swept[chosen, k] = swept[k, chosen] = sign * pivot_row[k] / pivot
        swept[chosen, chosen] = -1 / pivot
        active[chosen] = not active[chosen]
        count += 1 if active[chosen] else -1


@lru_cache(maxsize=4)
def _low_order_terms(inputs: int) -> Terms:
    degree = 1
    while degree < 10 and math.comb(inputs + degree + 1, inputs) <= _WIDE_STEMS:
        degree += 1
    return full_basis(inputs, degree)


@final
class _State:
    """A least-squares fit, with what the next round needs of it."""

    def __init__(self, terms: Terms, columns: Floats, gram: Floats, targets: Floats) -> None:
        self.terms, self.columns, self.gram = terms, columns, gram
        self.inverse = invert(gram)
        weights = self.inverse @ columns
        self.coefficients = weights @ targets
        self.coefficients += weights @ (targets - columns.T @ self.coefficients)
        self.residuals = targets - columns.T @ self.coefficients
        errors = leave_one_out(self.residuals, np.einsum("pn,pn->n", weights, columns))
        self.error = (
            float((errors**2).sum()) * amplification(self.inverse, len(targets)) ** P["amp"]
        )


def _candidates(points: Points, state: _State, noise: float, wide: bool) -> tuple[Terms, Floats]:
    terms, inputs = state.terms, points.inputs
    term, held = np.nonzero(terms)
    shortened = terms[term]
    shortened[np.arange(len(term)), held] = 0
    extra = _low_order_terms(inputs) if wide else terms[:0]
    stems, where = distinct(np.vstack([terms, shortened, extra]))
    stem_of = where[len(terms) : len(terms) + len(term)]

    reach = np.minimum(
        terms.max(axis=0) + (8 if wide and inputs < 12 else P["ahead"]), MAX_DEGREE
    ).astype(int)
    varied, degree = np.nonzero(np.arange(MAX_DEGREE) < reach[:, None])
    factors = np.zeros((len(varied), inputs), np.uint8)
    factors[np.arange(len(varied)), varied] = degree + 1
    factor_of = (np.cumsum(reach) - reach)[held] + terms[term, held] - 1

    residuals = state.residuals
    if residuals.shape[1] > 3:
        residuals = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -3:]
    table = points.evaluate(factors)
    table /= np.sqrt(np.einsum("fn,fn->f", table, table))[:, None] + 1e-300
    pulls = (table * residuals.T[:, None, :]).reshape(-1, len(points)).T
    scores = np.vstack([(block @ pulls) ** 2 for block in points.batches(stems)])
    scores = scores.reshape(len(stems), -1, len(factors)).sum(axis=1) / noise

    by_stem = np.log(np.bincount(stem_of, minlength=len(stems)) + 0.5)
    by_factor = np.log(np.bincount(factor_of, minlength=len(factors)) + 0.5)
    prices = (
        np.maximum(np.log(len(term) + 1) - by_stem[:, None] - by_factor, 0) * P["prior"] + P["base"]
    )
    scores /= prices
    scores[stems[:, varied] > 0] = 0
    scores[stem_of, factor_of] = 0
    scores[:, :] *= 1
    count = min(int(2 * max(P["minpool"], P["pool"] * len(terms))), scores.size)
    flat = scores.ravel()
    best = np.argpartition(-flat, count - 1)[:count]
    best = best[np.argsort(-flat[best])]
    best = best[flat[best] > 0]
    stem, factor = np.divmod(best, len(factors))
    pool, where = distinct(np.vstack([terms, stems[stem] + factors[factor]]))
    price = np.full(len(pool), np.inf)
    np.minimum.at(price, where[len(terms) :], prices[stem, factor])
    size = len(terms) + count // 2
    return pool[:size], price[:size]


def _improve(points: Points, targets: Floats, state: _State, floor: float, wide: bool) -> _State:
    runs, held = len(points), len(state.terms)
    noise = max(float((state.residuals**2).sum()), floor) / runs
    pool, price = _candidates(points, state, noise, wide)
    price[:held] = P["keep"] + 1
    size = len(pool)
    columns = np.vstack([state.columns, points.evaluate(pool[held:]), state.residuals.T])
    gram = np.empty((len(columns), len(columns)))
    gram[:held, :held] = state.gram
    gram[held:] = columns[held:] @ columns.T
    gram[:held, held:] = gram[held:, :held].T

    swept = np.empty_like(gram)
    swept[:held, :held] = -state.inverse
    swept[:held, held:] = state.inverse @ gram[:held, held:]
    swept[held:, held:] = gram[held:, held:] - gram[held:, :held] @ swept[:held, held:]
    novel = np.maximum(swept.diagonal()[held:size], 1e-9)
    price[held:] += P["kap"] * np.log(
        np.maximum((1 + (swept[:held, held:size] ** 2).sum(axis=0)) * runs / novel, 1)
    )
    swept[:held, size:] = state.coefficients
    swept[held:, :held] = swept[:held, held:].T
    active = np.arange(size) < held
    _stepwise(
        swept,
        active,
        price,
        runs,
        int(min(P["frac"] * runs, P["most"])),
        P["dof"],
        P["keep"],
        floor,
    )
    kept = np.flatnonzero(active)
    return _State(pool[kept], columns[kept], gram[kept][:, kept], targets)


def pursue(points: Points, targets: Floats, start: Terms | None = None) -> Terms:
    """Choose terms for (n, k) targets, beginning with ``start`` or the constant alone."""
    terms = constant_term(points.inputs) if start is None else start
    columns = points.evaluate(terms)
    best = state = _State(terms, columns, columns @ columns.T, targets)
    variation = float(targets.var(axis=0).sum()) * len(points)
    stalls = 0
    while best.error > P["floor"] * variation > 0 and stalls <= P["pat"]:
        wide = stalls > 0 and best.error > 1e-3 * variation
        state = _improve(points, targets, state, 1e-2 * P["floor"] * variation, wide)
        stalls = 0 if state.error < P["gain"] * best.error else stalls + 1
        if state.error < best.error:
            best = state
    return best.terms
