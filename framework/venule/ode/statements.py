"""The small language that kernels are written in: assignments, loops and calls.

A symbolic number whose name is a slot reads that slot of the workspace, in every lane at once.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, final

from venule.ode.expression import Node, number, symbol


class Element(NamedTuple):
    """A slot that moves with the enclosing `For` loops, by a stride for each, outermost first."""

    slot: int
    strides: tuple[int, ...]


@final
class Assign:
    """Assignments that happen together: every value is computed from the slots as they were."""

    def __init__(self, *pairs: tuple[Node, Any]) -> None:
        self.targets: list[int | Element] = [target.value for target, _ in pairs]
        self.values = [number(value) for _, value in pairs]


class For(NamedTuple):
    """A counted loop. If ``after`` is given, it starts one past the count of the loop that deep."""

    counts: range
    body: Sequence["Statement"]
    after: int | None = None


class While(NamedTuple):
    """A loop that runs while a slot is not 0 in any lane. Its body must leave the others alone."""

    flag: Node
    body: Sequence["Statement"]


class Call(NamedTuple):
    function: str


Statement: TypeAlias = Assign | For | While | Call


def each(counts: range, *pairs: tuple[Node, Any]) -> For:
    """Assignments in which `Vector.each` stands for one entry after another."""
    return For(counts, [Assign(*pairs)])


@final
class Vector:
    """Slots that follow one another."""

    def __init__(self, first: int, length: int) -> None:
        self.first, self._length = first, length
        self.each = symbol(Element(first, (1,)))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Node]:
        return map(symbol, range(self.first, self.first + self._length))

    def __getitem__(self, index: int) -> Node:
        return symbol(self.first + index)

    def at(self, *strides: int, offset: int = 0) -> Node:
        """The entry that moves with nested loops by these strides."""
        return symbol(Element(self.first + offset, strides))

    def taking(self, values: Iterable[Any]) -> list[tuple[Node, Any]]:
        """The assignment of these values to the first entries."""
        return list(zip(self, values, strict=False))


@final
class Slots:
    """Hands out the slots of a workspace."""

    def __init__(self, used: int) -> None:
        self.used = used

    def vector(self, length: int) -> Vector:
        self.used += length
        return Vector(self.used - length, length)

    def one(self) -> Node:
        return self.vector(1)[0]
