"""The terms worth trying next, found without listing a basis.

A candidate is a *stem* times a *factor*. Stems are the active terms, and each of them with one
input taken out. Factors are the polynomials of one input, up to a little beyond its highest
active degree. One matrix product gives the correlation of every candidate with the residual.

Among thousands of candidates some correlate by luck, so each has a *price*: the squared z-score
that it must reach to be taken. It is low where the stem and the factor have proved useful.
"""

import math
from functools import lru_cache
from typing import final

import numpy as np

from venule.compiling import compiled
from venule.contracts.arrays import Floats
from venule_plugins.surrogates.chaos.basis import MAX_DEGREE, Points, Terms, distinct, full_basis

LEAST_PRICE = 1.0
_LEAST_POOL = 20
_AHEAD = 2  # an even or odd function uses every second degree
_WIDE_AHEAD = 8
_WIDE_STEMS = 500
_WIDE_FACTORS = 100
_DIRECTIONS = 3
_TINY = 1e-300


@lru_cache(maxsize=4)
def _low_order_terms(inputs: int) -> Terms:
    fitting = (z for z in range(2, 7) if math.comb(inputs + z, z) <= _WIDE_STEMS)
    return full_basis(inputs, max(fitting, default=1))


@compiled
def _price_cells(by_stem: Floats, by_factor: Floats, prices: Floats) -> None:
    """The first two arguments have two rows of logarithms: of use, and of visibility."""
    for s in range(prices.shape[0]):
        for f in range(prices.shape[1]):
            rarity = max(-by_stem[0, s] - by_factor[0, f], 0.0)
            faintness = min(max(1.5 - by_stem[1, s] - by_factor[1, f], 0.0), 7.0)
            prices[s, f] = LEAST_PRICE + 0.75 * rarity + 1.5 * faintness


