"""Writing the report of a study that has finished."""

import contextlib
import tempfile
from functools import partial
from pathlib import Path

from ..case import Case
from .predict import prepare_study


def run_study(problem):
    from venule import experiment

    problem.opened = contextlib.ExitStack()  # the plan is needed until the process ends
    opening = experiment.opened(Path("experiment.toml"), [], None, None)
    problem.plan = problem.opened.enter_context(opening)
    problem.finished = list(experiment.run(problem.plan))


def write(problem):
    from venule import report

    plan, out = problem.plan, Path(tempfile.mkdtemp(dir="."))
    with report.OutputFolder.claimed(
        out, plan.name, plan.identity(), overwrite=False, tell=print
    ) as folder:
        page = report.write(folder, plan, problem.finished)
    assert "could not be drawn" not in page.read_text("utf-8")


CASE = Case(
    work="The figures, page, tables and saved result of a finished `predict` study. Cold is the "
    "first report of a process, timed from the end of the study. No peer writes one",
    sizes=(100, 1000, 10_000),
    unit="rows",
    prepare=partial(prepare_study, estimator="linear"),
    before=run_study,
    ours=write,
)
