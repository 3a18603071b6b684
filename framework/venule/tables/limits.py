"""How large a table may be."""

from venule.errors import InputError

MAX_BYTES = 1_000_000_000
"""Of a file, and of a workbook once unpacked."""
MAX_ROWS = 10_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 25_000_000
MAX_LINE = 1_000_000
"""Characters in each of the lines from which the layout is found."""
HEAD_LINES = 200
"""The layout is found from this many lines at the top."""


def check_bytes(size: int, what: str = "bytes") -> None:
    """Refuse a file that is too large."""
    _check(size, MAX_BYTES, what)


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too large. Empty rows and cells count."""
    _check(rows, MAX_ROWS, "rows")
    _check(columns, MAX_COLUMNS, "columns")
    _check(rows * columns, MAX_CELLS, "cells")


def check_sheet_cells(count: int) -> None:
    """Refuse a sheet that is too large. Its cells cost far more memory than a text file's."""
    _check(count, MAX_SHEET_CELLS, "cells or more in one sheet")


def _check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"it has {count:,} {what}, and the limit is {limit:,}; split it, or remove what "
            "is not needed"
        )
