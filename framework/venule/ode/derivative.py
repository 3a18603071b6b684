"""Exact derivatives of an expression graph, by the forward chain rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from venule.ode.expression import Node, smaller, transform, where


def derivative(roots: Sequence[Node], variable: Node) -> list[Node]:
    """The derivative of each root with respect to one input."""
    return transform(roots, lambda node, slopes: node is variable or _chain(node, slopes))


def jacobian(roots: Sequence[Node], variables: Sequence[Node]) -> list[list[Node]]:
    """A row for each root and a column for each variable."""
    return [list(row) for row in zip(*(derivative(roots, v) for v in variables), strict=True)]


def _chain(node: Node, slopes: list[Node]) -> Any:
    if all(slope.is_constant(0) for slope in slopes):
        return 0.0
    a, b, da, db = node.operands[0], node.operands[-1], slopes[0], slopes[-1]
    match node.operation:
        case "add":
            return da + db
        case "subtract":
            return da - db
        case "negative":
            return -da
        case "multiply":
            return da * b + a * db
        case "divide":
            return (da - node * db) * (1 / b)
        case "where":
            return where(a, slopes[1], db)
        # Roots are infinitely steep at 0, where a shut valve's sqrt(max(dp, 0)) sits.
        case "sqrt":
            return da * where(node == 0, 0.0, 0.5 / node)
        case "power":
            by_base = where(a == 0, b == 1, b * node / a)
            return da * by_base + db * where(a == 0, 0.0, node * np.log(a))
        case "exp":  # kept finite, so that 1 / (1 + exp(a)) has a slope where exp overflows
            return da * smaller(node, 1e150)
        case "expm1":
            return da * (node + 1)
        case "log":
            return da * (1 / a)
        case "log1p":
            return da * (1 / (1 + a))
        case "sin":
            return da * np.cos(a)
        case "cos":
            return da * -np.sin(a)
        case "tanh":
            return da * (1 - node * node)
        case "arctan":
            return da * (1 / (1 + a * a))
    return 0.0  # conditions and floor are flat
