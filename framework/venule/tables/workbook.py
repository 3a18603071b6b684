"""Read a sheet of an xlsx, xls or ods workbook."""

import contextlib
import datetime
import zipfile
from collections.abc import Collection, Iterator, Mapping
from typing import Any, BinaryIO, final

import numpy as np
import pandas as pd
import python_calamine as calamine

from venule.errors import InputError
from venule.tables import extent, formats, limits
from venule.tables.grid import Column, Grid, is_value, make_row
from venule.tables.headings import match
from venule.tables.options import TableFile

_ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_XLSX = {"xl/workbook.xml", "xl/_rels/workbook.xml.rels", formats.STYLES}
_NUMBERS = ("floating", "integer", "mixed-integer-float")


def is_workbook(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a workbook, whatever its name says."""
    return start.startswith((_ZIP, _COMPOUND))


@final
class Sheet:
    """A sheet's top rows, from which its layout is found, and then its body."""

    word = "row"
    usual_decimal = None

    def __init__(self, stream: BinaryIO, options: TableFile) -> None:
        with _explained():
            archive = zipfile.ZipFile(stream) if stream.read(len(_ZIP)) == _ZIP else None
            parts = {p.filename: p.file_size for p in archive.infolist()} if archive else {}
            limits.check_bytes(sum(parts.values()), "bytes once unpacked")
            self.has_formats, has_merges = parts.keys() >= _XLSX, extent.ODS_CONTENT not in parts
            if archive and extent.ODS_CONTENT in parts:
                extent.check_ods(archive)
            stream.seek(0)
            with calamine.CalamineWorkbook.from_filelike(stream) as book:
                sheets = {}
                for name in _names(book, options.sheet):
                    if archive and self.has_formats:
                        extent.check_xlsx(archive, name)
                    sheets[name] = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        sheet = _choose(sheets)
        self.sheet = sheet.name
        last_row, last_column = sheet.end or (-1, -1)
        self._width = last_column + 1
        limits.check_sheet_cells((last_row + 1) * self._width)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        table = np.array(rows, dtype=object).reshape(len(rows), self._width)
        if self.has_formats:
            with _explained():
                for row, at, text in formats.shown_cells(stream, sheet.name, *table.shape):
                    table[row, at] = text
        self._columns = [_plain(column) for column in table.T]
        self._merged = sheet.merged_cell_ranges if has_merges else []
        self._filled = np.zeros(len(rows), bool)
        for column in self._columns:
            self._filled |= ~pd.isna(column)
        top = np.flatnonzero(self._filled)[: int(options.header or 0) + limits.HEAD_LINES]
        self.head = [make_row(at + 1, [c[at] for c in self._columns]) for at in top.tolist()]

    def body(self, start: int, text: Collection[int]) -> Grid:
        """The rows from row ``start`` on. The columns at the positions in ``text`` stay text."""
        for (top, left), (bottom, _) in self._merged:
            if start - 1 <= top < len(self._filled) and left < self._width:
                # An id merged over a patient's visits belongs to each of them.
                self._columns[left][top : bottom + 1] = self._columns[left][top]
        rows = np.flatnonzero(self._filled[start - 1 :]) + start - 1
        columns = [column[rows] for column in self._columns]
        for at, column in enumerate(columns):
            if at not in text and pd.api.types.infer_dtype(column) in _NUMBERS:
                columns[at] = column.astype(float)
        return Grid(columns, rows + 1)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise InputError("it is protected by a password; save a copy without one") from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile and openpyxl meet damage with errors of many classes
        raise InputError(
            f"it cannot be read as a workbook ({error}); open it, remove any stray cells far from "
            "the table, and save it again as xlsx or CSV"
        ) from None


def _names(book: calamine.CalamineWorkbook, given: str | None) -> list[str]:
    names = [s.name for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    return names if given is None else [match("sheet", given, names)]


def _choose(sheets: Mapping[str, calamine.CalamineSheet]) -> calamine.CalamineSheet:
    filled = {f'"{name}"': sheet for name, sheet in sheets.items() if sheet.end is not None}
    if len(filled) > 1:
        filled = {known: sheet for known, sheet in filled.items() if not _is_notes(sheet)} or filled
    if len(filled) > 1:
        largest = max(filled, key=lambda known: filled[known].height * filled[known].width)
        raise InputError(
            f"the sheets {', '.join(filled)} all hold data; choose one, as in sheet = {largest}"
        )
    if not filled:
        raise InputError(
            f'the sheet "{min(sheets)}" is empty' if len(sheets) == 1 else "it is empty"
        )
    return filled.popitem()[1]


def _is_notes(sheet: calamine.CalamineSheet) -> bool:
    """Whether a sheet holds only a few lines of words, as a "Read me" does."""
    if sheet.width > 1 or sheet.height > limits.HEAD_LINES:
        return False
    return all(isinstance(cell, str) and not is_value(cell) for (cell,) in sheet.to_python())


def _plain(column: Column) -> Column:
    """Numbers and text, with NaN for an empty cell."""
    return np.array([c if type(c) is float else _plain_cell(c) for c in column], dtype=object)


def _plain_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip() or np.nan
    if isinstance(cell, calamine.CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).upper()
    return (
        str(cell) if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) else cell
    )
