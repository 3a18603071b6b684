"""Sparse Gaussian elimination on symbolic numbers, so that zeros in the Jacobian cost nothing.

The order is Markowitz's (Management Science 3, 1957), along the diagonal. Differential equations
are not pivoted: a poor pivot shows in the error estimate, and a shorter step then strengthens the
diagonal. Algebraic equations have no such remedy, so they go first, with pairwise pivoting
(Sorensen, IEEE Transactions on Computers 34, 1985), which needs no branches.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, final

from venule.errors import InputError
from venule.ode.derivative import Jacobian, Row
from venule.ode.expression import Node, as_node, magnitude, where
from venule.ode.statements import Assign, For, Slots, Statement, Vector

_DENSE = 24  # once a pivot has more entries than this in its row and column, loops take over


class _Elimination(NamedTuple):
    """Row ``row`` loses ``multiple`` times row ``pivot``, after they change places if ``swap``."""

    row: int
    pivot: int
    multiple: Node
    swap: Any = False


@final
class Factors:
    """The LU factors of D − J, where D is a diagonal.

    ``algebraic`` names the first unknowns, whose entry in D is 0. ``factor`` holds the
    assignments that make the factors, and ``finish`` the statements that must follow them.
    """

    def __init__(
        self, slots: Slots, jacobian: Jacobian, variables: int, shift: Any, algebraic: Sequence[str]
    ) -> None:
        self._slots, self._size = slots, len(jacobian.rows)
        self._stored: dict[int, tuple[Node, Node]] = {}
        self._eliminations: list[_Elimination] = []
        self._upper: dict[int, tuple[Node, Row]] = {}
        self._rows = _matrix(jacobian, variables, shift, len(algebraic))
        self._columns: dict[int, set[int]] = {k: set() for k in self._rows}
        for i, row in self._rows.items():
            for j in row:
                self._columns[j].add(i)

        for k, name in enumerate(algebraic):
            self._pivot(k, range(k + 1, len(algebraic)), name)
            self._eliminate(k)
        self.blocks = _coupled(self._rows)
        while self._rows:
            k = min(self._rows, key=self._fill)
            if self._fill(k) > _DENSE**2:
                break
            self._eliminate(k)

        self._dense = list(self._rows)
        m = len(self._dense)
        self._block, self._right = slots.vector(m * m), slots.vector(m)
        self._partial = slots.vector(len(self._upper) if m else 0)
        entries = (self._rows[i].get(j, 0.0) for i in self._dense for j in self._dense)
        self.factor = [*self._stored.values(), *self._block.taking(entries)]
        self.finish = [_dense_factor(self._block, m)]
        self.inverse_pivots = {k: inverse for k, (inverse, _) in self._upper.items()}
        self.inverse_pivots |= {k: self._block[i * (m + 1)] for i, k in enumerate(self._dense)}

    def solve(self, x: Vector) -> list[Statement]:
        """The statements that replace a right-hand side by the solution."""
        values: dict[int, Any] = dict.fromkeys([*self._upper, *self._dense], 0.0)
        values |= dict(enumerate(x))
        for row, pivot, multiple, swap in self._eliminations:
            top, low = values[pivot], values[row]
            values[pivot] = where(swap, low, top)
            values[row] = where(swap, top, low) - multiple * values[pivot]
        statements: list[Statement] = []
        if self._dense:
            sparse = self._partial.taking(values[k] for k in self._upper)
            dense = self._right.taking(values[k] for k in self._dense)
            statements += [Assign(*sparse, *dense), *_dense_solve(self._block, self._right)]
            values = dict(
                zip([*self._upper, *self._dense], [*self._partial, *self._right], strict=True)
            )
        for k, (inverse, upper) in reversed(self._upper.items()):
            for j, entry in upper.items():
                values[k] = values[k] - entry * values[j]
            values[k] = values[k] * inverse
        return [*statements, Assign(*x.taking(values[k] for k in range(self._size)))]

    def _fill(self, k: int) -> int:
        return (len(self._rows[k]) - 1) * (len(self._columns[k]) - 1)

    def _keep(self, value: Node) -> Node:
        if value.operation == "constant":
            return value
        if id(value) not in self._stored:
            self._stored[id(value)] = self._slots.one(), value
        return self._stored[id(value)][0]

    def _set(self, i: int, row: Row) -> None:
        for j in self._rows[i]:
            self._columns[j].discard(i)
        self._rows[i] = {j: entry for j, entry in row.items() if not entry.is_constant(0)}
        for j in self._rows[i]:
            self._columns[j].add(i)

    def _pivot(self, k: int, others: range, name: str) -> None:
        """Bring the algebraic row with the largest entry in column k into row k."""
        zero = as_node(0.0)
        for i in sorted(self._columns[k].intersection(others)):
            top, low = self._rows[k], self._rows[i]
            swap = magnitude(low[k]) > magnitude(top[k]) if k in top else as_node(True)
            pairs = {j: (top.get(j, zero), low.get(j, zero)) for j in top | low}
            self._set(k, {j: where(swap, b, a) for j, (a, b) in pairs.items()})
            self._set(i, {j: where(swap, a, b) for j, (a, b) in pairs.items()})
            self._eliminations.append(_Elimination(i, k, zero, self._keep(swap)))
        if k not in self._rows[k]:
            raise InputError(
                f'the algebraic equations do not determine "{name}"; each algebraic variable must '
                "appear in them (index 1), so differentiate a constraint that holds only states"
            )

    def _eliminate(self, k: int) -> None:
        pivot_row = self._rows.pop(k)
        for j in pivot_row:
            self._columns[j].discard(k)
        inverse = 1 / pivot_row.pop(k)
        for i in sorted(self._columns.pop(k)):
            row = self._rows[i]
            multiple = row.pop(k) * inverse
            self._eliminations.append(_Elimination(i, k, self._keep(multiple)))
            for j, entry in pivot_row.items():
                row[j] = row.get(j, 0.0) - multiple * entry
                self._columns[j].add(i)
        self._upper[k] = self._keep(inverse), {j: self._keep(u) for j, u in pivot_row.items()}


def _matrix(jacobian: Jacobian, variables: int, shift: Any, algebraic: int) -> dict[int, Row]:
    """The rows of D − J. There may be more functions than variables; intermediates come last."""
    size = len(jacobian.rows)
    rows = {}
    for i, slopes in enumerate([*jacobian.rows, *jacobian.intermediates]):
        row = {j if j < variables else j + size - variables: -slope for j, slope in slopes.items()}
        if i >= algebraic:
            row[i] = (shift if i < size else as_node(1.0)) + row.get(i, 0.0)
        rows[i] = row
    return rows


def _coupled(rows: dict[int, Row]) -> list[list[int]]:
    """The strongly connected components: the diagonal blocks of the block-triangular form."""
    reach = {i: sum(1 << j for j in row) for i, row in rows.items()}
    for k in rows:  # Warshall's closure, on bit sets
        for i, bits in reach.items():
            if bits >> k & 1:
                reach[i] = bits | reach[k]
    blocks: dict[int, list[int]] = {}
    for i, bits in reach.items():
        blocks.setdefault(bits, []).append(i)
    return list(blocks.values())


def _dense_factor(a: Vector, m: int) -> For:
    """LU in place, by rows, with the inverses of the pivots on the diagonal."""
    pivot, lower, entry, upper = a.at(m + 1), a.at(1, m), a.at(0, m, 1), a.at(m, 0, 1)
    columns = For(range(m), [Assign((entry, entry - lower * upper))], after=0)
    rows = For(range(m), [Assign((lower, lower * pivot)), columns], after=0)
    return For(range(m), [Assign((pivot, 1 / pivot)), rows])


def _dense_solve(a: Vector, x: Vector) -> list[Statement]:
    m = len(x)
    below = x.at(0, 1)
    forward = For(range(m), [Assign((below, below - a.at(1, m) * x.at(1)))], after=0)
    # The same loops, counted from the last row and column.
    solved, above = x.at(-1, offset=m - 1), x.at(0, -1, offset=m - 1)
    pivot, entry = a.at(-m - 1, offset=m * m - 1), a.at(-1, -m, offset=m * m - 1)
    backward = For(range(m), [Assign((above, above - entry * solved))], after=0)
    return [For(range(m), [forward]), For(range(m), [Assign((solved, solved * pivot)), backward])]
