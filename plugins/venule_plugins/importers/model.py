"""The models "sbml" and "cellml": a file's equations on the compiled solver."""

import functools
import importlib
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, final

import attrs

from venule import InputError, Parameter, ode
from venule.errors import unknown
from venule_plugins.importers.flat_model import FlatModel
from venule_plugins.importers.formula import ZERO, Formula

_SPREAD = 0.2  # neither format states ranges, and every parameter needs one


@attrs.frozen(kw_only=True)
class ImportedModel(ode.OdeModel):
    """The model in the file at ``path``.

    With a ``period``, a number or a parameter's name, the result is one beat of the periodic
    steady state. In each beat the equations then see the time run from ``first_beat`` periods to
    one period later, which suits a stimulus that starts late.
    """

    path: Path
    period: float | str | None = None
    first_beat: int = attrs.field(default=0, validator=attrs.validators.ge(0))

    _flat: FlatModel = attrs.field(init=False, repr=False, eq=False)
    _system: ode.System = attrs.field(init=False, repr=False, eq=False)
    _parameters: Sequence[Parameter] = attrs.field(init=False, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file; give the path of the model's file")
        try:
            flat = self._read()
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        if not flat.initial:  # formulas of the time alone, but a system needs a state
            flat = attrs.evolve(flat, initial={"(none)": ZERO}, rates={"(none)": ZERO})
        parameters = tuple(
            Parameter(name, _study_range(value), flat.units[name], value)
            for name, value in flat.constants.items()
        )
        object.__setattr__(self, "_flat", flat)
        object.__setattr__(self, "_parameters", parameters)
        object.__setattr__(self, "_system", self._build_system())

    @abstractmethod
    def _read(self) -> FlatModel:
        """Translate the file."""

    @property
    def system(self) -> ode.System:
        return self._system

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self._parameters

    @property
    def signals(self) -> Mapping[str, str]:
        return self._flat.units

    @property
    def time_unit(self) -> str:
        return self._flat.time_unit

    def _build_system(self) -> ode.System:
        flat = self._flat
        if self.first_beat and self.period is None:
            raise InputError(
                f"first_beat = {self.first_beat} needs a model that beats; give period"
            )
        events = [
            ode.Event(
                functools.partial(flat.value, event.trigger),
                functools.partial(flat.values, event.assignments),
                at_start=event.at_start,
                sequential=event.sequential,
            )
            for event in flat.events
        ]
        return ode.System(
            flat.equations,
            flat.start,
            period=None if self.period is None else self._beat_length(self.period),
            events=events,
            algebraic=flat.algebraic,
            first_beat=self.first_beat,
        )

    def _beat_length(self, period: float | str) -> functools.partial[Any]:
        flat = self._flat
        if isinstance(period, str):
            if period not in flat.constants and period not in flat.aliases:
                raise InputError(f"period: {unknown('parameter', period, flat.constants)}")
            length: Formula = (period,)
        elif 0 < period < math.inf:
            length = (float(period),)
        else:
            raise InputError(f"period must be above 0, or a parameter's name, not {period}")
        return functools.partial(flat.value, length, 0.0)


@final
@attrs.frozen(kw_only=True)
class Sbml(ImportedModel):
    """An SBML model of level 2 or 3.

    Names are the file's ids. For a species, ``S`` is its amount and ``[S]`` its concentration.
    A reaction's local parameter is ``reaction.parameter``. With a ``period``, the result is one
    beat of the periodic steady state.
    """

    def _read(self) -> FlatModel:
        _require("libsbml", "sbml")
        from venule_plugins.importers import sbml

        return sbml.read(self.path)


@final
@attrs.frozen(kw_only=True)
class Cellml(ImportedModel):
    """A CellML 1.0, 1.1 or 2.0 model.

    Names are ``component.variable``. With a ``period``, the result is one beat of the periodic
    steady state.
    """

    def _read(self) -> FlatModel:
        _require("libcellml", "cellml")
        from venule_plugins.importers import cellml

        return cellml.read(self.path)


def _require(library: str, extra: str) -> None:
    try:
        importlib.import_module(library)
    except ModuleNotFoundError:
        raise InputError(f'reading it needs {library}; pip install "venule[{extra}]"') from None


def _study_range(value: float) -> tuple[float, float]:
    reach = _SPREAD * abs(value)
    return (value - reach, value + reach) if reach else (0.0, 1.0)
