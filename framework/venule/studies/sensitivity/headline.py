"""The top of a sensitivity report: the answer, then what to distrust."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from venule.studies.sensitivity.evidence import Evidence
from venule.studies.sensitivity.subset_check import SubsetCheck
from venule.studies.sensitivity.subset_search import SubsetAnswer
from venule.wording import counted, first_exception, listed, percent

if TYPE_CHECKING:
    from venule.studies.sensitivity.result import Sensitivity

_MOST_NAMED, _MOST_LISTED = 3, 8
_WORTH_NAMING = 0.01
_UNCHECKED = (
    "Nothing checks the fit where runs were lost, so the model's own indices may lie outside the "
    "intervals. Subsets and the effects among the accepted runs need no fit."
)


def answer(result: "Sensitivity", evidence: Evidence) -> str:
    """The subset if one was chosen, and which parameters matter in which population."""
    if not evidence.varying:
        return "Every output is constant over these ranges, so there are no indices."
    sentences = (
        [f"The indices of {listed(evidence.doubts)} are untrusted."] if evidence.doubts else []
    )
    if result.selection:
        sentences.append(_subset(result.selection, len(evidence.problem.varied)))
    return " ".join([*sentences, _what_matters(result, evidence)])


def _subset(selection: SubsetAnswer, varied: int) -> str:
    """A confirmed subset in brief, since its section has the verdict. Any other in full."""
    if not (selection.checks and (check := selection.checks[-1]).confirmed):
        return selection.verdict
    names = f" ({listed(check.names)})" if len(check.names) <= _MOST_LISTED else ""
    return (
        f"It is enough to vary {len(check.names)} of the {varied} parameters{names}: on fresh "
        f"runs, every output then follows the full model with a correlation r ≥ {check.target:g}."
    )


def _what_matters(result: "Sensitivity", evidence: Evidence) -> str:
    """The leaders by the indices that runs can vouch for, leaving out outputs in doubt."""
    outputs = [name for name in evidence.varying if name not in evidence.doubts] or evidence.varying
    losses, totals = result.losses, result.total[outputs]
    meanings = {one.name: one.meaning for one in evidence.problem.varied}
    where = "over the full ranges" if result.domain == "whole box" else "over the surviving pairs"
    where = "extrapolated " * evidence.extrapolated + where
    if not losses.patterned or result.first_accepted is None:
        opening = f"{where.capitalize()}, what" if losses.lost else "What"
        return f"{opening} matters most is {_shares(totals, meanings, ', counting interactions')}."
    effects = result.first_accepted[outputs]
    text = (
        f"Among the accepted runs ({percent(1 - losses.share)} of all), what matters most on its "
        f"own is {_shares(effects, meanings)}"
    )
    if (leaders := list(_leaders(totals))) and set(leaders) != set(_leaders(effects)):
        text += f"; {where} and counting interactions, it is {listed(leaders)}"
    return f"{text}."


def _leaders(indices: pd.DataFrame) -> dict[str, float]:
    largest = indices.max(axis=1).nlargest(_MOST_NAMED)
    return {str(name): index for name, index in largest.items() if index >= _WORTH_NAMING}


def _shares(indices: pd.DataFrame, meanings: Mapping[str, str], note: str = "") -> str:
    """The leaders, each with the output that it governs most."""
    parts: list[str] = []
    for name, index in _leaders(indices).items():
        output = indices.loc[name].idxmax()
        of = (
            f" of {output}" * (indices.shape[1] > 1)
            if parts
            else f" of the variance of {output}{note}"
        )
        meaning = f"{meanings[name]}: " if meanings.get(name) else ""
        parts.append(f"{name} ({meaning}{100 * index:.0f} %{of})")
    return listed(parts or ["no parameter"])


def warning(evidence: Evidence) -> str:
    """Why a result is not trusted, in brief."""
    if evidence.doubts:
        doubt = next(iter(evidence.doubts.values()))[0]
        return f"The indices of {listed(evidence.doubts)} are untrusted. {doubt}"
    lost = percent(evidence.losses.share)
    return f"The indices are extrapolated: {lost} of the runs were lost. {_UNCHECKED}"


def cautions(result: "Sensitivity", evidence: Evidence) -> list[str]:
    """The gravest first."""
    outputs = evidence.analysis.outputs
    texts = [f"Do not rely on {text}" for text in _grouped(evidence.doubts)]
    if result.reference and result.reference.note:
        texts.append(result.reference.note)
    if (reference := result.reference) and (check := result.reference_check):
        published = f" (published: {reference.subset_r:g})" if reference.subset_r else ""
        texts.append(
            f"The {len(check.names)} parameters of {reference.source} reach r = {check.r:.2f} "
            f"on their worst output{published}."
        )
    if evidence.extrapolated:
        texts.append(
            f"The indices over the full ranges (the whole box) are extrapolated. {_UNCHECKED}"
        )
    if result.losses.lost:
        texts.append(_lost(result))
    if constant := [name for name in outputs if name not in evidence.varying]:
        texts.append(f"{listed(constant)}: constant over these ranges, so the indices are NaN.")
    texts += _grouped({name: outputs[name].remarks for name in evidence.varying})
    if result.selection and result.selection.checks:
        texts += _about_subset(result.selection.checks[-1])
    return texts


def _about_subset(check: SubsetCheck) -> Iterator[str]:
    if check.lost:
        yield (
            f"With the other parameters fixed, the model failed in {check.lost:,} of the "
            f"{check.tried:,} pairs on which the subset was checked."
        )
    # A stand-in with no offset and the right scale leaves 1 − r² of the variance unexplained.
    limit = 1 - 2 * (1 - check.target**2)
    shifted = [name for name, one in check.agreements.items() if one.explained < limit]
    if check.confirmed and shifted:
        yield (
            "r is blind to offset and scale, and fixing the other parameters shifts "
            f"{listed(shifted)} noticeably; see the bias and its limits."
        )


def _grouped(by_output: Mapping[str, Iterable[str]]) -> list[str]:
    """Each distinct text once, after the outputs that it concerns.

    Texts that differ in their decimal numbers alone become one, with the range of each number.
    """
    groups: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for name, texts in by_output.items():
        for text in texts:
            pieces = re.split(r"(-?\d+\.\d+)", text)
            groups[tuple(pieces[::2])][name] = pieces[1::2]
    merged = []
    for words, numbers in groups.items():
        ends = [(min(n, key=float), max(n, key=float)) for n in zip(*numbers.values(), strict=True)]
        spans = [" to ".join(dict.fromkeys(pair)) for pair in ends]
        text = "".join(word + span for word, span in zip(words, [*spans, ""], strict=True))
        merged.append(f"{listed(numbers)}: {text}")
    return merged


def _lost(result: "Sensitivity") -> str:
    losses = result.losses
    counts = {"failed": losses.failed, "broke the model's screen": losses.lost - losses.failed}
    how = listed(f"{count:,} {verb}" for verb, count in counts.items() if count)
    text = f"Of {counted(losses.runs, 'run')}, {how}; they were left out, not filled in."
    if losses.cause:
        text += f" {first_exception(losses.cause)}"
    if not losses.patterned and result.domain == "whole box":
        return f"{text} No pattern was found in where they lie."
    if not losses.regions and losses.dependence.empty:
        text += " They are not lost at random, but no single parameter shows where."
    if losses.regions:
        text += f" Losses are commonest at {losses.regions[0]}."
    if not losses.dependence.empty:
        one, other, r = losses.dependence.iloc[0]
        text += (
            f" Among the accepted runs, inputs such as {one} and {other} are dependent "
            f"(r = {r:+.2f}), so their shares of variance overlap."
        )
    if result.domain == "whole box":
        return text
    return f"{text} The indices describe the surviving runs, not the whole box."