@final
class Neighbourhood:
    """The grid of stems and factors around the active ``terms``.

    A ``wide`` one adds every low-order stem and higher factors. It finds interactions whose
    inputs do nothing alone, and fast oscillations.
    """

    def __init__(self, terms: Terms, wide: bool) -> None:
        inputs = terms.shape[1]
        self._terms = terms
        # A term of several inputs is in several cells of the grid, one for each of its inputs.
        self._cell_term, taken = np.nonzero(terms)
        cells = len(taken)
        shortened = terms[self._cell_term]
        shortened[np.arange(cells), taken] = 0
        extra = _low_order_terms(inputs) if wide else terms[:0]
        self._stems, where = distinct(np.concatenate([terms, shortened, extra]))
        self._cell_stem = where[len(terms) : len(terms) + cells]

        ahead = max(min(_WIDE_AHEAD, _WIDE_FACTORS // inputs) * wide, _AHEAD)
        reach = np.minimum(terms.max(axis=0).astype(int) + ahead, MAX_DEGREE)
        self._input, self._below = np.nonzero(np.arange(reach.max()) < reach[:, None])
        self._factors = np.zeros((len(self._input), inputs), np.uint8)
        self._factors[np.arange(len(self._input)), self._input] = self._below + 1
        self._cell_factor = (reach.cumsum() - reach)[taken] + terms[self._cell_term, taken] - 1

    def pool(self, points: Points, coefficients: Floats, residuals: Floats) -> tuple[Terms, Floats]:
        """The active terms followed by the most promising candidates, and the price of each."""
        unexplained = float((residuals**2).sum()) / len(points)
        stem, factor = self._expected(coefficients, unexplained, len(points))
        prices = self._prices(stem * (len(points) / unexplained), factor)
        wanted = max(_LEAST_POOL, len(self._terms) // 2)
        pool, price = self._best(wanted, self._pulls(points, residuals) / prices, prices)
        # An active term's price is above that of staying, lest it come and go for ever.
        return pool, np.concatenate([np.full(len(self._terms), LEAST_PRICE + 1), price])

    def likeliest(
        self, wanted: int, coefficients: Floats, unexplained: float, runs: int
    ) -> tuple[Terms, Floats]:
        """The active terms followed by the candidates likely to be largest, and their variances."""
        expected = np.outer(*self._expected(coefficients, unexplained, runs))
        return self._best(wanted, expected.copy(), expected)

    def _best(self, wanted: int, scores: Floats, labels: Floats) -> tuple[Terms, Floats]:
        """The active terms, then the candidates that score highest, and their cells' labels."""
        scores[self._stems[:, self._input] > 0] = 0
        scores[self._cell_stem, self._cell_factor] = 0
        order = -scores.ravel()
        count = min(2 * wanted, order.size)  # a candidate may fill several cells
        best = np.argpartition(order, count - 1)[:count]
        best = best[np.argsort(order[best])]
        stem, factor = np.divmod(best[order[best] < 0], len(self._factors))
        found = self._stems[stem] + self._factors[factor]
        terms, where = distinct(np.concatenate([self._terms, found]))
        label = np.empty(len(terms))
        active = len(self._terms)
        label[where[active:][::-1]] = labels[stem, factor][::-1]  # its best cell is written last
        return terms[: active + wanted], label[active : active + wanted]

    def _pulls(self, points: Points, residuals: Floats) -> Floats:
        """In proportion to each cell's squared correlation with the residuals."""
        if residuals.shape[1] > _DIRECTIONS:
            residuals = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -_DIRECTIONS:]
        factors = points.evaluate(self._factors)
        factors /= np.sqrt(np.einsum("fn,fn->f", factors, factors)).clip(_TINY)[:, None]
        # Single precision is twice as fast, and this only ranks candidates for the exact test.
        weighted = np.multiply(factors, residuals.T[:, None, :], dtype=np.float32)
        weighted = weighted.reshape(-1, len(points)).T
        pulls = [block @ weighted for block in points.batches(self._stems, np.float32)]
        by_direction = np.square(np.concatenate(pulls), dtype=float)
        return np.asarray(by_direction.reshape(len(self._stems), -1, len(factors)).sum(axis=1))

    def _prices(self, stem: Floats, factor: Floats) -> Floats:
        """Prices rise as a cell's stem and factor get rarer, and as it gets less likely to show.

        ``stem`` times ``factor`` is its expected variance over the least that the runs can detect.
        """
        stem_uses = np.bincount(self._cell_stem, minlength=len(stem)) + 0.5
        factor_uses = np.bincount(self._cell_factor, minlength=len(factor)) + 0.5
        prices = np.empty((len(stem), len(factor)))
        by_stem = np.log([stem_uses / (len(self._cell_term) + 1), stem])
        _price_cells(by_stem, np.log([factor_uses, factor]), prices)
        return prices

    def _expected(
        self, coefficients: Floats, unexplained: float, runs: int
    ) -> tuple[Floats, Floats]:
        """Numbers by stem and by factor, whose products guess at each cell's variance.

        In a product of functions of one input each, a term's variance is in proportion to that
        of its stem times that of its factor. The guess does not look at the cell's correlation.
        """
        visible = unexplained / runs
        variances = (coefficients**2).sum(axis=1)
        variances[0] = 0
        whole = variances.sum() + unexplained
        ranks = np.bincount(self._cell_term, minlength=len(variances))
        interacting = variances[ranks > 1].sum() + unexplained
        by_cell = variances[self._cell_term]

        stem = 0.3 * np.bincount(self._cell_stem, by_cell, len(self._stems)) + visible
        stem[: len(variances)] += variances
        stem *= math.sqrt(interacting / whole) / whole
        stem[0] = 1

        factor = np.bincount(self._cell_factor, by_cell, len(self._factors)) + visible
        inherited = 0.05 * factor
        for step in range(1, _AHEAD + 1):
            from_lower = inherited[:-step] * (self._below[step:] >= step)
            factor[step:] = np.maximum(factor[step:], from_lower)
        return stem, np.asarray(factor)
