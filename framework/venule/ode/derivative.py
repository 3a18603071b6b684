"""Exact derivatives of an expression graph, by the forward chain rule."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from venule.ode.expression import CONDITIONS, Node, as_node, fold, smaller, transform, where

Row = dict[int, Node]
"""The entries of a sparse matrix's row that are not zero, by column."""

_WIDEST = 24  # entries in the gradient of an intermediate value


class Jacobian(NamedTuple):
    """A row for each function, and one for each intermediate value that depends on many variables.

    Those values have the columns after the variables'. So a total that every rate reads, such as
    a population's size, adds a row and a column instead of making the matrix dense.
    """

    rows: list[Row]
    intermediates: list[Row]


def derivative(roots: Sequence[Node], slopes: Mapping[Any, Any]) -> list[Node]:
    """The rate of change of each root, when the named inputs change at these rates."""

    def rule(node: Node, operands: list[Node]) -> Any:
        return slopes.get(node.value, 0.0) if node.operation == "input" else chain(node, operands)

    return transform(roots, rule)


def jacobian(roots: Sequence[Node], variables: Sequence[Node]) -> Jacobian:
    """The derivatives of the roots with respect to these inputs, in one sweep."""
    zero, one = as_node(0.0), as_node(1.0)
    columns = {id(variable): column for column, variable in enumerate(variables)}
    intermediates: list[Row] = []

    def gradient(node: Node, operands: list[Row]) -> Row:
        if id(node) in columns:
            return {columns[id(node)]: one}
        row = {}
        for column in dict.fromkeys(column for operand in operands for column in operand):
            slope = as_node(chain(node, [operand.get(column, zero) for operand in operands]))
            if not slope.is_constant(0):
                row[column] = slope
        if len(row) <= _WIDEST:
            return row
        intermediates.append(row)
        return {len(variables) + len(intermediates) - 1: one}

    gradients = fold(roots, gradient)
    return Jacobian([gradients[id(root)] for root in roots], intermediates)


def chain(node: Node, slopes: list[Node]) -> Any:
    """The slope of a node, from those of its operands."""
    if node.operation in CONDITIONS or all(slope.is_constant(0) for slope in slopes):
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
        case "fma":
            return da * node.operands[1] + a * slopes[1] + db
        case "divide":
            return (da - node * db) * (1 / b)
        case "where":
            return where(a, slopes[1], db)
        case "maximum" | "larger":
            return where(a < b, db, da)
        case "minimum" | "smaller":
            return where(b < a, db, da)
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
    return 0.0  # floors are flat
