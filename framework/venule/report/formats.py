"""Values as JSON readers need them."""

import json
import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from venule.display.cells import flat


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
    return None if pd.isna(value) is True else str(value)
