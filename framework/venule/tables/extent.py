"""Measure a sheet of an xlsx workbook before it is loaded.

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

_SMALL_CELLS, _SMALL_BYTES = 2_000_000, 300_000_000  # a sheet within both needs no closer look
_SPARSE = 200  # empty cells for each filled one
_CHUNK = 1 << 22
_DECLARED = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def check_extent(book: zipfile.ZipFile, sheet: str) -> None:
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
    last = max(letters, key=_column)
    if (area := last_row * _column(last)) > max(_SMALL_CELLS, _SPARSE * filled):
        raise InputError(
            f'the sheet "{sheet}" reaches to row {last_row:,} and column {last.decode()}, but '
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
