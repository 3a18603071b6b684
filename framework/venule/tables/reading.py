"""Read a table file: find its layout, then name and type its columns."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from venule.errors import InputError
from venule.tables import limits
from venule.tables.columns import give_types
from venule.tables.delimited import TextFile
from venule.tables.footer import split_footer
from venule.tables.grid import Column, Grid
from venule.tables.headings import match, name_columns
from venule.tables.identifiers import headed_as_ids
from venule.tables.layout import Layout, find_layout
from venule.tables.options import DateOrder, Decimal, TableFile
from venule.tables.origin import place, remember
from venule.tables.workbook import Sheet, is_workbook


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: bool | int | None = None,
    names: Sequence[str] | None = None,
    decimal: Decimal | None = None,
    separator: str | None = None,
    text: Sequence[str] = (),
    dates: DateOrder | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read CSV, TSV, whitespace-separated text, xlsx, xls or ods, as people save them.

    The layout is found from the file. Where it could be read in two ways, an `InputError` names
    the place and the option that settles it.

    Args:
        path: The file. Its content tells its kind, and its extension is ignored.
        sheet: The name of a workbook's sheet. Needed if several hold data.
        header: The line of the column names, counted from 1, or False if there is none.
        names: A name for each column, in place of the header's. One may end in a unit: "p (kPa)".
        decimal: The decimal mark.
        separator: What separates fields. " " stands for any run of spaces and tabs.
        text: Columns to keep as text, whatever they look like.
        dates: Which of day and month comes first in dates such as 01/02/2024.
        encoding: The encoding of a text file that has no byte-order mark.

    Returns:
        A DataFrame. ``attrs["units"]`` has the unit of each column that declares one, and
        ``attrs["skipped"]`` the titles, notes and totals that were left out, as text.
    """
    options = TableFile(Path(path), sheet, header, names, decimal, separator, text, dates, encoding)
    origin = os.fspath(path)
    with _blamed_on(origin):
        source = _open(options)
    if source.sheet is not None:
        origin += f', sheet "{source.sheet}"'
    with _blamed_on(origin):
        layout = find_layout(source.head, header, source.word)
        ids = headed_as_ids(layout, source.head, source.word)
        body = source.body(layout.start, {*ids, *_text_positions(layout, options)})
        grid, footer = split_footer(body)
        if isinstance(source, TextFile):
            if layout.skipped and not layout.header and header is None and not names:
                source.check_title(layout.skipped[-1], layout.start)
            source.check_widths(grid, layout.header)
        filled = {at for at, column in enumerate(grid.columns) if _is_filled(column)}
        headings = name_columns(layout, sorted(filled | layout.headings.keys()), options.names)
        limits.check_shape(len(grid.lines), len(headings.names))
        kept = [match("column", name, headings.names.values()) for name in options.text]
        kept += [headings.names[at] for at in ids]
    frame = pd.DataFrame(index=pd.RangeIndex(len(grid.lines)))
    remember(frame, origin, source.word, grid.lines)
    columns = {name: _column(grid, at) for at, name in headings.names.items()}
    typed = give_types(
        columns,
        kept,
        decimal or grid.decimal,
        source.usual_decimal,
        options,
        lambda row, column: place(frame, row, column),
    )
    table = pd.DataFrame(typed.columns, frame.index, copy=False)
    table.attrs = frame.attrs | {
        "units": headings.units | typed.units,
        "skipped": [f"{source.word} {r.line}: {r.text:.200}" for r in (*layout.skipped, *footer)],
        "repeated": headings.repeated,
        "decimal": typed.decimal,
    }
    if isinstance(source, Sheet) and not source.has_formats:
        _check_percentages(table)
    return table


def _is_filled(column: Column) -> bool:
    return not (pd.isna(column[:1]).all() and pd.isna(column).all())


def _check_percentages(table: pd.DataFrame) -> None:
    """Without a cell's format, 0.55 under the heading "EF (%)" may be shown as 55%."""
    for name, unit in table.attrs["units"].items():
        if unit == "%" and table[name].dtype == float and 0 < table[name].abs().max() <= 1:
            raise InputError(
                f"{place(table, column=name)}: its values are at most 1, so {table[name].max():g} "
                f"may stand for {100 * table[name].max():g} %; save the file as xlsx or CSV"
            )


@contextlib.contextmanager
def _blamed_on(origin: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    except MemoryError:
        raise InputError(f"{origin}: it does not fit in the memory; split it") from None
    except OSError as error:
        raise InputError(f"{origin}: cannot be read: {error.strerror or error}") from None


def _open(options: TableFile) -> Sheet | TextFile:
    with options.path.expanduser().open("rb") as stream:
        limits.check_bytes(os.fstat(stream.fileno()).st_size)
        return (Sheet if is_workbook(stream.peek()) else TextFile)(stream, options)


def _text_positions(layout: Layout, options: TableFile) -> Sequence[int]:
    """The columns that must not be read as numbers. Only a header fixes their places early."""
    if not options.text:
        return ()
    if options.names or not layout.headings:
        return range(limits.MAX_COLUMNS)
    names = name_columns(layout, range(max(layout.headings) + 1), None).names
    wanted = {name.strip().casefold() for name in options.text}
    return [at for at, name in names.items() if name.casefold() in wanted]


def _column(grid: Grid, at: int) -> Column:
    return grid.columns[at] if at < len(grid.columns) else np.full(len(grid.lines), np.nan)
