"""The polynomials and least squares, against NumPy, SciPy and brute force."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from venule.contracts.distributions import LogNormal, LogUniform, Normal, SciPyDistribution, Uniform
from venule_plugins.surrogates.chaos.basis import bases, distinct, full_basis
from venule_plugins.surrogates.chaos.regression import Regression, leave_one_out

DEGREES = np.arange(7)[:, None]


def test_classical_families():
    x = np.linspace(0.1, 3, 9)
    legendre = special.eval_legendre(DEGREES, x / 2 - 1) * np.sqrt(2 * DEGREES + 1)
    hermite = special.eval_hermitenorm(DEGREES, np.log(x)) / np.sqrt(special.factorial(DEGREES))
    for law, expected in ((Uniform(0, 4), legendre), (LogNormal(0, 1), hermite)):
        found = bases([law])[0].at(x[:, None]).evaluate(full_basis(1, 6))
        assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    "law", [Normal(5, 2, 4, 9), LogUniform(0.01, 1), SciPyDistribution(stats.beta(2, 3))], ids=str
)
def test_every_basis_is_orthonormal(law):
    nodes, weights = special.roots_sh_legendre(2000)
    for basis in bases([law]):
        columns = basis.at(law.quantile(nodes)[:, None]).evaluate(full_basis(1, 6))
        assert (columns * weights) @ columns.T == pytest.approx(np.eye(7), abs=1e-5)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 7), st.integers(1, 5))
def test_the_full_basis_has_each_term_once(inputs, degree):
    terms = full_basis(inputs, degree)
    assert len(terms) == math.comb(inputs + degree, degree)
    assert terms.sum(axis=1).max() == degree
    once, where = distinct(np.vstack([terms, terms[::-1]]))
    assert np.array_equal(once, terms)
    assert np.array_equal(once[where[len(terms) :]], terms[::-1])


def test_leave_one_out_equals_refitting():
    dice = np.random.default_rng(0)
    points = bases([Uniform(0, 1)] * 2)[0].at(dice.random((30, 2)))
    targets = dice.normal(size=(30, 1))
    regression = Regression(points, full_basis(2, 3))
    columns = points.evaluate(regression.terms).T
    refitted = [
        columns[n] @ np.linalg.lstsq(np.delete(columns, n, 0), np.delete(targets, n, 0))[0]
        for n in range(30)
    ]
    errors = leave_one_out(regression.residuals(targets), regression.leverage)
    assert errors == pytest.approx(targets - refitted)
