"""Decide which files a run leaves, and write them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from venule.contracts.findings import Table
from venule.experiment import Experiment, Finished, archive
from venule.experiment.plan import FORMAT, versions
from venule.report import formats, page
from venule.report.folder import OutputFolder
from venule.wording import listed

_REPORT, _SUMMARY, _EXPERIMENT = "report.html", "summary.json", "experiment.toml"


def cautions(experiment: Experiment, finished: Sequence[Finished]) -> list[str]:
    """What to distrust. With several steps, one that is not about all starts with their numbers."""
    steps: dict[str, list[str]] = {}
    for number, done in enumerate(finished, 1):
        for caution in dict.fromkeys(done.findings.cautions):
            steps.setdefault(caution, []).append(str(number))
    if len(experiment.steps) == 1:
        return list(steps)
    found = [
        caution
        if len(numbers) == len(experiment.steps)
        else f"Step{'s' if numbers[1:] else ''} {listed(numbers)}: {caution}"
        for caution, numbers in steps.items()
    ]
    if missing := [step.name for step in experiment.steps[len(finished) :]]:
        found.insert(0, f"The run stopped early. These steps have no result: {', '.join(missing)}.")
    return found


def write(folder: OutputFolder, experiment: Experiment, finished: Sequence[Finished]) -> Path:
    """Write the results of the finished steps, and return the path of the report."""
    frames, homes = _tables(finished)
    files = {**_files(finished), archive.ARCHIVE: archive.as_bytes(finished)}
    names = folder.free_names([_REPORT, _SUMMARY, _EXPERIMENT, *frames, *files])
    doubts = cautions(experiment, finished)
    table_files = {table: names[file] for table, file in homes.items()}
    others = [name for wanted, name in names.items() if wanted != _REPORT]
    contents = {
        _REPORT: page.render(experiment, finished, doubts, table_files, others).encode(),
        _SUMMARY: formats.as_json(_summary(experiment, finished, doubts)),
        _EXPERIMENT: experiment.resolved().encode(),
        **{file: formats.as_csv(frame) for file, frame in frames.items()},
        **files,
    }
    folder.replace({names[file]: content for file, content in contents.items()})
    return folder.path / names[_REPORT]


def _files(finished: Sequence[Finished]) -> dict[str, bytes]:
    """The studies' own files. A name that several steps give starts with each step's name."""
    givers = Counter(name for done in finished for name in done.findings.files)
    return {
        name if givers[name] == 1 else f"{done.step.name}-{name}": content
        for done in finished
        for name, content in done.findings.files.items()
    }


def _tables(finished: Sequence[Finished]) -> tuple[dict[str, pd.DataFrame], dict[Table, str]]:
    """Every CSV file by name, and the file that holds each table that the page cuts."""
    givers = Counter(name for done in finished for name in done.findings.tables)
    frames: dict[str, pd.DataFrame] = {}
    homes = {}

    def add(name: str, frame: pd.DataFrame) -> str:
        stem = re.sub(r"[^\w-]+", "-", name)[:80]
        while f"{stem}.csv" in frames:
            stem += "_"
        frames[f"{stem}.csv"] = frame
        return f"{stem}.csv"

    for done in finished:
        for name, frame in done.findings.tables.items():
            add(name if givers[name] == 1 else f"{done.step.name}-{name}", frame)
        for section in done.findings.sections:
            for block in section.blocks:
                if isinstance(block, Table) and page.is_cut(block):
                    same = (file for file, frame in frames.items() if frame.equals(block.frame))
                    homes[block] = next(same, "") or add(
                        f"{done.step.name}-{section.title.lower()}", block.frame
                    )
    return frames, homes


def _summary(
    experiment: Experiment, finished: Sequence[Finished], doubts: Sequence[str]
) -> dict[str, object]:
    steps = {
        done.step.name: {
            "study": done.step.study,
            "seed": done.step.arguments.get("seed"),
            "answer": done.findings.answer,
            "cautions": done.findings.cautions,
            "results": done.findings.summary,
        }
        for done in finished
    }
    return {
        "format": FORMAT,
        "versions": versions(),
        "title": experiment.title,
        "seed": experiment.seeds[0] if len(experiment.seeds) == 1 else None,
        "cautions": doubts,
        "steps": steps,
    }
