"""One step of Rodas3, written on symbolic numbers so that zeros in the Jacobian cost nothing.

Rodas3 is an L-stable Rosenbrock method of order 3 with an embedded order 2 (Sandu and others,
Atmospheric Environment 31, 1997). It serves stiff and non-stiff equations alike, with no
iteration that lanes would have to wait for.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, final

from venule.ode.expression import Node

Vector = Sequence[Any]


@final
class Shifted:
    """The LU factors of shift·I − J. Columns that ``jacobian`` lacks are zero.

    There is no pivoting: a poor pivot shows in the error estimate, and a shorter step then
    strengthens the diagonal.
    """

    def __init__(self, shift: Node, jacobian: Sequence[Vector]) -> None:
        size = len(jacobian)
        rows = [[-entry for entry in row] + [0 * shift] * (size - len(row)) for row in jacobian]
        for k, pivot_row in enumerate(rows):
            pivot_row[k] = 1 / (pivot_row[k] + shift)
            for row in rows[k + 1 :]:
                row[k] = row[k] * pivot_row[k]
                for j in range(k + 1, len(jacobian[0])):
                    row[j] = row[j] - row[k] * pivot_row[j]
        self.shift = shift
        self._rows = rows

    def solve(self, right: Vector) -> list[Any]:
        x = list(right)
        for i, row in enumerate(self._rows):
            x[i] = x[i] - sum(row[j] * x[j] for j in range(i))
        for i, row in reversed(list(enumerate(self._rows))):
            x[i] = (x[i] - sum(row[j] * x[j] for j in range(i + 1, len(x)))) * row[i]
        return x

    def propagate(self, perturbation: Vector) -> list[Any]:
        """exp(hJ) times a vector, L-stably to order 2: 3P² − P − P³, with P = (I − hJ/2)⁻¹."""
        powers = [perturbation]
        for _ in range(3):
            powers.append([self.shift * x for x in self.solve(powers[-1])])
        return [3 * two - one - three for _, one, two, three in zip(*powers, strict=True)]


class Step(NamedTuple):
    result: list[Any]
    embedded: list[Any]  # the second-order result, where the last stage was evaluated
    error: list[Any]
    last_rates: Vector
    factors: Shifted


def rodas3(
    y: Vector,
    h: Node,
    rates: Vector,
    jacobian: Sequence[Vector],
    by_time: Vector,
    rates_at_end: Callable[[Vector], Vector],
) -> Step:
    """Advance ``y`` by ``h``, from the rates and their derivatives at the start."""
    over_h = 1 / h
    factors = Shifted(2 * over_h, jacobian)
    each = range(len(y))
    k1 = factors.solve([rates[i] + 0.5 * h * by_time[i] for i in each])
    k2 = factors.solve([rates[i] + 1.5 * h * by_time[i] + 4 * over_h * k1[i] for i in each])
    predicted = [y[i] + 2 * k1[i] for i in each]
    third = rates_at_end(predicted)
    k3 = factors.solve([third[i] + over_h * (k1[i] - k2[i]) for i in each])
    embedded = [predicted[i] + k3[i] for i in each]
    fourth = rates_at_end(embedded)
    k4 = factors.solve([fourth[i] + over_h * (k1[i] - k2[i] - 8 / 3 * k3[i]) for i in each])
    return Step([embedded[i] + k4[i] for i in each], embedded, k4, fourth, factors)
