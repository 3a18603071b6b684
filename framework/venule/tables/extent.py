"""Measure the sheets of an xlsx or ods workbook before they are loaded.

Calamine sets aside memory for every cell up to the last filled row and column, and ends the process
if there is not enough. So one stray cell in a far corner must be found first.
"""

import functools
import re
import zipfile
from pathlib import PurePosixPath
from xml.etree import ElementTree

from venule.errors import InputError
from venule.tables import limits

ODS_CONTENT = "content.xml"
_SMALL_CELLS, _SMALL_BYTES = 2_000_000, 300_000_000  # a sheet within both needs no closer look
_SPARSE = 200  # empty cells for each filled one
_CHUNK = 1 << 22
_DECLARED = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def check_xlsx(book: zipfile.ZipFile, sheet: str) -> None:
    """Refuse a sheet that is too large, or is nearly all empty because of a stray cell."""
    if (part := _part(book, sheet)) is None:
        return
    with book.open(part) as stream:
        declared = _DECLARED.search(stream.read(4096))
        small = declared and _column(declared[1]) * int(declared[2]) <= _SMALL_CELLS
        if small and part.file_size <= _SMALL_BYTES:
            return
        stream.seek(0)
        filled, last_row, letters = 0, 0, {b"A"}
        for chunk in iter(functools.partial(stream.read, _CHUNK), b""):
            filled += chunk.count(b"c>")  # the end of a cell that is not empty
            limits.check_sheet_cells(filled)
            if cells := _FILLED.findall(chunk):
                letters.update(column for column, _ in cells)
                last_row = max(last_row, int(cells[-1][1]))
    _check(sheet, last_row, max(map(_column, letters)), filled)


def check_ods(book: zipfile.ZipFile) -> None:
    """The same for every sheet, since all are loaded together."""
    row = last_row = last_column = filled = 0
    with book.open(ODS_CONTENT) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.endswith("}table-row"):
                copies, column = int(_attribute(element, "number-rows-repeated") or 1), 0
                row += copies
                for cell in element:
                    width = int(_attribute(cell, "number-columns-repeated") or 1)
                    column += width
                    if _attribute(cell, "value-type"):
                        filled += copies * width
                        last_row, last_column = row, max(last_column, column)
                limits.check_sheet_cells(filled)
                element.clear()
            elif element.tag.endswith("}table"):
                _check(_attribute(element, "name"), last_row, last_column, filled)
                row = last_row = last_column = filled = 0


def _attribute(element: ElementTree.Element, name: str) -> str:
    return next((value for key, value in element.items() if key.endswith("}" + name)), "")


def _check(sheet: str, last_row: int, last_column: int, filled: int) -> None:
    if (area := last_row * last_column) > max(_SMALL_CELLS, _SPARSE * filled):
        from openpyxl.utils import get_column_letter  # slow to import

        last = get_column_letter(min(last_column, limits.MAX_COLUMNS))
        raise InputError(
            f'the sheet "{sheet}" reaches to row {last_row:,} and column {last}, but '
            f"only {filled:,} cells are filled; delete the stray cells far from the table"
        )
    limits.check_sheet_cells(area)


def _part(book: zipfile.ZipFile, sheet: str) -> zipfile.ZipInfo | None:
    """The file in the archive that holds a sheet."""
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    keys = {v for one in sheets if one.get("name") == sheet for k, v in one.items() if "}id" in k}
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    paths = {PurePosixPath("/xl", one.get("Target", "")) for one in links if one.get("Id") in keys}
    return next((p for p in book.infolist() if PurePosixPath("/", p.filename) in paths), None)


def _column(letters: bytes) -> int:
    """A column's number, in which A is 1."""
    return functools.reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)
