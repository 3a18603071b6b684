"""From a long table to each patient's visits in order, with what was left out on the way."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, final

import attrs
import numpy as np
import pandas as pd

from venule.contracts.arrays import Bools, Floats, Ints
from venule.errors import InputError
from venule.prediction.inputs import read_categories, read_numbers
from venule.studies.predict.cohort import LEAST_PATIENTS
from venule.studies.wording import counted, with_unit
from venule.tables import find_column, place


@final
@attrs.frozen(eq=False)
class Course:
    """Values sorted by patient, and then by time. No patient has a time twice."""

    patient: Ints
    time: Floats
    value: Floats

    @cached_property
    def later(self) -> Bools:
        """The follow-ups: every visit but a patient's first."""
        return np.asarray(np.diff(self.patient, prepend=-1) == 0)

    @property
    def patients(self) -> int:
        """How many patients have a visit."""
        return int((~self.later).sum())

    def take(self, visits: Bools | Ints) -> "Course":
        """Some of the visits."""
        return Course(self.patient[visits], self.time[visits], self.value[visits])


@final
@attrs.frozen(eq=False)
class Visits:
    """The patients of a table who have a value, numbered in the order of their ``ids``.

    ``rows`` are their places in ``table``, and ``owners`` says whose each is. ``first_rows`` has
    the row of each patient's first value. ``moments`` has a row for each patient and time, and a
    column for each measure, which may be NaN. The first measure is the study's value.
    """

    table: pd.DataFrame
    ids: "pd.Index[Any]"
    rows: Ints
    owners: Ints
    first_rows: Ints
    moments: pd.DataFrame
    time_name: str
    units: Mapping[str, str]
    cautions: tuple[str, ...]

    def for_saving(self) -> "Visits":
        """Without the table's columns, since those that were not used may name the patients."""
        return attrs.evolve(self, table=self.table[[]])

    @property
    def measures(self) -> list[str]:
        return list(self.moments.columns)

    @property
    def value_name(self) -> str:
        return self.measures[0]

    @cached_property
    def course(self) -> Course:
        """The visits at which the study's value is known."""
        known = self.all_of(self.value_name)
        return known.take(~np.isnan(known.value))

    def all_of(self, measure: str) -> Course:
        """Every visit, with NaN where this measure is missing."""
        patient, time = (self.moments.index.get_level_values(k).to_numpy() for k in (0, 1))
        return Course(patient, time, self.moments[measure].to_numpy())

    def titled(self, column: str) -> str:
        """A column's name with its unit."""
        return with_unit(column, self.units.get(column, ""))


def read_visits(
    table: pd.DataFrame,
    patient: str,
    time: str,
    measures: Sequence[str],
    origin: str | None,
    units: Mapping[str, str],
) -> Visits:
    """Check the table. Nothing that follows depends on the order of its rows."""
    who, when, *what = columns = [find_column(table, name) for name in (patient, time, *measures)]
    if len(set(columns)) < len(columns):
        twice = next(name for name in columns if columns.count(name) > 1)
        raise InputError(f'column "{twice}" is given two roles; each needs a column of its own')
    known = {**table.attrs.get("units", {}), **{find_column(table, k): u for k, u in units.items()}}
    values = pd.DataFrame({str(name): read_numbers(table, name) for name in what})
    measured = values.iloc[:, 0].notna().to_numpy()
    codes = _patient_codes(table, who, values.notna().any(axis=1).to_numpy())
    times, cautions = _read_times(table, when, origin, np.where(measured, codes, -1), codes, known)

    timed = ~np.isnan(times)
    for lacking, name in ((~measured, what[0]), (measured & ~timed, when)):
        if count := int((lacking & (codes >= 0)).sum()):
            cautions.append(f'Left out for having no "{name}": {counted(count, "row")}.')
    usable = np.flatnonzero(measured & timed)
    usable = usable[np.lexsort((times[usable], codes[usable]))]
    present, starts = np.unique(codes[usable], return_index=True)
    if len(present) < LEAST_PATIENTS:
        raise InputError(
            f"{place(table, column=what[0])}: too few patients; it has timed values for "
            f"{len(present)}, and at least {LEAST_PATIENTS} are needed to hold some out"
        )
    if absent := codes.max() + 1 - len(present):
        cautions.append(f"Left out for having no usable visit: {counted(absent, 'patient')}.")
    for name, column in ((what[0], values.iloc[usable, 0]), (when, times[usable])):
        if np.ptp(column) == 0:
            raise InputError(f"{place(table, column=name)}: it never changes; name another column")

    rows = np.flatnonzero(np.isin(codes, present))
    owners, dated = present.searchsorted(codes[rows]), timed[rows]
    moments = values.iloc[rows[dated]].groupby([owners[dated], times[rows[dated]]]).mean()
    if repeats := len(usable) - int(moments.iloc[:, 0].count()):
        cautions.append(
            f"Averaged with another row of the same patient and time: {counted(repeats, 'row')}."
        )
    ids = pd.Index(table[who].iloc[usable[starts]].array, name=who)
    names = {str(name): unit for name, unit in known.items()}
    return Visits(
        table, ids, rows, owners, usable[starts], moments, str(when), names, tuple(cautions)
    )


