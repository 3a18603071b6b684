"""The report: one HTML file that needs no network."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from venule import blame, progress
from venule.contracts.findings import Plot, Table
from venule.experiment import Experiment, Finished
from venule.experiment.plan import FORMAT, versions
from venule.report import formats

MOST_ROWS = 60
MOST_COLUMNS = 40
_DOTS_PER_INCH = 150
_PIXELS_PER_INCH = 100  # on the page; the finer image stays sharp on a dense screen


def is_cut(table: Table) -> bool:
    """Whether the page shows only part of this table."""
    rows, columns = table.frame.shape
    return rows > MOST_ROWS or columns > MOST_COLUMNS


def render(
    experiment: Experiment,
    finished: Sequence[Finished],
    cautions: Sequence[str],
    table_files: Mapping[Table, str],
    files: Sequence[str],
) -> str:
    """The page. ``table_files`` names the CSV file that holds all of each table that is cut."""
    blocks = [b for done in finished for section in done.findings.sections for b in section.blocks]
    plots = [block for block in blocks if isinstance(block, Plot)]
    laid_out = {b: _table(b, table_files.get(b)) for b in blocks if isinstance(b, Table)}
    drawn = {}
    with progress.task("Drawing figures", len(plots)) as advance:
        for plot in plots:
            drawn[plot] = _figure(plot)
            advance(1)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("venule.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["paragraphs"] = lambda text: re.findall(r"\S(?:.|\n(?!\s*\n))*", text)
    return environment.get_template("report.html").render(
        experiment=experiment,
        finished=finished,
        cautions=cautions,
        tables=laid_out,
        figures=drawn,
        files=files,
        versions=versions(),
        format=FORMAT,
    )


def _table(table: Table, file: str | None) -> dict[str, Any]:
    frame = formats.flat(table.frame.iloc[:MOST_ROWS, :MOST_COLUMNS])
    columns = [column.tolist() for _, column in frame.items()]
    labels = frame.shape[1] - min(table.frame.shape[1], MOST_COLUMNS)
    texts = [
        [str(label) for label in column] if position < labels else formats.cells(column)
        for position, column in enumerate(columns)
    ]
    limits = zip((MOST_ROWS, MOST_COLUMNS), table.frame.shape, ("rows", "columns"), strict=True)
    return {
        "headings": list(frame.columns),
        "styles": [_style(values, text) for values, text in zip(columns, texts, strict=True)],
        "labels": labels,
        "rows": list(zip(*texts, strict=True)),
        "cut": " and ".join(f"{most} of {n:,} {word}" for most, n, word in limits if n > most),
        "file": file,
    }


def _style(values: Sequence[object], texts: Sequence[str]) -> str:
    if any(formats.is_number(value) and value == value for value in values):  # NaN is not one
        return "number"
    return "prose" if any(len(text) > 30 for text in texts) else "word"


def _figure(plot: Plot) -> dict[str, Any]:
    image = io.BytesIO()
    try:
        figure = plot.draw()
        figure.savefig(
            image,
            format="png",
            dpi=_DOTS_PER_INCH,
            metadata={"Software": None},
            pil_kwargs={"compress_level": 3},
        )
    except Exception as error:  # one faulty figure must not cost the study's results
        return {"problem": blame.cause(error)}
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches())
    return {"png": base64.b64encode(image.getvalue()).decode(), "width": width, "height": height}
