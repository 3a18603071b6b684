"""Bring a column of numbers to the unit of training, and notice one that is in another."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import final

import attrs
import numpy as np

from venule.contracts.arrays import Floats
from venule.errors import InputError
from venule.prediction.identifiers import words
from venule.prediction.inputs import SHIFTED, Input
from venule.prediction.remedies import Suspected, option
from venule.prediction.substances import factors, molar_masses
from venule.tables.headings import split_heading

# Units in which hospitals differ. A name narrows them down to those of its kind.
_BY_NAME = {
    "weight": (("lb", "kg"), ("g", "kg")),
    "height": (("m", "cm"), ("inch", "cm"), ("inch", "m"), ("mm", "cm")),
    "age": (("month", "year"), ("day", "year")),
    "albumin": (("g/dL", "g/L"),),
}
_OTHERS = (
    *[("s", "ms"), ("kPa", "mmHg"), ("%", "fraction"), ("L", "mL"), ("mg/dL", "g/L")],
    *[("mL/s", "L/min"), ("mL/min", "L/min"), ("mL/s", "mL/min")],
)
_CONCENTRATIONS = (
    *[("g/dL", "g/L"), ("mg/dL", "mg/L"), ("mmol/L", "µmol/L")],
    *[("mg/dL", "µmol/L"), ("mg/dL", "mmol/L"), ("mg/L", "µmol/L")],
)
_LEAST_FOR_A_MEDIAN = 20  # rows
_APART = 2.0  # ratio of medians that one population rarely has to another
_MOST_OFFERED = 3


@final
@attrs.frozen
class _Reading:
    """A column's ``own`` unit and the ``trained`` one. A ``substance`` is one of several."""

    scale: float
    own: str
    trained: str
    substance: str = ""


@final
@attrs.frozen(eq=False)
class Scaling:
    """The ``values`` of the table's ``column``, which stands for ``input``."""

    input: Input
    column: str
    values: Floats

    @property
    def unit(self) -> str:
        """The unit in training. A DataFrame's column may have had it in its name."""
        return self.input.unit or split_heading(self.input.name)[1]

    @property
    def _masses(self) -> dict[str, float]:
        return molar_masses(self.input.name, self.column)

    def scale(self, declared: str | float | None, headed: str | None) -> float:
        """What to multiply the values by, given an option and the table's header."""
        if declared is not None and not isinstance(declared, str):
            if not 0 < declared < math.inf:
                raise InputError(f"the number to multiply it by must be above 0, not {declared}")
            return declared
        own = declared or headed or ""
        if own and self.unit:
            return self._converted(own)
        if self._looks_rescaled(own) and (others := self._explanations(own)):
            raise self._doubt(others)
        if declared:
            raise InputError(
                f'"{self.input.name}" had no declared unit in training. Give the number to '
                f"multiply it by, which is 1 if that was {declared} too: {self._option('NUMBER')}"
            )
        return 1.0

    def _converted(self, own: str) -> float:
        try:
            readings = self._readings(own, self.unit)
        except InputError as error:
            raise InputError(
                f"{error}. Give the number to multiply it by: {self._option('NUMBER')}"
            ) from None
        if len(readings) > 1:
            ways = (f"\n  for {one.substance}: {self._option(one.scale)}" for one in readings)
            raise InputError(
                f"the factor from {own} to {self.unit} depends on what was measured; "
                f"add one of these{''.join(ways)}"
            )
        return readings[0].scale

    def _readings(self, own: str, trained: str) -> list[_Reading]:
        """One conversion or, between mass and moles, one for each substance that may be meant."""
        found = factors(own, trained, self.input.name, self.column)
        return [
            _Reading(scale, own, trained, name * (len(found) > 1)) for name, scale in found.items()
        ]

    def _looks_rescaled(self, own: str) -> bool:
        given = self.values[~np.isnan(self.values)]
        if self.input.is_shifted(given):
            return True
        # A wide range can hide a factor, as that of urea does the 2.8 of urea nitrogen.
        # With no clue to what is measured, some pair of units would explain any factor.
        wary = bool(own or self.unit or self._masses) and len(given) >= _LEAST_FOR_A_MEDIAN
        return wary and math.log(_APART) < self._misfit(1.0) < math.inf

    def _misfit(self, scale: float) -> float:
        """The logarithm of the ratio between the medians, without its sign."""
        if self.input.spread is None or self.input.spread[1] <= 0:
            return math.inf
        ratio = scale * float(np.nanmedian(self.values)) / self.input.spread[2]
        return abs(math.log(ratio)) if ratio > 0 else math.inf

    def _explanations(self, own: str) -> list[_Reading]:
        """The conversions that would make the values look as in training, the best first."""
        shifted = self.input.is_shifted
        given, found = self.values[~np.isnan(self.values)], dict[str, _Reading]()
        for pair in self._pairs(own):
            with suppress(InputError):
                for one in self._readings(*pair):
                    close = self._misfit(one.scale) < math.log(SHIFTED)
                    if close or (shifted(given) and not shifted(given * one.scale)):
                        found.setdefault(f"{one.scale:.6g}", one)
        return sorted(found.values(), key=lambda one: self._misfit(one.scale))[:_MOST_OFFERED]

    def _pairs(self, own: str) -> Iterator[tuple[str, str]]:
        names = words(self.input.name) | words(self.column)
        likely = [pair for name in _BY_NAME if name in names for pair in _BY_NAME[name]]
        likely += _CONCENTRATIONS if self._masses else ()
        for first, second in likely or itertools.chain(
            _CONCENTRATIONS, *_BY_NAME.values(), _OTHERS
        ):
            yield own or first, self.unit or second
            yield own or second, self.unit or first

    def _doubt(self, readings: list[_Reading]) -> Suspected:
        middle = self.input.spread[2] if self.input.spread else math.nan
        lines = [
            f"its median is {np.nanmedian(self.values):.4g}, and that of training was "
            f"{f'{middle:.4g} {self.unit}'.strip()}. It may be in another unit; add one of these"
        ]
        for one in readings:
            what = f"{one.substance} in {one.own}" if one.substance else f"in {one.own}"
            what += "" if self.unit else f", and training was in {one.trained}"
            setting = one.own if self.unit and not one.substance else one.scale
            lines.append(f"  if it is {what}: {self._option(setting)}")
        return Suspected("\n".join([*lines, f"  if it is as in training: {self._option(1)}"]))

    def _option(self, setting: str | float) -> str:
        short = float(f"{setting:.10g}") if isinstance(setting, float) else setting
        return option("units", {self.input.name: short})
