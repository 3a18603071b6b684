"""Read the columns of an estimator's input as numbers or as categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from venule.contracts.arrays import Bools, Floats, Ints
from venule.errors import InputError, unknown


def select(frame: pd.DataFrame, names: Sequence[str]) -> list["pd.Series[Any]"]:
    """The columns with these names, each of which must occur once."""
    present = [str(name) for name in frame.columns]
    for name in names:
        if name not in present:
            raise unknown("column", name, present)
        if present.count(name) > 1:
            raise InputError(f'two columns are named "{name}"; rename one')
    return [frame[frame.columns[present.index(name)]] for name in names]


def refuse(column: "pd.Series[Any]", wrong: Bools, problem: str) -> None:
    """Raise an error about the first wrong row, if there is one, named by its index label."""
    if wrong.any():
        row = int(wrong.argmax())
        value = column.iloc[row]
        shown = f"{value:g}" if isinstance(value, float) else f'"{value}"'
        raise InputError(f'column "{column.name}", index {column.index[row]}: {shown} {problem}')


def categories(column: "pd.Series[Any]") -> tuple[Ints, list[str]]:
    """Each row's place in a list of spellings, which ignore case and surrounding space.

    A missing or blank cell points to the empty spelling. A spelling may be listed twice.
    """
    codes, values = pd.factorize(column)
    return codes, [*(_spelling(value) for value in values), ""]


def is_text(column: "pd.Series[Any]") -> bool:
    """Whether a column holds categories. One in which most cells are numbers does not."""
    if column.dtype.kind in "mM":
        raise InputError(
            f'column "{column.name}" holds dates or durations; turn them into numbers, such as days'
        )
    if column.dtype.kind in "biufc":
        return False
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    parsed, given = _parse(column)
    # Decimal commas make a column of numbers too, so that `numbers` refuses it.
    commas = column.astype(str).str.fullmatch(r"\s*[-+]?\d+,\d+\s*", na=False).sum()
    return bool(2 * (np.count_nonzero(~np.isnan(parsed)) + commas) < given.sum())


def numbers(column: "pd.Series[Any]") -> Floats:
    """A column as floats, with NaN for an empty cell. Text and infinity are refused."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        values, given = _parse(column)
        refuse(column, given & np.isnan(values), "is not a number; correct it or leave it empty")
    refuse(column, np.isinf(values), "is not finite; correct it or leave it empty")
    return values


def _parse(column: "pd.Series[Any]") -> tuple[Floats, Bools]:
    codes, spellings = categories(column)
    parsed = pd.to_numeric(pd.Series([_TRUTHS.get(s, s) for s in spellings]), errors="coerce")
    return parsed.to_numpy(dtype=float)[codes], (np.array(spellings) != "")[codes]


_TRUTHS = {"false": "0", "true": "1"}


def _spelling(value: object) -> str:
    # A missing cell turns a column of whole-number codes into floats.
    whole = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if whole else str(value).strip().casefold()
