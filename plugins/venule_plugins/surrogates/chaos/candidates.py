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

from venule.contracts.arrays import Floats
from venule_plugins.surrogates.chaos.basis import MAX_DEGREE, Points, Terms, distinct, full_basis

LEAST_PRICE = 1.0
_LEAST_POOL = 20
_AHEAD = 2  # an even or odd function uses every second degree
_WIDE_AHEAD = 8
_WIDE_STEMS = 500
_WIDE_FACTORS = 100
_DIRECTIONS = 3


@lru_cache(maxsize=4)
def _low_order_terms(inputs: int) -> Terms:
    fitting = (z for z in range(2, 7) if math.comb(inputs + z, z) <= _WIDE_STEMS)
    return full_basis(inputs, max(fitting, default=1))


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
        prices = self._prices(coefficients, residuals)
        scores = self._pulls(points, residuals) / prices
        scores[self._stems[:, self._input] > 0] = 0
        scores[self._cell_stem, self._cell_factor] = 0

        active = len(self._terms)
        wanted = max(_LEAST_POOL, active // 2)
        order = -scores.ravel()
        count = min(2 * wanted, order.size)  # a candidate may fill several cells
        best = np.argpartition(order, count - 1)[:count]
        best = best[np.argsort(order[best])]
        stem, factor = np.divmod(best[order[best] < 0], len(self._factors))
        found = self._stems[stem] + self._factors[factor]
        pool, where = distinct(np.concatenate([self._terms, found]))
        price = np.full(len(pool), np.inf)
        price[:active] = LEAST_PRICE + 1  # above the price of staying, lest a term come and go
        np.minimum.at(price, where[active:], prices[stem, factor])
        return pool[: active + wanted], price[: active + wanted]

    def _pulls(self, points: Points, residuals: Floats) -> Floats:
        """In proportion to each cell's squared correlation with the residuals."""
        if residuals.shape[1] > _DIRECTIONS:
            residuals = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -_DIRECTIONS:]
        factors = points.evaluate(self._factors)
        lengths = np.einsum("fn,fn->f", factors, factors)
        weighted = (factors * residuals.T[:, None, :]).reshape(-1, len(points)).T
        pulls = np.concatenate([block @ weighted for block in points.batches(self._stems)]) ** 2
        by_cell: Floats = pulls.reshape(len(pulls), -1, len(factors)).sum(axis=1)
        return by_cell / np.maximum(lengths, 1e-300)

    def _prices(self, coefficients: Floats, residuals: Floats) -> Floats:
        """Prices rise with how rare a cell's stem and factor are, and how little they carry."""
        stems, factors = len(self._stems), len(self._factors)
        stem_uses = np.bincount(self._cell_stem, minlength=stems) + 0.5
        factor_uses = np.bincount(self._cell_factor, minlength=factors) + 0.5
        rarity = np.log((len(self._cell_term) + 1) / stem_uses)[:, None] - np.log(factor_uses)
        return np.asarray(
            LEAST_PRICE
            + 0.75 * np.maximum(rarity, 0)
            + 1.5 * np.clip(1.5 - self._expected_size(coefficients, residuals), 0, 7)
        )

    def _expected_size(self, coefficients: Floats, residuals: Floats) -> Floats:
        """The logarithm of a guess at each cell's variance, over the least that could be seen.

        In a product of functions of one input each, a term's variance is in proportion to that
        of its stem times that of its factor.
        """
        unexplained = float((residuals**2).sum()) / len(residuals)
        visible = unexplained / len(residuals)
        variances = (coefficients**2).sum(axis=1)
        variances[0] = 0
        whole = variances.sum() + unexplained
        interacting = variances[np.count_nonzero(self._terms, axis=1) > 1].sum() + unexplained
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
        return np.asarray(np.log(stem)[:, None] + np.log(factor / visible))
