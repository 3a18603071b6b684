"""Dates of many shapes in one column, against what the standard library wrote."""

import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from venule.tables.dates import as_dates

FORMATS = [
    "%Y-%m-%dT%H:%M:%S.%f",
    "%d.%m.%Y %H:%M:%S,%f",
    "%m/%d/%Y, %I:%M:%S.%f %p",
    "%d %b %Y %H:%M:%S.%f",
    "%B %d, %Y  %H:%M:%S.%f999",
]
ZONES = st.integers(-720, 840).map(lambda east: datetime.timezone(datetime.timedelta(minutes=east)))


@pytest.mark.parametrize("zones", [st.none(), ZONES])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(data=st.data())
def test_mixed_spellings_read_back(zones, data):
    moments = st.datetimes(datetime.datetime(1800, 1, 1), timezones=zones)
    drawn = data.draw(st.lists(st.tuples(moments, st.sampled_from(FORMATS)), min_size=1))
    texts = [moment.strftime(f"{form}%z") for moment, form in drawn]
    assert list(as_dates(texts, False).read("month-first")) == [moment for moment, _ in drawn]


@pytest.mark.parametrize(
    "text",
    [
        "2023-02-29",
        "2024-13-01",
        "2024-00-10",
        "2024-01-00",
        "2024-01-01 24:00",
        "2024-01-01 10:60",
        "2024-01-01 10:00:60",
        "2024-01-01 10:00Z",
    ],
)
def test_a_moment_that_does_not_exist_or_a_lone_zone_is_not_read(text):
    assert as_dates(["2024-02-29", text], False).read(None) is None
