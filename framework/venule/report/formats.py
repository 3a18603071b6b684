"""Values as people, spreadsheets and JSON readers need them."""

import codecs
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import attrs
import numpy as np
import pandas as pd

_DIGITS = 4
_ROWS_AT_ONCE = 50_000
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with one row of text headings, and with its index as columns if that is named."""
    headings = [
        " ".join(str(part) for part in label if part != "") if isinstance(label, tuple) else label
        for label in frame.columns
    ]
    frame = frame.set_axis([str(heading) for heading in headings], axis="columns")
    named = any(name is not None for name in frame.index.names)
    return frame.reset_index(drop=not named, allow_duplicates=True)


def as_csv(frame: pd.DataFrame) -> bytes:
    """A CSV file at full precision, in which text that looks like a formula stays text."""
    return b"".join(csv_parts(frame))


def csv_parts(frame: pd.DataFrame) -> Iterator[bytes]:
    """The bytes of `as_csv`, some rows at a time."""
    frame = flat(frame).rename(columns=_inert)
    texts = [frame.columns.to_numpy()]
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            texts.append(frame.iloc[:, position].map(_inert).to_numpy())
            frame.isetitem(position, texts[-1])
    if not all(str(cell).isascii() for column in texts for cell in column):
        yield codecs.BOM_UTF8  # Excel needs the mark
    for start in range(0, len(frame) or 1, _ROWS_AT_ONCE):
        part = frame.iloc[start : start + _ROWS_AT_ONCE]
        yield part.to_csv(index=False, header=not start, lineterminator="\n").encode()


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_SIGNS) else cell


def as_json(value: object) -> bytes:
    """Strict JSON, with null for NaN and for infinities."""
    return f"{json.dumps(_plain(value), indent=2, allow_nan=False)}\n".encode()


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = flat(value).to_dict("records")
    elif isinstance(value, np.ndarray | np.generic | pd.Index):
        value = value.tolist()
    elif attrs.has(type(value)):
        value = attrs.asdict(value, recurse=False)
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    return None if _is_missing(value) else str(value)


def _is_missing(value: Any) -> bool:
    return pd.isna(value) is True


def is_number(value: object) -> bool:
    """Whether a cell holds a number, which a table aligns to the right."""
    return isinstance(value, Real) and not isinstance(value, bool)


def cells(values: Sequence[Any]) -> list[str]:
    """A column as text. Numbers rounded to a few decimals keep them; others get four digits."""
    numbers = [float(v) for v in values if is_number(v) and math.isfinite(v)]
    places = (
        decimals
        for decimals in range(_DIGITS + 1)
        if all(round(x, decimals) == x and abs(x) < 10 ** (7 - decimals) for x in numbers)
    )
    decimals = next(places, None)
    return [_cell(value, decimals) for value in values]


def _cell(value: Any, decimals: int | None) -> str:
    if _is_missing(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not is_number(value):
        return str(value)
    if math.isinf(value):
        text = "∞" if value > 0 else "-∞"
    elif isinstance(value, Integral):
        text = f"{value:,}"
    elif decimals is not None:
        text = f"{value:z,.{decimals}f}"
    elif 10 ** (_DIGITS - 1) <= abs(value) < 1e7:
        text = f"{value:,.0f}"
    elif 0 < abs(value) < 1e-3:
        text = f"{value:.2e}"
    else:
        text = f"{value:z#.{_DIGITS}g}".rstrip(".") if value else "0"
    return text.replace("e-0", "e-").replace("e+0", "e+").replace("-", "−")
