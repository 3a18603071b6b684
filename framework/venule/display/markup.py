"""The HTML that the report and a notebook share. All text is escaped."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import jinja2
import pandas as pd

from venule.display.cells import hold_numbers, rounded

_PACKAGE = "venule.display"
_NOTEBOOK_ROWS, _NOTEBOOK_COLUMNS = 15, 15
_PROSE = 30  # characters, beyond which a column wraps


def render(template: str, package: str = _PACKAGE, /, **values: Any) -> str:
    """Fill in one of a package's templates, which may import this package's."""
    return _environment(package).get_template(template).render(values)


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, _PACKAGE)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["paragraphs"] = lambda text: re.findall(r"\S(?:.|\n(?!\s*\n))*", text)
    return environment


def layout(frame: pd.DataFrame, rows: int, columns: int) -> dict[str, Any]:
    """What the ``grid`` macro needs to show up to this many rows and columns."""
    part = frame.iloc[:rows, :columns]
    texts = rounded(part)
    styles = [
        "number" if number else "prose" if any(len(text) > _PROSE for text in column) else "word"
        for number, (_, column) in zip(hold_numbers(part), texts.items(), strict=True)
    ]
    limits = zip((rows, columns), frame.shape, ("rows", "columns"), strict=True)
    return {
        "headings": list(texts.columns),
        "styles": styles,
        "labels": texts.shape[1] - part.shape[1],
        "rows": texts.to_numpy().tolist(),
        "cut": " and ".join(f"{most} of {n:,} {word}" for most, n, word in limits if n > most),
    }


def card(
    answer: str = "",
    cautions: Sequence[str] = (),
    tables: Sequence[tuple[str, str, pd.DataFrame]] = (),
) -> str:
    """A notebook's view. ``tables`` are (name, caption, frame); the first two are unfolded."""
    laid_out = [
        (name, caption, layout(frame, _NOTEBOOK_ROWS, _NOTEBOOK_COLUMNS))
        for name, caption, frame in tables
    ]
    return render("card.html", answer=answer, cautions=cautions, tables=laid_out)
