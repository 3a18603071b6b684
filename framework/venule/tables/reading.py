"""Read a table file."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from venule.tables.options import DateOrder, Decimal, TableFile
from venule.tables.origin import remember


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
    """Read a plain CSV file whose first line is its header."""
    file = TableFile(path, sheet, header, names, decimal, separator, text, dates, encoding)
    frame = pd.read_csv(file.path, sep=separator or ",", dtype=dict.fromkeys(file.text, str))
    remember(frame, str(path), "line", np.arange(len(frame)) + 2)
    frame.attrs["units"] = {}
    return frame
