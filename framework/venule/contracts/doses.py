"""Doses: amounts that enter a model's states from outside."""

from typing import final

import attrs

from venule.errors import InputError

Quantity = float | str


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
    amount: Quantity
    time: Quantity = 0.0
    duration: Quantity = attrs.field(default=0.0, kw_only=True)
    every: Quantity = attrs.field(default=0.0, kw_only=True)
    count: Quantity = attrs.field(kw_only=True)
    lag: Quantity = attrs.field(default=0.0, kw_only=True)
    bioavailability: Quantity = attrs.field(default=1.0, kw_only=True)

    @count.default
    def _once(self) -> int:
        if self.every != 0:
            raise InputError(
                f'the dose into "{self.state}" is repeated every {self.every}; give its count too'
            )
        return 1
