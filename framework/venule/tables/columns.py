"""Give each column its type: whole numbers, fractions, dates or text.

A column is numbers or dates only if every cell is one or is missing. The file has one decimal mark.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any, final

import attrs
import numpy as np
import pandas as pd

from venule.errors import InputError
from venule.tables import cells, dates, identifiers
from venule.tables.grid import Column, as_text, split_unit
from venule.tables.options import TableFile

Locate = Callable[[int, str], str]
"""Names a cell, given its row and its column."""

_SAMPLE = 100
_LONG_ID = 1e9  # from here on, floats would be shown and saved as 1.2e+10
_PADDED = re.compile(r"0\d+")
_ID = re.compile(rf"{_PADDED.pattern}|[-+]?\d{{16,}}")


@final
@attrs.frozen(eq=False)
class Typed:
    """Columns by name, the units in their cells, and the decimal mark if the file shows one."""

    columns: dict[str, Any]
    units: dict[str, str]
    decimal: str | None


@final
class _Cells:
    """A column as its distinct cells, and which of them each row holds (−1 if it is empty).

    ``texts`` are the cells to read as numbers or dates. ``stored`` counts the cells that a
    workbook already holds as numbers.
    """

    def __init__(self, column: Column) -> None:
        self.codes, distinct = pd.factorize(column)
        self.cells = [cell.strip() if isinstance(cell, str) else cell for cell in distinct.tolist()]
        texts = [cell for cell in self.cells if isinstance(cell, str)]
        sample = [cell for cell in texts[:_SAMPLE] if not cells.is_missing(cell)]
        units = {split_unit(cell)[1] for cell in sample}
        self.unit = units.pop() if len(units) == 1 else ""
        numbers = sum(bool(cells.marks(self.bare(cell))) for cell in sample)
        padded = all(map(str.isdecimal, sample)) and any(map(_PADDED.fullmatch, sample))
        self.numeric = not padded and (2 * numbers >= len(sample) or len(texts) < len(self.cells))
        self.dated = bool(sample) and all(map(dates.is_date, sample))
        wanted = self.numeric or self.dated
        self.texts = [cell for cell in texts if not cells.is_missing(cell)] if wanted else []
        self.numeric &= not identifiers.are_codes(self.texts)
        self.stored = len(self.cells) - len(texts)

    def bare(self, cell: str) -> str:
        return cell.removesuffix(self.unit)

    def as_texts(self, decimal: str) -> Any:
        """Each row as text. Most columns of text need no more than the stripping they have had."""
        texts = self.cells
        if self.stored or not "".join(texts).isascii():
            texts = [as_text(cell, decimal) for cell in texts]
        values = np.array(texts, dtype=object)
        values[values == ""] = np.nan
        return self.spread(values)

    def row_of(self, cell: str) -> int:
        return int(np.argmax(self.codes == self.cells.index(cell)))

    def spread(self, values: Any) -> Any:
        """Each row's value, given one for each distinct cell."""
        return pd.api.extensions.take(values, self.codes, allow_fill=True)


def give_types(
    columns: Mapping[str, Column],
    text: Collection[str],
    decimal: str | None,
    usual_decimal: str | None,
    options: TableFile,
    locate: Locate,
) -> Typed:
    """Convert the columns, other than those in ``text``.

    ``decimal`` is the mark if that is already settled. ``usual_decimal`` is the one that this kind
    of file has unless its numbers show otherwise.
    """
    read = {name: _Cells(column) for name, column in columns.items() if column.dtype == object}
    free = {name: column for name, column in read.items() if name not in text}
    numeric = {name: column for name, column in free.items() if column.numeric}
    decimal = decimal or _find_decimal(numeric, usual_decimal, locate)
    typed = {name: _whole(column) for name, column in columns.items() if name not in read}
    for name, column in numeric.items():
        typed[name] = _numbers(column, decimal or ".")
    typed |= _type_dates(free, options.dates, locate)
    units = {name: c.unit for name, c in numeric.items() if c.unit and typed[name] is not None}
    for name, column in read.items():
        if typed.get(name) is None:
            typed[name] = column.as_texts(decimal or ".")
    for name, values in typed.items():
        if name not in text and dates.are_serials(name, values):
            typed[name] = dates.from_serials(values)
    return Typed({name: typed[name] for name in columns}, units, decimal)


