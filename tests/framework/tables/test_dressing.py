"""A known table, dressed up at random, comes back the same or is refused by name."""

import csv
import datetime
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import venule as vn

DAY = datetime.datetime(2023, 1, 1)
# Each heading's unit, and its value in row k.
COLUMNS = {
    "id": ("", lambda pick, k: k + 1),
    "patient": ("", lambda pick, k: f"P{k // 2 + 9}"),
    "record no": ("", lambda pick, k: f"{k + 7:03}"),
    "subject": ("", lambda pick, k: f"1.{k + 8}"),
    "well": ("", lambda pick, k: f"{10**k}E{9 - k}"),
    "name": ("", lambda pick, k: ["Ann Lee", "Bo", "O'Neil, C", "李明", "Di", "Ed Ray"][k]),
    "sex": ("", lambda pick, k: pick.choice("mf")),
    "age": ("years", lambda pick, k: pick.randint(18, 95)),
    "heart rate": ("1/min", lambda pick, k: pick.randint(50, 180)),
    "day": ("", lambda pick, k: 7 * k),
    "time": ("s", lambda pick, k: k / 8),
    "p": ("mmHg", lambda pick, k: pick.randint(-900, 18000) / 100),
    "mean": ("kPa", lambda pick, k: pick.randint(1, 99999) / 1000),
    "cells": ("", lambda pick, k: pick.randint(900, 2_000_000)),
    "seen": ("", lambda pick, k: DAY + datetime.timedelta(pick.randint(0, 700))),
}
ABOVE = [
    *[[]] * 4,
    [["Ward 3"]],
    [["Visits in May 2024"], []],
    [["Exported:", "2024-01-31"], ["By:", "ward clerk"], []],
    [["# recorded at rest, 240 Hz"]],
    [["Sample rate", "240"], []],
]
BELOW = [*[[]] * 3, [[], []], [[], ["Note: measured at rest"]], [["Source: ward 3, May"]]]


def dress(pick):
    """The text of a file, and the columns and units that it holds."""
    names = pick.sample(list(COLUMNS), pick.randint(2, 5))
    count, separator = pick.randint(2, 6), pick.choice(",,;;\t| ")
    if {"patient", "name", "sex"}.issuperset(names):  # nothing shows where words are to be split
        names.append("age")
    table = {name: [COLUMNS[name][1](pick, k) for k in range(count)] for name in names}
    for name in names[1:]:
        if COLUMNS[name][0] and pick.random() < 0.3:
            table[name][pick.randrange(count)] = None
    marks = str.maketrans(",.", pick.choice([",.", ",.", ".,"]))
    # Points that only group thousands pass for decimal points in some kinds of file, by design.
    grouped = (
        pick.choice(["", "", ","]) if separator not in ", " or ".".translate(marks) == "." else ""
    )
    missing = pick.choice(["NA", "n/a", "." if separator == " " else ""])
    date = pick.choice(["%Y-%m-%d", "%d.%m.%Y", "%d-%b-%Y", "%Y/%m/%d %H:%M"])
    style = pick.choice(["", "", "{} ({})", "{} [{}]", "row", "cells" * (separator != " ")])
    units = {name: COLUMNS[name][0] for name in names if COLUMNS[name][0] and style}

    def written(name, cell):
        if isinstance(cell, int | float):
            unit = f" {units[name]}" if style == "cells" and name in units else ""
            return format(cell, grouped).translate(marks) + unit
        return cell.strftime(date) if isinstance(cell, datetime.datetime) else cell or missing

    rows = [[style.format(n, units[n]) if "{" in style and n in units else n for n in names]]
    if style == "row" and units:
        rows.append([units.get(name, "-" * (separator == " ")) for name in names])
    rows += [[written(name, table[name][k]) for name in names] for k in range(count)]
    text, quoting = (
        io.StringIO(),
        pick.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    padded = separator != " " and pick.random() < 0.3  # as a spreadsheet saves a title
    for part in (pick.choice(ABOVE), rows, pick.choice(BELOW)):
        if part is rows or padded:
            writer.writerows(row + [""] * (len(names) - len(row)) for row in part)
        else:
            text.writelines(separator.join(row) + "\n" for row in part)
    return text.getvalue(), table, units


def read_back(path, text):
    """The file's columns and units, or None if it is refused."""
    path.write_bytes(text.encode())
    try:
        frame = vn.read_table(path)
    except vn.InputError:
        return None
    return frame.astype(object).where(pd.notna(frame), None).to_dict("list"), frame.attrs["units"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=True))
def test_a_dressed_table_is_never_misread(path, pick):
    text, table, units = dress(pick)
    assert read_back(path, text) in (None, (table, units)), text
