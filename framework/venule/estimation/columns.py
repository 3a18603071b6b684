"""Read the columns of an estimator's input as numbers or as categories."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from venule import tables
from venule.contracts.arrays import Bools, Floats, Ints
from venule.errors import InputError, unknown
from venule.tables import cells

SEXES = {
    "female": "f female woman women girl fem w weiblich femme féminin femenino mujer 女 女性",
    "male": "m male man men boy männlich homme masculin masculino hombre 男 男性",
}
"""The usual words for each sex, as `spelling` gives them."""
ANSWERS = {
    "no": "no n false negative neg nein non 否 无 阴性",
    "yes": "yes y true positive pos ja oui 是 有 阳性",
}
"""The usual words for no and for yes, likewise."""


def select(frame: pd.DataFrame, names: Sequence[str]) -> list["pd.Series[Any]"]:
    """The columns with these names, each of which must occur once."""
    labels = frame.columns.tolist()
    present = list(map(str, labels))
    for name in names:
        if name not in present:
            raise unknown("column", name, present)
        if present.count(name) > 1:
            raise InputError(f'two columns are named "{name}"; rename one')
    return [frame[labels[present.index(name)]] for name in names]


def bare(frame: pd.DataFrame) -> pd.DataFrame:
    """The same table without ``attrs``, which pandas copies at every step on it or a column."""
    return pd.DataFrame(frame)


def finite_floats(frame: pd.DataFrame) -> dict[str, Floats]:
    """The columns that need no reading, by name: floats without infinity, whose name occurs once.

    Taking them out together spares pandas a Series for each.
    """
    names = [str(name) for name in frame.columns.tolist()]
    counts = Counter(names)
    places = np.flatnonzero(frame.dtypes.to_numpy() == np.dtype(float))
    block = frame.take(places, axis=1).to_numpy().T
    usable = zip(places, block, np.isinf(block).any(axis=1), strict=True)
    return {names[at]: values for at, values, inf in usable if counts[names[at]] == 1 and not inf}


def refuse(column: "pd.Series[Any]", wrong: Bools, problem: str) -> None:
    """Raise an error about the first wrong row, if there is one."""
    if wrong.any():
        row = int(wrong.argmax())
        value = column.iloc[row]
        shown = f'"{value}"' if isinstance(value, str) else str(value).removesuffix(".0")
        raise InputError(f"{tables.place(column.to_frame(), row, column.name)}: {shown} {problem}")


def spelling(value: object) -> str:
    """A category as text, without regard to case and surrounding space."""
    # A missing cell turns a column of whole-number codes into floats.
    is_whole = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if is_whole else str(value).strip().casefold()


def categories(column: "pd.Series[Any]") -> tuple[Ints, list[str]]:
    """Each row's place in a list of spellings, in which one may stand twice.

    A missing or blank cell points to the empty spelling.
    """
    codes, values = pd.factorize(column)
    return codes, [*map(spelling, values), ""]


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
    codes, spellings = categories(column)
    votes = [0 if cells.is_missing(s) else -1 if cells.marks(s) else 1 for s in spellings]
    return bool(np.array(votes)[codes].sum() >= 0)


def numbers(column: "pd.Series[Any]") -> Floats:
    """A column as floats, with NaN for an empty cell. Text and infinity are refused."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        values = tables.numbers(column.to_frame(), column.name)
    refuse(column, np.isinf(values), "is not finite; correct it, or leave the cell empty")
    return values
