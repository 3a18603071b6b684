"""The report: one HTML file that needs no network."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

from venule.contracts.findings import Plot, Table
from venule.display import markup
from venule.experiment import Experiment, Finished
from venule.experiment.plan import FORMAT, versions
from venule.report.exhibits import MOST_COLUMNS, MOST_ROWS, Exhibits

_PIXELS_PER_POINT = 100 / 72
_BRIEF = 60  # words


def render(
    experiment: Experiment,
    finished: Sequence[Finished],
    cautions: Sequence[str],
    exhibits: Exhibits,
    names: Mapping[str, str],
) -> str:
    """The page. ``names`` has the name on disk of each file beside it."""
    shown: dict[Table | Plot, dict[str, Any]] = {}
    for block, links in exhibits.links.items():
        if isinstance(block, Table):
            shown[block] = markup.layout(block.frame, MOST_ROWS, MOST_COLUMNS)
        else:
            shown[block] = _image(exhibits.files[links["SVG"]])
        shown[block]["links"] = {label: names[file] for label, file in links.items()}
    linked = {
        file for links in exhibits.links.values() for label, file in links.items() if label != "all"
    }
    return markup.render(
        "report.html",
        "venule.report",
        experiment=experiment,
        finished=finished,
        openings=_openings([done.findings.answer for done in finished]),
        cautions=cautions,
        shown=shown,
        problems=exhibits.problems,
        files=[name for wanted, name in names.items() if wanted not in linked],
        versions=versions(),
        format=FORMAT,
    )


def _openings(answers: Sequence[str]) -> list[str]:
    """The first two sentences of each answer or, if together those are not brief, the first."""
    sentences = [re.split(r'(?<=[.!?])\s+(?=[A-Z"])', answer) for answer in answers]
    longer = [" ".join(some[:2]) for some in sentences]
    return longer if len(" ".join(longer).split()) <= _BRIEF else [some[0] for some in sentences]


def _image(svg: bytes) -> dict[str, Any]:
    sides = re.findall(rb'<svg [^>]*width="([\d.]+)pt" height="([\d.]+)pt"', svg)[0]
    width, height = (round(float(side) * _PIXELS_PER_POINT) for side in sides)
    return {"svg": base64.b64encode(svg).decode(), "width": width, "height": height}