def _find_decimal(columns: Mapping[str, _Cells], usual: str | None, locate: Locate) -> str | None:
    """The mark that most numbers show. Without firm evidence, 1,234 is refused."""
    shown = Counter[str]()
    own = {name: cells.shown_marks(map(c.bare, c.texts)) for name, c in columns.items()}
    for marks in own.values():
        shown += marks
    likely = set(shown or usual or "")
    if len(likely) != 1 or usual not in (None, *shown):
        for name, column in columns.items():
            for cell in () if len(own[name]) == 1 else column.texts:
                if cells.is_ambiguous(column.bare(cell)) and likely != set(cell) & set(".,"):
                    low, high = sorted(cells.number(column.bare(cell), m) or 0 for m in ".,")
                    raise InputError(
                        f'{locate(column.row_of(cell), name)}: "{cell}" may be {low:g} or '
                        f'{high:g}; give the decimal mark, as decimal = "." or decimal = ","'
                    )
    return shown.most_common(1)[0][0] if shown else usual


def _numbers(column: _Cells, decimal: str) -> Any:
    """The column as numbers, or None if it holds text, or ids that numbers would change."""
    if not (column.texts or column.stored) and any(column.cells):
        return None  # only words such as "None", which may be a category
    if column.unit and (
        column.stored or any(split_unit(c)[1] != column.unit for c in column.texts)
    ):
        return None
    values = [
        cells.number(column.bare(cell), decimal) if isinstance(cell, str) else cell
        for cell in column.cells
    ]
    if None in values:
        return None
    floats = np.array(values, dtype=float)
    ids = [cell for cell in column.texts if _ID.fullmatch(cell)]
    if not ids or not _are_whole(floats):
        return _whole(column.spread(floats))
    texts = [as_text(cell) for cell in column.cells]
    if any(cell.startswith("0") for cell in ids):
        return None
    try:
        exact = pd.array([None if cells.is_missing(t) else int(t) for t in texts], dtype="Int64")
    except (OverflowError, TypeError, ValueError):
        return None
    spread = column.spread(exact)
    return spread if spread.isna().any() else spread.to_numpy(np.int64)


def _are_whole(values: Column) -> bool:
    return bool((np.isnan(values) | (values == np.rint(values))).all())


def _whole(values: Column) -> Any:
    """Integers if all are whole, since a spreadsheet does not tell 12 from 12.0."""
    if values.dtype != float or not (_are_whole(values[:_SAMPLE]) and _are_whole(values)):
        return values
    gaps = np.isnan(values)
    largest = np.abs(values[~gaps]).max(initial=0)
    if largest >= 2**53:
        return values
    if not gaps.any():
        return values.astype(np.int64)
    return pd.array(values, dtype="Int64") if largest >= _LONG_ID else values


def _type_dates(columns: Mapping[str, _Cells], given: str | None, locate: Locate) -> dict[str, Any]:
    """The columns of dates. One that proves the order of day and month settles the others."""
    dated = {
        name: found
        for name, column in columns.items()
        if column.dated
        and not column.stored
        and (found := dates.as_dates(column.texts, bool(given)))
    }
    orders, typed = {name: found.shown_orders() for name, found in dated.items()}, {}
    for name, found in dated.items():
        column, shown = columns[name], orders[name] or set().union(*orders.values())
        order = given or (min(shown) if len(shown) == 1 else None)
        if not order and not orders[name] and (cell := found.needs_order()):
            raise InputError(
                f'{locate(column.row_of(cell), name)}: "{cell}" may have its day or its month '
                'first; give dates = "day-first" or dates = "month-first"'
            )
        typed[name] = _spread_dates(column, found.read(order))
    return typed


def _spread_dates(column: _Cells, read: pd.DatetimeIndex | None) -> Any:
    if read is None:
        return None
    if len(column.texts) < len(column.cells):
        filled = np.array([not cells.is_missing(cell) for cell in column.cells])
        return column.spread(read.array.take(np.cumsum(filled) * filled - 1, allow_fill=True))
    return column.spread(read.array)
