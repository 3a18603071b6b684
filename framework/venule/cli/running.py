"""``venule run``: check, claim a folder, run with progress bars, and tell the answer."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from venule import experiment, progress, report
from venule.cli import terminal
from venule.errors import VenuleWarning
from venule.experiment import Experiment, Finished


def run_file(
    file: Path,
    out: Path | None,
    settings: Sequence[str],
    seed: int | None,
    jobs: int | None,
    *,
    overwrite: bool,
) -> None:
    """Run the experiment in ``file`` and write its results."""
    with (
        experiment.opened(file, settings, seed, jobs) as plan,
        report.OutputFolder.claimed(out, plan.name, plan.fingerprint(), overwrite=overwrite) as to,
    ):
        finished: list[Finished] = []
        try:
            with progress_bars(), warnings.catch_warnings():
                # What a study warns its caller of is among the cautions, which are printed below.
                warnings.simplefilter("ignore", VenuleWarning)
                for done in experiment.run(plan):
                    finished.append(done)
        except BaseException:
            if finished and not to.holds_results():
                kept = report.write(to, plan, finished)
                terminal.say(f"The steps that finished are in {kept}")
            raise
        with progress_bars():
            path = report.write(to, plan, finished)
    _tell(plan, finished, path)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the tasks opened in this context, if stderr is a terminal."""
    screen = terminal.console(stderr=True)
    if not screen.is_terminal:
        yield
        return
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(markup=True),
        TimeElapsedColumn(),
        console=screen,
        transient=True,
        redirect_stdout=terminal.console().is_terminal,
    )

    @contextmanager
    def listener(description: str, total: int | None) -> Iterator[progress.Advance]:
        task = bars.add_task(description, total=total)
        try:
            yield lambda done: bars.advance(task, done)
        finally:
            bars.remove_task(task)

    with bars, progress.listening(listener):
        yield


def _tell(plan: Experiment, finished: Sequence[Finished], path: Path) -> None:
    for done in finished:
        terminal.say(done.step.title or (done.step.name if finished[1:] else plan.title), "bold")
        terminal.paragraph(done.findings.answer)
        terminal.say()
    if cautions := report.cautions(plan, finished):
        terminal.say("What to distrust", "bold yellow")
        for caution in cautions:
            terminal.paragraph(caution, bullet="-")
        terminal.say()
    terminal.say(f"Report: {path}")
