"""Doses: amounts that enter a model's states from outside."""

from collections.abc import Sequence
from numbers import Real
from typing import TypeAlias, final

import attrs

from venule.errors import InputError

Quantity = float | str


def _quantity(value: object) -> Quantity:
    if isinstance(value, bool) or not isinstance(value, Real | str):
        raise InputError(
            f"each part of a dose is a number or a parameter's name, not {value!r:.60}"
        )
    return value if isinstance(value, str) else float(value)


@final
@attrs.frozen
class Dose:
    """An amount that enters a state: at once, or evenly over a ``duration``.

    It is given at ``time``, and ``count`` times in all, ``every`` so long. Each takes effect after
    its ``lag``, and is multiplied by the ``bioavailability``. A parameter's name may stand for any
    of the numbers.

    >>> twice_daily = Dose("gut", 100, every=12, count=14, lag="t_lag")
    """

    state: str
    amount: Quantity = attrs.field(converter=_quantity)
    time: Quantity = attrs.field(default=0.0, converter=_quantity)
    duration: Quantity = attrs.field(default=0.0, kw_only=True, converter=_quantity)
    every: Quantity = attrs.field(default=0.0, kw_only=True, converter=_quantity)
    count: Quantity = attrs.field(kw_only=True, converter=_quantity)
    lag: Quantity = attrs.field(default=0.0, kw_only=True, converter=_quantity)
    bioavailability: Quantity = attrs.field(default=1.0, kw_only=True, converter=_quantity)

    @count.default
    def _once(self) -> int:
        if self.every != 0:
            raise InputError(
                f'the dose into "{self.state}" is repeated every {self.every}; give its count too'
            )
        return 1


Doses: TypeAlias = Sequence[Dose] | Sequence[Sequence[Dose]]
"""One schedule for all parameter sets, or one for each."""


def by_row(doses: Doses) -> Sequence[Sequence[Dose]]:
    """The schedule of each set, or nothing if they share one."""
    return [] if all(isinstance(dose, Dose) for dose in doses) else doses  # type: ignore[return-value]
