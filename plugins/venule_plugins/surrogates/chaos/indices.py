"""Sobol indices of a fitted polynomial, with intervals for those of the model behind it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from venule.contracts.arrays import Bools, Floats
from venule_plugins.surrogates.chaos.basis import Terms
from venule_plugins.surrogates.chaos.fit import Fit, Polynomial, average
from venule_plugins.surrogates.chaos.regression import leave_one_out
from venule_plugins.surrogates.outputs import share, with_whole

_TAME = 0.3


def _members(terms: Terms) -> Bools:
    """The terms that count towards each first-order and each total index, (2, d, p)."""
    involved = terms.T > 0
    return np.array([involved & (involved.sum(axis=0) == 1), involved])


def _variances(polynomial: Polynomial) -> Floats:
    """The variance of each term, (p, 1 + points)."""
    variances = with_whole(polynomial.coefficients**2)
    variances[0] = 0
    return variances


def _indices(polynomial: Polynomial) -> Floats:
    variances = _variances(polynomial)
    return share(_members(polynomial.terms) @ variances, variances.sum(axis=0))


def _distance(one: Polynomial, other: Polynomial) -> Floats:
    """The variance of the difference of two polynomials, (1 + points,)."""
    half = average([one, Polynomial(other.terms, -other.coefficients)])
    return np.asarray(4 * _variances(half).sum(axis=0))


def pair_indices(polynomial: Polynomial) -> Floats:
    """The share of variance in terms of exactly two inputs, (d, d)."""
    involved = polynomial.terms.T > 0
    variances = _variances(polynomial)[:, 0]
    pairs: Floats = np.where(involved & (involved.sum(axis=0) == 2), variances, 0.0) @ involved.T
    np.fill_diagonal(pairs, 0)
    return share(pairs, np.asarray(variances.sum()))


def _influences(fit: Fit, targets: Floats) -> tuple[Floats, Floats]:
    """Factors (p, m) and (m, points) whose products are each run's effect on the coefficients.

    The residuals keep their pattern over the runs, but take the size of the errors on unseen
    runs. They are enlarged further to stand for the error of extrapolation, which is systematic
    and so does not shrink with the number of runs.
    """
    weights, leverage = fit.regression.influence
    terms, rows = weights.shape
    runs = len(targets)
    residuals = targets[:rows] - fit.polynomial(fit.regression.points[:rows])
    residuals = leave_one_out(residuals, leverage)
    size = share((fit.errors**2).mean(axis=0), (residuals**2).mean(axis=0))
    systematic = (1 - 1 / fit.amplification) ** 2 * runs / terms
    return weights, residuals * np.sqrt(size * (1 + systematic) * runs / rows)


def _sampling_variance(fit: Fit, value: Floats, weights: Floats, residuals: Floats) -> Floats:
    """The variance of each index that follows from that of the coefficients (delta method)."""
    coefficients = fit.polynomial.coefficients[: len(weights)]
    members = _members(fit.regression.terms)
    variance = _variances(fit.polynomial).sum(axis=0)
    on_all = weights[1:].T @ coefficients[1:] * residuals
    on_whole = on_all.sum(axis=1)
    out = np.zeros_like(value)
    for kind, i in zip(*np.nonzero(members.any(axis=2)), strict=True):
        chosen, index = members[kind, i], value[kind, i]
        on_part = weights[chosen].T @ coefficients[chosen] * residuals
        out[kind, i, 0] = ((on_part.sum(axis=1) - index[0] * on_whole) ** 2).sum()
        on_part -= index[1:] * on_all
        out[kind, i, 1:] = np.einsum("nk,nk->k", on_part, on_part)
    return share(4 * out, variance**2)


def index_bounds(
    fit: Fit, targets: Floats, alternatives: Sequence[Polynomial]
) -> tuple[Floats, Floats, Floats]:
    """Indices and the ends of their 95 % intervals, each (2, d, 1 + points).

    An interval allows for five things:

    - the error of the coefficients;
    - the disagreement between fits that chose other terms;
    - the ``alternatives``, which differ where there are no runs;
    - the variance left unexplained, all or none of which may belong to the input;
    - terms that may be there by luck, which do not count towards the lower end.
    """
    polynomial = fit.polynomial
    value = _indices(polynomial)
    variances = _variances(polynomial)
    members = _members(polynomial.terms)
    weights, residuals = _influences(fit, targets)

    spread = _sampling_variance(fit, value, weights, residuals)
    spread += sum((_indices(rival) - value) ** 2 for rival in fit.rivals) / max(len(fit.rivals), 1)
    below = above = stdtrit(max(len(targets) - len(weights), 1), 0.975) * np.sqrt(spread)

    squares = with_whole(fit.errors**2)
    unexplained = squares.mean(axis=0) + 2 * squares.std(axis=0) / np.sqrt(len(squares))
    unexplained *= fit.amplification
    if alternatives:
        shifts = np.array([_indices(other) - value for other in alternatives])
        mean, reach = shifts.mean(axis=0), 2.5 * shifts.std(axis=0)
        below = np.hypot(below, np.maximum(reach - mean, 0))
        above = np.hypot(above, np.maximum(reach + mean, 0))
        # Polynomials that all blow up along one input agree on its index, and on nothing else.
        gap = np.mean([_distance(polynomial, other) for other in alternatives], axis=0)
        unexplained += np.maximum(gap - _TAME * variances.sum(axis=0), 0)
    whole = variances.sum(axis=0) + unexplained

    noise = with_whole(weights**2 @ residuals**2)
    # The largest squared z-score to expect among all the terms that could have been tried.
    luck = ndtri(0.005 / (len(weights) * value.shape[1])) ** 2
    certain = np.zeros_like(variances)
    certain[: len(noise)] = variances[: len(noise)] > luck * noise
    low = share(members @ (variances * certain), whole) - below
    high = share(members @ variances + unexplained, whole) + above
    return value, low, np.where(variances.any(axis=0), high, 1)
