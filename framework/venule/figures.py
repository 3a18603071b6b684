"""The look that every study's figures share."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, RED = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5)), (0, (4, 1, 1, 1, 1, 1)))
"""A line style for each colour, so that colour never tells lines apart alone."""
GREY = "#555555"
TEXT_SIZE = 9  # points

_LONGEST_NAME = 32
_WIDTH, _ONE_PANEL = 10.0, 5.2  # inches
_ABOVE, _BELOW, _LEGEND = 0.3, 0.5, 0.3  # inches


def plain(text: object) -> str:
    """Text that matplotlib shows as it is, instead of reading "$" as mathematics."""
    legal = re.sub(r"[\x00-\x09\x0b-\x1f]", " ", str(text))  # SVG cannot hold control codes
    return legal.replace("$", r"\$")


def width(name: object) -> int:
    """The room that a name takes, in Latin letters. A Chinese one counts as two."""
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in str(name))


def short(name: object) -> str:
    """A name, cut to the length that a figure has room for."""
    text = str(name)
    if width(text) <= _LONGEST_NAME:
        return text
    fitting = (end for end in range(_LONGEST_NAME) if width(text[:end]) < _LONGEST_NAME)
    return f"{text[: max(fitting)]}…"


def some_rows(count: int, most: int) -> NDArray[np.int64]:
    """At most ``most`` of ``count`` rows to draw as dots, the same ones each time."""
    return np.random.default_rng(0).choice(count, min(count, most), replace=False)


def panels(
    count: int, columns: int, height: float = 2.4, left: float = 0.7, legend: int = 0
) -> tuple["Figure", list["Axes"]]:
    """A grid of ``count`` axes, each in a cell ``height`` inches tall with a ``left`` margin.

    ``legend`` is the number of rows to leave for `add_legend`.
    The margins are fixed because a layout engine draws the whole figure to measure it.
    """
    from venule.display.images import Chart  # matplotlib is slow to import, and many never plot

    columns = min(columns, count)
    wide = _WIDTH if columns > 1 else _ONE_PANEL
    cell = wide / columns
    tall = height * math.ceil(count / columns) + _LEGEND * legend
    figure = Chart(figsize=(wide, tall))
    for place in range(count):
        row, column = divmod(place, columns)
        bottom = tall - _LEGEND * legend - (row + 1) * height + _BELOW
        size = (cell - left - 0.15) / wide, (height - _ABOVE - _BELOW) / tall
        axes = figure.add_axes(((column * cell + left) / wide, bottom / tall, *size))
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=TEXT_SIZE - 1)
        axes.locator_params(nbins=4)
        for axis in (axes.xaxis, axes.yaxis):
            axis.get_offset_text().set_fontsize(TEXT_SIZE - 1)
    return figure, figure.axes


def label(axes: "Axes", x: str = "", y: str = "", title: str = "") -> None:
    """Name the axes, keeping users' text as text."""
    axes.set_xlabel(plain(x), fontsize=TEXT_SIZE)
    axes.set_ylabel(plain(y), fontsize=TEXT_SIZE)
    axes.set_title(plain(title), fontsize=TEXT_SIZE, y=1.0)  # a given y is not measured again


def add_legend(
    figure: "Figure", handles: Sequence["Artist"], names: Sequence[object], rows: int = 1
) -> None:
    """Put the rows of a legend in the space that `panels` left for it."""
    legend = figure.legend(
        handles,
        ["name"] * len(names),  # before matplotlib 3.10, a name that starts with "_" is dropped
        loc="upper left",  # where a phone starts to show a wide figure
        ncols=math.ceil(len(names) / rows),
        frameon=False,
        fontsize=TEXT_SIZE,
        borderaxespad=0.1,
        columnspacing=1.2,
        handletextpad=0.5,
    )
    for text, name in zip(legend.get_texts(), names, strict=False):
        text.set_text(plain(name))


def ranges(tables: Mapping[str, tuple["pd.DataFrame", float]]) -> "Figure":
    """A panel for each axis label: (value, low, high) rows as dots on bars, and a dashed line."""
    frames = [table for table, _ in tables.values()]
    left = 0.4 + 0.07 * max(width(short(name)) for table in frames for name in table.index)
    figure, grid = panels(len(tables), 2, 1.0 + 0.28 * max(map(len, frames)), left)
    for axes, (axis, (table, line)) in zip(grid, tables.items(), strict=True):
        value, low, high = table.to_numpy().T
        places = range(len(table))
        axes.axvline(line, color=GREY, linewidth=0.8, linestyle="--")
        axes.hlines(places, low, high, color=BLUE, linewidth=1.6)
        axes.plot(value, places, "o", color=BLUE, markersize=5)
        axes.set_yticks(places, [plain(short(name)) for name in table.index])
        axes.set_ylim(len(table) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=6)
        label(axes, axis)
    return figure
