"""The top of a sensitivity report: the answer, then what to distrust."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from venule.studies.sensitivity.evidence import Evidence
from venule.studies.wording import counted, listed, percent

if TYPE_CHECKING:
    from venule.studies.sensitivity.result import Sensitivity

_MOST_NAMED = 4
_WORTH_NAMING = 0.01


def answer(result: "Sensitivity", evidence: Evidence) -> str:
    """Which parameters matter, in which population, and the subset if one was chosen."""
    if not evidence.varying:
        return "Every output is constant over these ranges, so there are no indices."
    sentences = []
    if evidence.doubts:
        sentences.append(f"The indices of {listed(evidence.doubts)} are untrusted.")
    losses, leaders = result.losses, _leaders(result.total)
    several = len(evidence.varying) > 1
    outputs = (
        f"on any of {len(evidence.varying)} outputs" if several else f"on {evidence.varying[0]}"
    )
    if not losses.lost:
        sentences.append(f"The largest total indices {outputs} are those of {leaders}.")
    else:
        sentences.append(f"{percent(losses.share).capitalize()} of the runs were lost.")
        if losses.patterned and result.first_accepted is not None:
            sentences.append(
                f"Among the accepted runs, the largest first-order effects {outputs} are those "
                f"of {_leaders(result.first_accepted)}."
            )
        whole = "Extrapolated over the whole parameter box, lost regions included"
        where = whole if result.domain == "whole box" else "Over the surviving runs only"
        sentences.append(f"{where}, the largest total indices {outputs} are those of {leaders}.")
    if result.selection:
        sentences.append(result.selection.verdict)
    return " ".join(sentences)


def _leaders(indices: pd.DataFrame) -> str:
    largest = indices.max(axis=1).nlargest(_MOST_NAMED)
    named = largest[largest >= min(_WORTH_NAMING, largest.iloc[0])]
    return listed(f"{name} ({value:.2f})" for name, value in named.items())


def cautions(result: "Sensitivity", evidence: Evidence) -> list[str]:
    """The gravest first."""
    outputs = evidence.analysis.outputs
    texts = [f"Untrusted: {text}" for text in _grouped(evidence.doubts)]
    if result.losses.lost:
        texts.append(_lost(result))
    if constant := [name for name in outputs if name not in evidence.varying]:
        texts.append(f"{listed(constant)}: constant over these ranges, so the indices are NaN.")
    texts += _grouped({name: outputs[name].remarks for name in evidence.varying})
    if (selection := result.selection) and selection.checks:
        check = selection.checks[-1]
        if check.lost:
            texts.append(
                f"With the other parameters fixed, the model failed in {check.lost:,} of the "
                f"{check.tried:,} pairs on which the subset was checked."
            )
    if result.reference and result.reference.note:
        texts.append(result.reference.note)
    return texts


def _grouped(by_output: Mapping[str, Iterable[str]]) -> list[str]:
    """Each distinct text once, after the outputs that it concerns."""
    outputs = defaultdict(list)
    for name, texts in by_output.items():
        for text in texts:
            outputs[text].append(name)
    return [f"{listed(names)}: {text}" for text, names in outputs.items()]


def _lost(result: "Sensitivity") -> str:
    losses = result.losses
    counts = {"failed": losses.failed, "broke the model's screen": losses.lost - losses.failed}
    how = listed(f"{count:,} {verb}" for verb, count in counts.items() if count)
    text = f"Of {counted(losses.runs, 'run')}, {how}; they were left out, not filled in."
    if not losses.patterned:
        return f"{text} No pattern was found in where they lie."
    if losses.regions:
        text += f" They lie mostly at {listed(map(str, losses.regions[:2]))}."
    if not losses.dependence.empty:
        pairs = losses.dependence.head(2).itertuples(index=False)
        text += " Among the accepted runs the inputs are dependent: "
        text += listed(f"{one} with {other} (r = {r:+.2f})" for one, other, r in pairs) + "."
    if result.domain == "whole box":
        return (
            f"{text} The first-order and total indices describe a fit extended over the whole "
            "box; they are not shares of the variance among the accepted runs."
        )
    return f"{text} The indices describe the surviving runs, not the whole box."
