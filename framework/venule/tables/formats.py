"""The cells of an xlsx sheet whose format changes what they say: 0.55 as 55%, or 7 as 007.

Calamine gives no formats. Openpyxl does, at ten times the cost, so it sees only workbooks whose
styles mention such a format.
"""

import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from venule.tables.cells import is_ambiguous

STYLES = "xl/styles.xml"

_MENTIONED = re.compile(rb'numFmtId="(9|10)"|formatCode="([^"]*%|00+")')
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # a % in these is shown, but does not scale


def shown_cells(
    stream: BinaryIO, sheet: str, rows: int, columns: int
) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of each such cell, counted from 0. No digit is rounded away."""
    if not _MENTIONED.search(zipfile.ZipFile(stream).read(STYLES)):
        return
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # of features that it would drop on saving
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        for row, cells in enumerate(book[sheet].iter_rows(1, rows, 1, columns)):
            for column, cell in enumerate(cells):
                if type(cell.value) in (int, float) and (
                    text := _shown(cell.value, cell.number_format)
                ):
                    yield row, column, text


def _shown(value: Any, form: str) -> str | None:
    if "%" in form and "%" in _LITERAL.sub("", form):
        text = f"{100 * value:.15g}"
        return f"{text}0%" if is_ambiguous(text) else f"{text}%"
    if not form.strip("0") and 0 <= value == int(value) and len(str(int(value))) < len(form):
        return str(int(value)).zfill(len(form))
    return None
