"""Dates in their usual spellings, each with an optional time of day."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, final

import attrs
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>Z|[-+](?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
]
_CLOCK = {"hour": 24, "minute": 60, "second": 60, "zone_hour": 24, "zone_minute": 60}
_PARTS = ("year", "month", "day", *_CLOCK, "fraction", "east", "short", "swappable")
"""The fraction is in microseconds. "east" is the sign of a zone, and "short" a two-digit year."""
_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_NOT_DIGITS = bytes(byte for byte in range(256) if byte not in b"0123456789")
_HEADING = re.compile(r"(?i:(?<![a-z])dates?(?![a-z])|datum|日期)|[a-z]Date")
# A quantity that only mentions a date, as in "cost to date" or "platelets on date of admission".
_MENTION = re.compile(r"(?i)[a-z][ _](?:to|at|on|by|before|after|since)[ _](?:.*[ _])?date")

SERIALS = 32874, 54789
"""A spreadsheet's numbers for 1990 and 2050. Those of SAS, Stata and R for today are smaller."""


def are_serials(heading: str, values: Any) -> bool:
    """Whether a column that is headed as dates holds a spreadsheet's numbers for them."""
    if values.dtype.kind not in "if" or not _HEADING.search(heading) or _MENTION.search(heading):
        return False
    known = values[~pd.isna(values)]
    return len(known) > 0 and bool(SERIALS[0] <= known.min() and known.max() < SERIALS[1])


def from_serials(values: Any) -> Any:
    """The dates, to the second."""
    seconds = np.rint(86400 * values).astype("timedelta64[s]")
    return (np.datetime64("1899-12-30") + seconds).astype("datetime64[us]")


def is_date(text: str) -> bool:
    """Whether this has the form of a date."""
    return _match(text) is not None


@final
@attrs.frozen(eq=False)
class Dates:
    """Cells that have the forms of dates, and the number that each gives for each of `_PARTS`.

    Where a cell is ``swappable``, as 01/02/2024 is, the number that comes first is under "day".
    """

    texts: Sequence[str]
    parts: dict[str, NDArray[np.int32]]

    def shown_orders(self) -> set[str]:
        """The orders that these dates prove, as 31/01/2024 proves that the day is first."""
        telling = self.parts["swappable"] > self.parts["short"]
        pair = {"day-first": self.parts["day"], "month-first": self.parts["month"]}
        return {order for order, days in pair.items() if (days[telling] > 12).any()}

    def needs_order(self) -> str | None:
        """The first date that is another with its day and month swapped."""
        differs = (self.parts["swappable"] > 0) & (self.parts["day"] != self.parts["month"])
        return self.texts[differs.argmax()] if differs.any() else None

    def read(self, order: str | None) -> pd.DatetimeIndex | None:
        """In UTC if they have zones. None if one does not exist, or only some have zones."""
        part, this_year = self.parts, datetime.date.today().year
        day, month, year, east = part["day"], part["month"], part["year"], part["east"]
        if order == "month-first":
            day, month = np.where(part["swappable"], [month, day], [day, month])
        # Records are of the past.
        year = np.where(part["short"], this_year - (this_year - year) % 100, year)
        months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        days = months + (day - 1).astype("timedelta64[D]")
        if (
            any(part[name].max() >= end for name, end in _CLOCK.items())
            or not ((month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)).all()
            or east.any() != east.all()
        ):
            return None
        hours, minutes = (part[name] - east * part[f"zone_{name}"] for name in ("hour", "minute"))
        seconds = (3600 * hours + 60 * minutes + part["second"]).astype("timedelta64[s]")
        times = days + seconds + part["fraction"].astype("timedelta64[us]")
        return pd.DatetimeIndex(times, tz="UTC" if east.any() else None)


def as_dates(texts: Sequence[str], short_years: bool) -> Dates | None:
    """None unless all are dates. 1.2.10 or 03-04-05 may be a code, so two-digit years are optional.

    Cells that differ only in their digits have one shape, which is matched once for them all.
    """
    joined = "\0".join(texts).encode()
    codes, shapes = pd.factorize(np.array(joined.translate(_AS_ZEROS).split(b"\0"), dtype=object))
    if len(codes) != len(texts):  # a cell holds a NUL
        return None
    digits = np.frombuffer(joined.translate(None, _NOT_DIGITS), np.uint8) - ord("0")
    counts = np.array([shape.count(b"0") for shape in shapes])[codes]
    starts = np.cumsum(counts) - counts
    parts = {name: np.zeros(len(texts), np.int32) for name in _PARTS}
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for shape, rows in zip(shapes, groups, strict=True):
        found = _match(shape.decode())
        if not found or not (short_years or len(found["year"]) == 4):
            return None
        own = sliding_window_view(digits, counts[rows[0]])[starts[rows]]
        for name, values in _parts(found, own).items():
            parts[name][rows] = values
    return Dates(texts, parts)


def _match(text: str) -> re.Match[str] | None:
    text = " ".join(text.split())
    return next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)


def _parts(shape: re.Match[str], digits: NDArray[np.uint8]) -> dict[str, Any]:
    """The parts of the cells of one shape, given a row of digits for each."""
    given = {name: text for name, text in shape.groupdict().items() if text}
    parts: dict[str, Any] = {"swappable": "mark" in given, "short": len(given["year"]) == 2}
    for name in given.keys() & _PARTS:
        first, width = shape.string.count("0", 0, shape.start(name)), len(given[name])
        powers = 10 ** np.arange(6 if name == "fraction" else width, dtype=np.int32)[::-1][:width]
        parts[name] = sum(power * digits[:, first + at] for at, power in enumerate(powers))
    if "name" in given:
        parts["month"] = _MONTHS.index(given["name"].lower()) + 1
    if "half" in given:
        parts["hour"] = parts["hour"] % 12 + 12 * (given["half"].upper() == "PM")
    if "zone" in given:
        parts["east"] = -1 if given["zone"].startswith("-") else 1
    return parts
