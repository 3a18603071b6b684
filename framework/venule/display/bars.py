"""Progress bars, in a terminal or in a notebook."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from venule import progress

_PAUSE = 0.2  # seconds between updates of a notebook


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the progress of the work done in this context, in a notebook or a terminal's stderr."""
    screen = Console(stderr=True)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=screen,
        transient=True,
        redirect_stdout=Console().is_terminal,
    )
    if screen.is_jupyter:
        with _in_notebook(bars) as refresh, progress.listening(_listener(bars, refresh)):
            yield
    elif screen.is_terminal:
        with bars, progress.listening(_listener(bars, lambda: None)):
            yield
    else:
        yield


def _listener(bars: Progress, refresh: Callable[[], None]) -> progress.Listener:
    @contextmanager
    def listener(description: str, total: int | None) -> Iterator[progress.Advance]:
        task = bars.add_task(description, total=total)

        def advance(done: int) -> None:
            bars.advance(task, done)
            refresh()

        try:
            refresh()
            yield advance
        finally:
            bars.remove_task(task)

    return listener


@contextmanager
def _in_notebook(bars: Progress) -> Iterator[Callable[[], None]]:
    """An output that is updated in place and left empty. Rich's own would need ipywidgets."""
    from IPython.display import display

    empty = {"text/plain": ""}
    output = display(empty, raw=True, display_id=True)  # type: ignore[no-untyped-call,unused-ignore]
    due = 0.0

    def refresh() -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _PAUSE
            output.update(bars.make_tasks_table(bars.tasks))

    try:
        yield refresh
    finally:
        output.update(empty, raw=True)
