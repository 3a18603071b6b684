"""The checks that optimizers and surrogates share, since both are handed a generator."""

from typing import Protocol

from venule.testing.checks import Arrays, check, require_repeatable
from venule.testing.worker import WORKER_FIX, require_same_in_worker


class Repeatable(Protocol):
    def results(self) -> Arrays:
        """What the method makes of a fixed problem and seed."""


@check(
    "Draw every random number from the generator that it is given, and seed other libraries with "
    "generator.integers(2**31). Keep nothing from one call to the next.",
    blocks=True,
)
def check_seeds(subject: Repeatable) -> None:
    require_repeatable(subject.results)


@check(WORKER_FIX)
def check_workers(subject: Repeatable) -> None:
    require_same_in_worker(subject.results, subject.results())
