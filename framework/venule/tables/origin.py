"""Remember where a table's rows came from, so that an error can point there.

Pandas copies ``attrs`` at every step and saves them as JSON, so the line numbers are kept as one
string: pairs of a row and its line, for each row that does not follow on from the one before.
"""

from collections.abc import Hashable
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Lines = NDArray[np.int64]


def remember(frame: pd.DataFrame, source: str, word: str, lines: Lines) -> None:
    """Note the file, what it calls a line, and the line of each row."""
    jumps = np.flatnonzero(np.diff(lines, prepend=-1) != 1)
    pairs = np.column_stack([jumps, lines[jumps]]).ravel().tolist()
    frame.attrs.update(source=source, line_word=word, lines=" ".join(map(str, pairs)))


def place(frame: pd.DataFrame, row: int | None = None, column: Hashable = None) -> str:
    """Name a table, a row or a cell for an error, as in ``visits.csv, line 7, column "age"``.

    ``row`` is a position in ``frame``. Its line is found through the index, so it stays right
    after sorting and filtering, but not after ``reset_index``.
    """
    parts = [frame.attrs.get("source", "the table")]
    if row is not None:
        label = frame.index[row]
        if "lines" in frame.attrs and isinstance(label, Integral) and int(label) >= 0:
            rows, lines = np.array(frame.attrs["lines"].split(), dtype=int).reshape(-1, 2).T
            run = np.searchsorted(rows, int(label), side="right") - 1
            parts.append(f"{frame.attrs['line_word']} {lines[run] + label - rows[run]}")
        else:
            parts.append(f"row {row + 1}")
    if column is not None:
        parts.append(f'column "{column}"')
    return ", ".join(parts)
