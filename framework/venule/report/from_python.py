"""Write the folder of ``venule run`` for results that were made in Python."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from venule.contracts.findings import Result
from venule.errors import InputError
from venule.experiment import Experiment, Finished, Step
from venule.experiment.plan import Identity
from venule.report import formats, writer
from venule.report.folder import OutputFolder
from venule.wording import free_name


def write_report(
    results: Result | Mapping[str, Result],
    folder: str | os.PathLike[str] | None = None,
    *,
    title: str = "",
    paper: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a report with its tables, figures and saved result, and return the report's path.

    >>> write_report({"screen": sa, "fit": fit}, "results", title="Fifty patients")

    A dict gives a step for each result. The default ``folder`` is a new one in venule-results.
    One that holds other results is refused, unless ``overwrite`` is set. ``paper`` adds each
    figure as PDF and each table, rounded, as LaTeX and CSV.
    """
    finished = _as_steps(results)
    steps = tuple(done.step for done in finished)
    name = "-".join(step.name for step in steps[:3])
    plan = Experiment(name, title or name.capitalize(), "", steps, Path(), None)
    found = [(done.findings.answer, done.findings.summary) for done in finished]
    identity = Identity(hashlib.sha256(formats.as_json(found)).hexdigest())
    out = None if folder is None else Path(folder)
    with OutputFolder.claimed(out, name, identity, overwrite=overwrite) as claimed:
        return writer.write(claimed, plan, finished, paper=paper, repeatable=False)


def _as_steps(results: object) -> list[Finished]:
    titled = results if isinstance(results, Mapping) and results else {"": results}
    steps: dict[str, Finished] = {}
    for title, result in titled.items():
        if not isinstance(result, Result):
            raise InputError(
                "write_report takes a study's result, or a dict of them by name, "
                f"not a {type(result).__name__}"
            )
        kind = type(result).__name__.lower()
        # The name becomes part of file names.
        name = free_name(re.sub(r"[^\w-]+", "-", str(title))[:24].strip("-") or kind, steps)
        step = Step(name, str(title), "", name, kind, type(result), {}, {})
        steps[name] = Finished(step, result.findings(), result)
    return list(steps.values())