def _patient_codes(table: pd.DataFrame, name: Any, needed: Bools) -> Ints:
    """Each row's patient, numbered in the order of the ids, or −1 for a row with nothing."""
    ids = read_categories(table[name])
    if (missing := needed & (ids.codes < 0)).any():
        where = place(table, int(missing.argmax()), name)
        raise InputError(f"{where}: the patient is missing; fill it in, or remove the row")
    keys = ids.categories.str.casefold()
    order = np.lexsort((keys.to_numpy(str), keys.str.len()))  # so that 9 comes before 10
    return np.asarray(np.append(order.argsort(), -1)[ids.codes])


def _read_times(
    table: pd.DataFrame,
    name: Any,
    origin: str | None,
    measured: Ints,
    codes: Ints,
    units: dict[Any, str],
) -> tuple[Floats, list[str]]:
    """Times as numbers. Dates become days, and their unit is entered in ``units``.

    ``codes`` are the rows' patients, and ``measured`` the same with −1 where there is no value.
    """
    times, kind = _clock(table, name)
    if kind != "numbers":
        units[name] = "day"
    if origin is not None:
        starts, start_kind = _clock(table, column := find_column(table, origin))
        if start_kind != kind:
            raise InputError(
                f'{place(table, column=column)}: it holds {start_kind}, and "{name}" holds {kind}; '
                "the origin must be of the same kind as the time"
            )
        times = times - pd.Series(starts).groupby(codes).transform("min").to_numpy()
    elif kind == "dates":
        valued = pd.Series(np.where(measured >= 0, times, np.nan))
        times = times - valued.groupby(codes).transform("min").to_numpy()
        note = (
            f'"{name}" holds dates, so time is counted in days from each patient\'s first value. '
            "To count from an event such as the diagnosis, name its column in origin."
        )
        return times.round(9), [note]
    return times.round(9) if kind == "dates" else times, []


def _clock(table: pd.DataFrame, name: Any) -> tuple[Floats, str]:
    """A column as numbers, or as days if it holds dates or durations, and which of these it is."""
    column = table[name]
    if column.dtype.kind == "O":
        dates = pd.to_datetime(column.astype("string"), errors="coerce", format="ISO8601", utc=True)
        spelt = dates.notna() & column.astype("string").str.contains(r"\d-\d\d?-\d", na=False)
        if spelt.any() and (wrong := (column.notna() & ~spelt).to_numpy()).any():
            row = int(wrong.argmax())
            raise InputError(
                f'{place(table, row, name)}: "{column.iloc[row]}" is not a date; write it as in '
                "2024-01-31, or leave the cell empty"
            )
        column = dates if spelt.any() else column
    if column.dtype.kind not in "mM":
        return read_numbers(table, name), "numbers"
    kind = "dates" if column.dtype.kind == "M" else "durations"
    if kind == "dates":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp("2000-01-01", tz="UTC")
    return (column / pd.Timedelta(days=1)).to_numpy(float), kind
