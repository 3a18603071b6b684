"""A table written in any dialect reads back equal, and no file raises anything but a refusal."""

import csv
import datetime
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import venule as vn

KINDS = {
    "count": st.integers(-(10**14), 10**14),
    "pressure": st.integers(-(10**8), 10**8)
    .map(lambda n: n / 100 + 0.0625)
    .map(lambda x: round(x, 4)),
    "patient": st.integers(0, 9999).map("{:05}".format),
    "地区": st.sampled_from(["Zürich", "北京", "a;b", "Lee, Ann", 'a "b"', "x\ny"]),
    "seen": st.dates(datetime.date(1950, 1, 1), datetime.date(2040, 1, 1)).map(pd.Timestamp),
}


@st.composite
def tables(draw):
    """The first row is full, and so is the first column, so that no row or column is empty."""
    names = draw(
        st.permutations(
            [
                "pressure",
                *draw(
                    st.sets(st.sampled_from(sorted(KINDS.keys() - {"pressure"})), min_size=1).map(
                        sorted
                    )
                ),
            ]
        )
    )
    first = st.tuples(*(KINDS[name] for name in names))
    later = st.tuples(KINDS[names[0]], *(KINDS[name] | st.none() for name in names[1:]))
    return names, [draw(first), *draw(st.lists(later, max_size=6))]


def decorated(draw, names, rows):
    above = draw(st.sampled_from([[], [["Ward 3"]], [["Visits in May"], []], [["Date:", "today"]]]))
    units = [["kPa" if name == "pressure" else None for name in names]] * draw(st.booleans())
    below = draw(st.sampled_from([[], [[], []], [[], ["Note: measured at rest"]]]))
    return [*above, names, *units, rows[0], *[[]] * draw(st.booleans()), *rows[1:], *below]


def check(frame, names, rows):
    assert list(frame) == names
    assert frame.astype(object).where(frame.notna(), None).values.tolist() == list(map(list, rows))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


@settings(max_examples=80, deadline=None, derandomize=True)
@given(tables(), st.data())
def test_text_dialects(path, table, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    separator, marks = pick(",", ";", "\t", "|"), pick(",.", ".,", "\u00a0,", "'.")
    grouped = pick("", "," if separator != "," or marks[1] == "." else "")
    date = pick("%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d %H:%M")

    def written(cell):
        if isinstance(cell, int | float):
            return format(cell, grouped).translate(str.maketrans(",.", marks))
        return cell.strftime(date) if isinstance(cell, pd.Timestamp) else cell

    text = io.StringIO()
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(
        text, delimiter=separator, quoting=quoting, lineterminator=pick("\n", "\r\n")
    )
    writer.writerows(map(written, row) for row in decorated(data.draw, *table))
    path.write_bytes(text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16")))
    check(vn.read_table(path), *table)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(tables(), st.data())
def test_workbooks(path, table, data):
    book = openpyxl.Workbook()
    for row in decorated(data.draw, *table):
        book.active.append(row)
    book.save(path)
    check(vn.read_table(path), *table)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False)] * 3), min_size=1, max_size=5),
    st.sampled_from([" ", "   ", "\t", " \t", ",", ";"]),
)
def test_headerless_numbers_keep_every_bit(path, rows, separator):
    path.write_text("\n".join(separator.join(map("{:.17e}".format, row)) for row in rows))
    check(vn.read_table(path), ["column 1", "column 2", "column 3"], rows)


PIECES = [
    *',,;\t \n\n\n"#.-%0',
    "12",
    "1.5",
    "007",
    "a",
    "id",
    "NA",
    "mmHg",
    "(s)",
    "Total",
    "1/2/2024",
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from([None, False, True, 2]))
def test_any_text_is_read_or_refused(path, pieces, header):
    path.write_text("".join(pieces))
    try:
        frame = vn.read_table(path, header=header)
    except vn.InputError:
        return
    assert frame.columns.is_unique
    assert 0 < len(frame) <= pieces.count("\n") + 1
