"""What each column of a table is to a model, and how its unit converts."""

import contextlib
import re
from collections.abc import Container, Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, final

import attrs
import numpy as np
import pandas as pd

from venule import blame
from venule.contracts.model import Model
from venule.errors import InputError, unknown
from venule.studies.calibrate.matching import match_columns, refuse_lab_value
from venule.tables import find_column, place, unit_of
from venule.tables.units import factor
from venule.wording import listed

TIME = "time"


@final
@attrs.frozen
class Outputs:
    """The unit of each feature and signal. Signals that are not ``timed`` have ``points``."""

    features: Mapping[str, str]
    signals: Mapping[str, str]
    points: Mapping[str, int] = attrs.field(factory=dict)

    @property
    def units(self) -> dict[str, str]:
        return {**self.signals, **self.features}

    @property
    def timed(self) -> bool:
        return not self.points


@final
@attrs.frozen
class Column:
    """A column in ``unit``, which ``factor`` converts to the model's.

    An output's noise is ``sd``, in that unit, or a ``share`` of its size, or is known only up to
    a factor through its ``weight``. ``sd`` and ``weight`` are a number or another column.
    """

    label: Hashable
    unit: str
    factor: float
    sd: "float | Column | None" = None
    share: float | None = None
    weight: "float | Column | None" = None


@final
@attrs.frozen(eq=False)
class Layout:
    """The columns by their names in the model.

    ``rate`` gives the rows' times if no column does. ``shared`` says that weights also compare
    the outputs with each other. ``undeclared`` are the columns taken to be in the model's unit.
    """

    outputs: Outputs
    measured: Mapping[str, Column]
    known: Mapping[str, Column]
    drives: Mapping[str, Column]
    time: Column
    rate: float | None
    patient: Hashable
    shared: bool
    unused: Sequence[Hashable]
    undeclared: Sequence[str]


@final
@attrs.frozen(eq=False)
class Description:
    """What the user says about a table: the arguments of `calibrate` of the same names."""

    patient: Hashable
    columns: Mapping[str, Any]
    units: Mapping[str, str]
    noise: Any
    weights: Any
    rate: float | None
    ignore: Sequence[Hashable]


def read_layout(frame: pd.DataFrame, model: Model, outputs: Outputs, said: Description) -> Layout:
    """Match the columns to the model, and refuse what is missing, misspelt or contradictory."""
    parameters = {p.name: p.unit for p in model.parameters}
    wanted = {**parameters, **model.drives, **outputs.units}
    if (outputs.signals and outputs.timed) or model.drives:
        wanted[TIME] = model.time_unit
    patient = None if said.patient is None else find_column(frame, said.patient)
    taken = [patient, *(find_column(frame, label) for label in said.ignore)]
    for given in (said.noise, said.weights):
        for value in given.values() if isinstance(given, Mapping) else [given]:
            if isinstance(value, str) and not _is_share(value):
                taken.append(find_column(frame, value))
    spare = [label for label in frame.columns if label not in taken]
    labels = match_columns(frame, wanted, said.columns, spare)

    declared = _declared_units(frame, labels, said.units)
    for p in model.parameters:
        if p.name in labels and p.name not in said.columns and p.name not in outputs.units:
            refuse_lab_value(frame, labels[p.name], declared.get(p.name), p)
    if TIME in labels:
        declared |= _time_unit(frame, labels[TIME], declared.get(TIME), model)
    found = {
        name: _convert(frame, label, name, declared.get(name), wanted[name], model.plausible)
        for name, label in labels.items()
    }
    measured = {name: found[name] for name in outputs.units if name in found}
    if not measured:
        raise InputError(
            f"{place(frame)}: no column is named as an output of the model "
            f"({', '.join(outputs.units)}); rename one, or map it as in columns = "
            f'{{ {next(iter(outputs.units))} = "{spare[-1] if spare else "my column"}" }}'
        )
    drives = {name: found[name] for name in model.drives if name in found}
    timed = [name for name in measured if name in outputs.signals and outputs.timed]
    return Layout(
        outputs,
        _with_noise(frame, measured, said.noise, said.weights),
        {name: found[name] for name in parameters if name in found and name not in measured},
        drives,
        _time(frame, model, found.get(TIME), said.rate, [*timed, *drives]),
        said.rate,
        patient,
        isinstance(said.weights, Mapping),
        [*spare, *([labels[TIME]] if TIME in labels and not (timed or drives) else [])],
        [name for name in labels if wanted[name] and name not in declared],
    )


def _declared_units(
    frame: pd.DataFrame, labels: Mapping[str, Hashable], units: Mapping[str, str]
) -> dict[str, str]:
    """The unit of each column that has one, from the user or else from its heading."""
    declared = {name: unit for name, label in labels.items() if (unit := unit_of(frame, label))}
    names = {str(label): name for name, label in labels.items()} | {name: name for name in labels}
    for key, unit in units.items():
        with blame.at("units"):
            if key not in names:
                raise unknown("column in use named", key, names)
            if not isinstance(unit, str):
                raise InputError(f'"{key}" must be text, such as "mmHg", not {unit!r}')
        declared[names[key]] = unit
    return declared


