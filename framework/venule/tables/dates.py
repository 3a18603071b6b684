"""Dates in their usual spellings, each with an optional time of day."""

import datetime
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|[-+]\d\d(?::?\d\d)?)?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?", re.ASCII)
_HEADING = re.compile(r"(?i:(?<![a-z])dates?(?![a-z])|datum|日期)|[a-z]Date")

SERIALS = 32874, 54789
"""A spreadsheet's numbers for 1990 and 2050. Those of SAS, Stata and R for today are smaller."""


def are_serials(heading: str, values: Any) -> bool:
    """Whether a column that is headed as dates holds a spreadsheet's numbers for them."""
    if values.dtype.kind not in "if" or not _HEADING.search(heading):
        return False
    known = values[~pd.isna(values)]
    return len(known) > 0 and bool(SERIALS[0] <= known.min() and known.max() < SERIALS[1])


def from_serials(values: Any) -> Any:
    """The dates, to the second."""
    seconds = np.rint(86400 * values).astype("timedelta64[s]")
    return (np.datetime64("1899-12-30") + seconds).astype("datetime64[us]")


def is_date(text: str) -> bool:
    """Whether this has the form of a date."""
    return bool(_parts(text))


def not_iso(texts: Iterable[str]) -> list[str]:
    """Those that are not plain ISO dates, which alone need a closer look."""
    return list(itertools.filterfalse(_ISO.fullmatch, texts))


def shown_orders(texts: Iterable[str]) -> set[str]:
    """The orders that these dates prove, as 31/01/2024 proves that the day is first."""
    found = set()
    for parts in map(_parts, texts):
        if "first" in parts and len(parts["year"]) == 4:
            pair = {"day-first": parts["first"], "month-first": parts["second"]}
            found |= {order for order, day in pair.items() if int(day) > 12}
    return found


def needs_order(texts: Iterable[str]) -> str | None:
    """The first date that is another with its day and month swapped."""
    for text in texts:
        parts = _parts(text)
        if "first" in parts and int(parts["first"]) != int(parts["second"]):
            return text
    return None


def are_dates(texts: Iterable[str], short_years: bool) -> bool:
    """Whether all are dates. 1.2.10 or 03-04-05 may be a code, so two-digit years are optional."""
    years = (_parts(text).get("year", "") for text in texts)
    return all(len(year) >= (2 if short_years else 4) for year in years)


def read_dates(texts: Sequence[str], order: str | None) -> pd.DatetimeIndex | None:
    """The dates, in UTC if they have zones. None if one does not exist or only some have zones."""
    iso, zoned = list(texts), 0
    for at, text in enumerate(texts):
        if not _ISO.fullmatch(text):
            parts = _parts(text)
            iso[at] = _iso(parts, order)
            zoned += "zone" in parts
    if 0 < zoned < len(texts):
        return None
    try:
        return pd.to_datetime(iso, format="ISO8601", utc=bool(zoned)).as_unit("us")
    except ValueError:
        return None


def _parts(text: str) -> dict[str, str]:
    text = " ".join(text.split())
    for form in _FORMS:
        if found := form.fullmatch(text):
            return {key: part for key, part in found.groupdict().items() if part}
    return {}


def _iso(parts: dict[str, str], order: str | None) -> str:
    if "first" in parts:
        day, month = int(parts["first"]), int(parts["second"])
        if order == "month-first":
            day, month = month, day
    else:
        day = int(parts["day"])
        month = _MONTHS.index(parts["name"].lower()) + 1 if "name" in parts else int(parts["month"])
    year, hour = int(parts["year"]), int(parts.get("hour", 0))
    if len(parts["year"]) == 2:  # records are of the past
        this_year = datetime.date.today().year
        year = this_year - (this_year - year) % 100
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    rest = parts.get("rest", ":00").replace(",", ".") + parts.get("zone", "").upper()
    return f"{year:04}-{month:02}-{day:02}T{hour:02}{rest}"
