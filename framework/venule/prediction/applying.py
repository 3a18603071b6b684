"""Apply a predictor to a table whose columns may have other names, another order or units."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import attrs
import pandas as pd

from venule import blame
from venule.errors import InputError, unknown
from venule.prediction.identifiers import names_identifiers
from venule.prediction.inputs import Input, read_categories, read_numbers
from venule.prediction.predictor import Card, Predictor
from venule.prediction.saving import load_predictor
from venule.tables import TableFile, TableLike, as_table, find_column, place
from venule.tables.access import is_file
from venule.tables.units import factor


def predict(
    saved: Predictor | str | os.PathLike[str],
    table: TableLike | str,
    *,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, str | float] | None = None,
    keep: Sequence[str] = (),
    level: float | None = None,
) -> pd.DataFrame:
    """Predict each row of a table, with its uncertainty and with flags on what looks wrong.

    Args:
        saved: A predictor, its file, or the results folder that holds it.
        table: The new patients. Columns are matched by name, in any order and letter case.
        columns: For an input that the table calls something else, that name.
        units: For an input or a column, its unit in the table, or the number to multiply it by.
            Units in the table's header need not be given.
        keep: Columns to copy to the result, besides the ids.
        level: The share of new rows that an interval or a set of classes should cover; 0.9 by
            default.

    Returns:
        A row for each row: the ids, ``prediction``, then ``lower`` and ``upper``, or each class's
        probability and the ``plausible`` classes, then ``flags``.
    """
    predictor = saved if isinstance(saved, Predictor) else load_predictor(saved)
    card, frame = predictor.card, as_table(table)
    if frame.empty:
        raise InputError(f"{place(frame)} has no rows")
    sources = _sources(card, frame, columns or {})
    declared = _declared(sources, units or {})
    values = {one.name: _read(one, frame, sources[one.name], declared) for one in card.inputs}
    carried = _carried(card, table, frame, list(sources.values()), keep)
    X = pd.DataFrame(values, frame.index, copy=False)
    X.attrs["units"] = {one.name: one.unit for one in card.inputs if one.unit}
    result = predictor.answer(X, predictor.default_level if level is None else level)
    carried = carried.rename(columns={name: f"{name} (given)" for name in result})
    return pd.concat([carried, result], axis=1)


def _input_named(name: str, spellings: Mapping[str, str]) -> str:
    folded = {spelling.strip().casefold(): one for spelling, one in spellings.items()}
    if found := spellings.get(name) or folded.get(name.strip().casefold()):
        return found
    raise unknown("input", name, dict.fromkeys(spellings.values()))


def _sources(card: Card, frame: pd.DataFrame, mapping: Mapping[str, str]) -> dict[str, Any]:
    """The table's column for each input."""
    names = {one.name: one.name for one in card.inputs}
    aliases = {name: alias for name, alias in card.aliases.items() if name in names}
    present = {str(column).strip().casefold() for column in frame}
    wanted = names | {name: alias for name, alias in aliases.items() if alias.casefold() in present}
    spellings = {alias: name for name, alias in aliases.items()} | names
    wanted |= {_input_named(name, spellings): column for name, column in mapping.items()}
    sources: dict[str, Any] = {}
    for name, spelling in wanted.items():
        try:
            column = find_column(frame, spelling)
        except InputError as error:
            raise InputError(
                f"{error}\nThe inputs are {', '.join(names)}. If the table has another name for "
                f'one, map it: --column "{name}=NAME", or columns={{"{name}": "NAME"}} in Python.'
            ) from None
        for other in (other for other, taken in sources.items() if taken == column):
            raise InputError(f'{place(frame, column=column)} cannot be "{other}" and "{name}" too')
        sources[name] = column
    return sources


def _declared(sources: Mapping[str, Any], units: Mapping[str, Any]) -> dict[str, str | float]:
    spellings = {str(column): name for name, column in sources.items()} | {n: n for n in sources}
    return {_input_named(name, spellings): unit for name, unit in units.items()}


def _read(one: Input, frame: pd.DataFrame, column: Any, declared: Mapping[str, str | float]) -> Any:
    with blame.at(place(frame, column=column)):
        if one.spread is None:
            if one.name in declared:
                raise InputError("it holds categories, which have no unit")
            return read_categories(frame[column], one.categories)
        if frame[column].dtype.kind in "mM":
            raise InputError("it holds dates or durations, and numbers are needed")
        in_header = frame.attrs.get("units", {}).get(column) if one.unit else None
        scale = _scale(one, declared.get(one.name, in_header or 1.0))
    return read_numbers(frame, column) * scale


def _scale(one: Input, unit: str | float) -> float:
    if not isinstance(unit, str):
        if not 0 < unit < float("inf"):
            raise InputError(f"the number to multiply it by must be above 0, not {unit}")
        return unit
    remedy = (
        f"Give the number to multiply it by, from {unit} to {one.unit or 'that of training'}: "
        f'--unit "{one.name}=NUMBER", or units={{"{one.name}": NUMBER}} in Python.'
    )
    if not one.unit:
        raise InputError(f'"{one.name}" had no declared unit in training.\n{remedy}')
    try:
        return factor(unit, one.unit)
    except InputError as error:
        cause = str(error)
    for ratio in ("g/mol", "mol/g"):
        with suppress(InputError):
            factor(f"{unit}*{ratio}", one.unit)
            cause = f"the factor from {unit} to {one.unit} depends on the substance's molar mass"
    raise InputError(f"{cause}.\n{remedy}")


def _carried(
    card: Card, table: Any, frame: pd.DataFrame, used: list[Any], keep: Sequence[str]
) -> pd.DataFrame:
    """The ids, or else the first column if it is no input, and the columns asked for."""
    patient = card.patient or ""
    spellings = {patient.casefold(), card.aliases.get(patient, patient).casefold()}
    ids = [c for c in frame if names_identifiers(c) or str(c).strip().casefold() in spellings]
    ids = ids or [column for column in frame.columns[:1] if column not in used]
    asked = [keep] if isinstance(keep, str) else keep
    names = list(dict.fromkeys([*ids, *(find_column(frame, name) for name in asked)]))
    if not is_file(table):
        return frame[names]
    if any(frame[name].dtype.kind not in "iO" for name in ids):  # 1.10 is not the id 1.1
        given = {"path": table} if isinstance(table, str | os.PathLike) else table
        file = given if isinstance(given, TableFile) else TableFile(**given)
        frame = as_table(attrs.evolve(file, text=[*file.text, *ids]))
    return frame[names].astype(dict.fromkeys(ids, "string"))
