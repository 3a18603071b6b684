"""Reading a table. Venule finds out how the file is written, and pandas is told."""

from functools import partial
from pathlib import Path

import numpy as np

from ..case import Case, Peer, Problem


def signals(rows, generator):
    return {f"channel {number}": generator.normal(size=rows) for number in range(8)}


def visits(rows, generator):
    weight = generator.normal(75, 12, rows).round(1)
    return {
        "id": np.arange(rows),
        "site": generator.choice(["Leeds", "Graz", "Wuhan"], rows),
        "age": generator.integers(18, 95, rows),
        "pressure": generator.normal(120, 15, rows).round(2),
        "creatinine": generator.lognormal(4.4, 0.3, rows).round(4),
        "weight": np.where(generator.random(rows) < 0.05, np.nan, weight),
    }


def records(rows, generator):
    """Five samples to a patient, whose id has leading zeros."""
    born = np.datetime64("1930-01-01", "us") + generator.integers(0, 25_000, rows).astype("m8[D]")
    taken = np.datetime64("2020-01-01", "us") + generator.integers(0, 10**8, rows).astype("m8[s]")
    return {
        "id": [f"{number:08d}" for number in generator.integers(0, rows // 5, rows)],
        "born": born,
        "taken": taken,
        "ward": generator.choice(["ICU", "Renal", "Stroke"], rows),
        "creatinine": generator.lognormal(4.4, 0.3, rows).round(1),
    }


def prepare(make, file, options, size, generator):
    import pandas as pd

    table = pd.DataFrame(make(size, generator))
    table.to_pickle("exact.pickle")
    write = table.to_csv if file.suffix == ".csv" else table.to_excel
    write(file, index=False, **options)
    if dates := list(table.select_dtypes("datetime")):
        options = options | {"parse_dates": dates, "date_format": "ISO8601", "dtype": {"id": str}}
    return Problem(file=file, options=options)


def ours(problem):
    import venule as vn

    return vn.read_table(problem.file)


def with_pandas(problem):
    import pandas as pd

    if problem.file.suffix == ".csv":
        return pd.read_csv(problem.file, **problem.options)
    return pd.read_excel(problem.file, engine="calamine")


def error(problem, table):
    import pandas as pd

    exact = pd.read_pickle("exact.pickle")
    pd.testing.assert_frame_equal(table, exact)
    return ((table != exact) & exact.notna()).mean(axis=None)


def reading(work, make, file="table.csv", sizes=(1000, 100_000, 1_000_000), **options):
    return Case(
        work=work,
        sizes=sizes,
        unit="rows",
        prepare=partial(prepare, make, Path(file), options),
        ours=ours,
        peers=(Peer("pandas", "pandas", with_pandas),),
        error=error,
        error_is="The share of cells that differ in a last digit",
    )


VISITS = reading("Six columns with text and gaps. Venule detects what pandas is told", visits)
COMMAS = reading("The same with semicolons and decimal commas", visits, sep=";", decimal=",")
RECORDS = reading("Ids to keep as text, dates and times. Pandas is told which are which", records)
SIGNALS = reading("Eight columns of numbers with 17 digits", signals)
WORKBOOK = reading(
    "The six columns in a workbook, which both read with calamine",
    visits,
    "table.xlsx",
    (500, 5000, 50_000),
)