def _time_unit(
    frame: pd.DataFrame, label: Hashable, unit: str | None, model: Model
) -> dict[str, str]:
    """The time column's unit, if it has one. Durations are read in seconds."""
    if frame[label].dtype.kind == "M":
        raise InputError(
            f"{place(frame, None, label)}: these are dates or clock times, which do not say when "
            "the model's time 0 was; give the time since then, such as the minutes after a dose"
        )
    durations = frame[label].dtype.kind == "m"
    if not (unit := "s" if durations else unit):
        return {}
    if not model.time_unit and (durations or _counts_time_otherwise(model, unit)):
        given = "durations" if durations else f"in {unit}"
        raise InputError(
            f"{place(frame, None, label)}: the times are {given}, but the model does not say "
            'which unit it needs; make it with time_unit="h" or the like'
        )
    return {TIME: unit}


def _counts_time_otherwise(model: Model, unit: str) -> bool:
    """Whether the parameters' units hold a unit of time, as "L/h" does, and never this one."""
    factors = set()
    for word in re.findall(r"[^\W\d_]+", " ".join(p.unit for p in model.parameters)):
        with contextlib.suppress(InputError):
            factors.add(factor(word, unit))
    return bool(factors) and 1 not in factors


def _convert(
    frame: pd.DataFrame,
    label: Hashable,
    name: str,
    unit: str | None,
    target: str,
    bounded: Container[str],
) -> Column:
    # A model that gives neither a unit nor a plausible range works in whatever the data is in.
    if unit is None or not (target or name in bounded):
        return Column(label, target if unit is None else unit, 1.0)
    with contextlib.suppress(InputError):
        return Column(label, unit, factor(unit, target))
    from venule.prediction.substances import factors  # its package is slow to import

    with blame.at(place(frame, None, label)):
        remedy = f"Correct the column's unit, or convert its values to {target or 'plain numbers'}"
        try:
            found = factors(unit, target, name, label)
        except InputError as error:
            raise InputError(f"{error}. {remedy}") from None
        if len(found) > 1:
            raise InputError(f"this may be {listed(found, 'or')} in {unit}. {remedy}")
    return Column(label, unit, *found.values())


def _time(
    frame: pd.DataFrame, model: Model, column: Column | None, rate: float | None, timed: list[str]
) -> Column:
    if rate is None and (column or not timed):
        return column or Column(None, model.time_unit, 1.0)
    if rate is None:
        raise InputError(
            f'{place(frame)}: "{timed[0]}" varies in time, but no column is named "time"; map one '
            'as in columns = { time = "t" }, or give the sampling rate in Hz as rate'
        )
    if column:
        raise InputError(
            f"{place(frame)} has a time column, so leave out rate or ignore the column"
        )
    _positive("rate", rate)
    return Column(None, "s", factor("s", model.time_unit) if model.time_unit else 1.0)


def _with_noise(
    frame: pd.DataFrame, measured: Mapping[str, Column], noise: Any, weights: Any
) -> dict[str, Column]:
    noises = by_output("noise", noise, measured)
    weighed = by_output("weights", weights, measured)
    read = {}
    for name, column in measured.items():
        if name in noises and name in weighed:
            raise InputError(f'"{name}" has both noise and weights; its noise is enough')
        if isinstance(weights, Mapping) and name not in noises and name not in weighed:
            raise InputError(f'weights compare the outputs, so give one for "{name}" too')
        key, given = (
            ("noise", noises.get(name)) if name in noises else ("weights", weighed.get(name))
        )
        amount: float | Column | None = None
        if name in noises and _is_share(given):
            read[name] = attrs.evolve(column, share=read_share(str(given)))
            continue
        if isinstance(given, str):
            label = find_column(frame, given)
            unit = unit_of(frame, label) if name in noises else None
            amount = _convert(frame, label, name, unit, column.unit, ())
        elif given is not None:
            amount = _positive(f"{key}.{name}", given)
        read[name] = attrs.evolve(column, **{"sd" if name in noises else "weight": amount})  # type: ignore[arg-type]
    return read


def by_output(key: str, given: Any, measured: Mapping[str, Column]) -> dict[str, Any]:
    """A setting for each output: from a table of them, or one for all."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        names = {str(one.label): name for name, one in measured.items()} | {n: n for n in measured}
        for name in given:
            if name not in names:
                with blame.at(key):
                    raise unknown("measured output", name, measured)
        return {names[name]: value for name, value in given.items()}
    if not isinstance(given, str) and len({one.unit for one in measured.values()}) > 1:
        raise InputError(
            f"{key} is one number, but the outputs differ in unit; give a table by output"
            + (', or a share such as "2 %"' if key == "noise" else "")
        )
    return dict.fromkeys(measured, given)


def _is_share(value: object) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def read_share(text: str) -> float:
    """The fraction that "2 %" stands for."""
    try:
        return _positive("noise", float(text.rstrip().removesuffix("%"))) / 100
    except ValueError:
        raise InputError(f'noise must be a share above 0, such as "2 %", not "{text}"') from None


def _positive(key: str, value: object) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{key} must be a number above 0, not {value!r}")
    return float(value)
