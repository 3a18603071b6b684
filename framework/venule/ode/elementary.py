"""Elementary functions as branch-free polynomials, good to about 1e-12.

A call into the C library would serve one lane at a time. Each function here reduces its
argument to a short range and sums a series there.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from venule.ode.expression import Node, apply, larger, magnitude, rebuild, smaller, transform, where


def _split(digits: str) -> tuple[float, float]:
    """A constant as a short head, whose small multiples are exact, and the remainder."""
    head = float(np.float32(digits))
    return head, float(Decimal(digits) - Decimal(head))


_LN2 = _split("0.693147180559945309417232121458")
_PI = _split("3.141592653589793238462643383279")


def _economised(taylor: Sequence[float], low: float, high: float, terms: int) -> list[float]:
    """A Taylor series cut down to fewer terms for a short range, by way of Chebyshev's."""
    series = Polynomial(taylor).convert(domain=[low, high], kind=Chebyshev).truncate(terms)
    return [float(c) for c in series.convert(kind=Polynomial).coef]


_EXPM1 = _economised([1 / math.factorial(n + 1) for n in range(16)], -0.35, 0.35, 9)
_ARTANH = _economised([2 / (2 * n + 1) for n in range(16)], 0, 0.03, 6)
_SIN = _economised([(-1) ** n / math.factorial(2 * n + 1) for n in range(16)], 0, 2.47, 7)
_ARCTAN = _economised([(-1) ** n / (2 * n + 1) for n in range(24)], 0, 0.172, 9)


def _series(x: Any, coefficients: Sequence[Any]) -> Any:
    """Sum a polynomial by Estrin's scheme, whose products need not wait for one another."""
    while len(coefficients) > 1:
        pairs = itertools.zip_longest(coefficients[::2], coefficients[1::2], fillvalue=0.0)
        coefficients, x = [even + odd * x for even, odd in pairs], x * x
    return coefficients[0]


def _exponential_parts(x: Any) -> tuple[Any, Any]:
    """Return 2^k and exp(r) − 1, where x = k ln 2 + r."""
    x = smaller(larger(x, -708), 709.4)
    k = np.floor(x * (1 / math.log(2)) + 0.5)
    r = x - k * _LN2[0] - k * _LN2[1]
    return apply("two_to_the", k), r * _series(r, _EXPM1)


def _exp(x: Any) -> Any:
    scale, rest = _exponential_parts(x)
    return where(x > 709.4, math.inf, where(x < -708, 0.0, scale * rest + scale))


def _expm1(x: Any) -> Any:
    scale, rest = _exponential_parts(x)
    return where(x > 709.4, math.inf, scale * rest + (scale - 1))


def _tanh(x: Any) -> Any:
    scale, rest = _exponential_parts(2 * x)
    grown = scale * rest + (scale - 1)
    return grown / (grown + 2)


def _log(x: Any) -> Any:
    k = apply("exponent", x * math.sqrt(2))
    mantissa = x * apply("two_to_the", -k)
    s = (mantissa - 1) / (mantissa + 1)
    value = k * math.log(2) + s * _series(s * s, _ARTANH)
    return where(x > 0, where(x < 6e307, value, math.inf), where(x == 0, -math.inf, math.nan))


def _log1p(x: Any) -> Any:
    rounded = 1 + x
    return _log(rounded) + where(magnitude(x) < 0.5, (x - (rounded - 1)) * (2 - rounded), 0.0)


def _is_odd(whole: Any) -> Any:
    return np.floor(whole * 0.5) * 2 != whole


def _power(base: Any, exponent: Any) -> Any:
    if exponent.operation == "constant" and not exponent.value.is_integer():
        return _exp(exponent * _log(base))
    size = where(exponent == 0, 1.0, _exp(exponent * _log(magnitude(base))))
    signed = where(np.floor(exponent) == exponent, where(_is_odd(exponent), -size, size), math.nan)
    return where(base < 0, signed, size)


def _sine(x: Any, lead: float) -> Any:
    """Return sin(x + lead·π)."""
    turns = np.floor(x * (1 / math.pi) + (lead + 0.5))
    r = x - (turns - lead) * _PI[0] - (turns - lead) * _PI[1]
    value = smaller(larger(r * _series(r * r, _SIN), -1), 1)
    return where(_is_odd(turns), -value, value)


def _arctan(x: Any) -> Any:
    size = magnitude(x)
    far, middle = size > math.tan(3 * math.pi / 8), size > math.tan(math.pi / 8)
    r = where(far, -1, where(middle, size - 1, size)) / where(far, size, where(middle, size + 1, 1))
    offset = where(far, math.pi / 2, where(middle, math.pi / 4, 0.0))
    value = offset + r * _series(r * r, _ARCTAN)
    return where(x < 0, -value, value)


def _floor_divide(a: Any, b: Any) -> Any:
    """As Python's ``//``. The quotient may have been rounded up to a whole number."""
    whole = np.floor(a / b)
    return where(apply("fma", -whole, b, a) * np.sign(b) < 0, whole - 1, whole)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "maximum": lambda a, b: where(b == b, larger(a, b), b),
    "minimum": lambda a, b: where(b == b, smaller(a, b), b),
    "floor_divide": _floor_divide,
    "exp": _exp,
    "expm1": _expm1,
    "tanh": _tanh,
    "log": _log,
    "log1p": _log1p,
    "power": _power,
    "sin": lambda x: _sine(x, 0.0),
    "cos": lambda x: _sine(x, 0.5),
    "arctan": _arctan,
}


def expand(roots: Sequence[Node]) -> list[Node]:
    """The same expressions in operations that a processor has for whole vectors."""

    def rule(node: Node, operands: list[Node]) -> Any:
        function = _FUNCTIONS.get(node.operation)
        return function(*operands) if function else rebuild(node, operands)

    return transform(roots, rule)
