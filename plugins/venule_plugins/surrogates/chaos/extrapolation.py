"""Other polynomials that the runs allow, where the runs do not reach.

In a lost region or the tail of an input, a term that was left out can be large and yet hardly
show at any run, because the terms that were kept imitate it there. No error measured on the runs
reveals this. So the likeliest missing terms get a prior, and polynomials are drawn from the
posterior: they all fit the runs, and their indices differ as much as the runs leave open.
"""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from venule.contracts.arrays import Floats
from venule_plugins.surrogates.chaos.candidates import Neighbourhood
from venule_plugins.surrogates.chaos.fit import Fit, Polynomial
from venule_plugins.surrogates.chaos.regression import cholesky, gram

_MISSING_TERMS = 300
_DRAWS = 24
_BOLDNESS = 3.0  # widens the prior, as true coefficients scatter widely about the guess


def alternatives(fit: Fit, targets: Floats, generator: np.random.Generator) -> list[Polynomial]:
    """Polynomials that fit the (n, points) targets about as well as ``fit`` does."""
    points, kept = fit.regression.points, fit.regression.terms
    noise = np.maximum((fit.errors**2).mean(axis=0), 1e-20 * targets.var(axis=0))
    coefficients = fit.polynomial.coefficients[: len(kept)]
    terms, prior = Neighbourhood(kept, wide=False).likeliest(
        _MISSING_TERMS, coefficients, float(noise.sum()), len(points)
    )
    precision = gram(points, terms)
    missing = np.arange(len(kept), len(terms))
    precision[missing, missing] += noise.sum() / (_BOLDNESS * prior)
    root = cholesky(precision)
    mean = cho_solve((root, False), points.project(terms, targets))
    draws = solve_triangular(root, generator.standard_normal((len(terms), _DRAWS)))
    return [Polynomial(terms, mean + np.outer(draw, np.sqrt(noise))) for draw in draws.T]
