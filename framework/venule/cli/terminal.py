"""Printing. Text is never read as markup, because much of it is the user's."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text


def console(*, stderr: bool = False) -> Console:
    """A console that shows text as it is."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "") -> None:
    """Print text with its own line breaks only, so that a path or a file can be copied."""
    console().print(text, style=style, soft_wrap=True)


def paragraph(text: str, bullet: str = "") -> None:
    """Print text, wrapped at spaces in a terminal and on one line elsewhere."""
    if not console().is_terminal:
        say(f"{bullet} {text}".lstrip())
    elif bullet:
        columns([(bullet, text)])
    else:
        console().print(text)


def indented(text: str) -> None:
    """Print any text below the line that it belongs to."""
    if text:
        columns([(" " * 7, text)])


def columns(rows: Iterable[Sequence[str]], headings: Sequence[str] = ()) -> None:
    """Print aligned columns, of which the first is never wrapped."""
    table = Table(box=None, show_header=bool(headings), pad_edge=False, header_style="dim")
    listed = list(rows)
    for position in range(len(listed[0])):
        heading, first = headings[position] if headings else "", position == 0
        table.add_column(heading, no_wrap=first, overflow="fold", style="cyan" if first else "")
    for row in listed:
        table.add_row(*row)
    screen = console()
    if not screen.is_terminal:
        screen.width = 1000  # one row a line, for grep
    for line in screen.render_lines(Padding(table, (0, 0, 0, 2), expand=False), pad=False):
        text = Text.assemble(*((part.text, part.style or "") for part in line))
        text.rstrip()
        screen.print(text)


def complain(message: str) -> None:
    """Print an error."""
    console(stderr=True).print(Text.assemble(("error: ", "bold red"), message), soft_wrap=True)
