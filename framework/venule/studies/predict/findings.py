"""The report of the predict study: scores, differences, agreement, and the saved estimator."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from venule.contracts.arrays import Floats
from venule.contracts.findings import Findings, Plot, Section, Table
from venule.errors import InputError
from venule.figures import COLOURS, ranges
from venule.prediction import Predictor, saving
from venule.studies.agreement import Agreement, draw_agreement
from venule.studies.predict import headline, insides, plots, tables
from venule.studies.predict.evidence import Evidence
from venule.studies.predict.headline import shown
from venule.studies.predict.insides import Blocks
from venule.studies.predict.metrics import METRICS, Scoring
from venule.studies.predict.options import Reference
from venule.studies.significance import BETTER
from venule.wording import counted, listed, percent, with_unit

_SHORT_UNIT = 6  # characters that fit on the axes of four plots in a row
_MOST_CLASSES_DRAWN = 4
_SOME_INPUTS = 10
_Groups = list[tuple[tuple[str, ...], str]]  # the metrics of each table, with its caption


def describe(
    evidence: Evidence,
    predictor: Predictor,
    axes: Mapping[str, Floats],
    reference: Reference | None,
) -> Findings:
    """Everything that a run writes for this study."""
    cohort, cautions = evidence.cohort, headline.cautions(evidence)
    try:
        files = {f"estimator{saving.SUFFIX}": saving.as_bytes(predictor)}
    except InputError as error:
        files = {}
        cautions.append(f"{evidence.final} was not saved: {error}.")
    frames = {
        "scores": tables.scores(evidence),
        "intervals": evidence.intervals,
        "differences": evidence.differences,
        "predictions": tables.predictions(evidence),
        "probabilities": tables.by_patient(evidence) if cohort.classes else None,
        "importance": tables.impacts(evidence),
        "omissions": evidence.omissions,
    }
    if len(cohort.rows) < len(cohort.table):
        frames["unlabelled"] = tables.unlabelled(cohort, predictor)
    sections = {
        "Scores": _scores(evidence),
        "Differences": _differences(evidence),
        "Published values": _published(evidence, reference) if reference else [],
        "Predictions": _predictions(evidence, axes),
        "Shuffled-label test": _shuffles(evidence),
        "Inputs": insides.inputs(evidence),
        "Principal components": insides.components(evidence),
        "Searches": insides.searches(evidence),
        "The saved estimator": _saved(evidence, predictor) if files else [],
    }
    return Findings(
        headline.answer(evidence),
        cautions,
        [Section(title, blocks) for title, blocks in sections.items() if blocks],
        _summary(evidence),
        {name: frame for name, frame in frames.items() if frame is not None},
        files,
    )


def _summary(evidence: Evidence) -> dict[str, Any]:
    cohort = evidence.cohort
    return {
        "target": cohort.target,
        "classes": cohort.classes,
        "inputs": cohort.inputs,
        "simulated": bool(cohort.table.attrs.get("simulated")),
        "rows": len(cohort.rows),
        "rows_without_target": len(cohort.table) - len(cohort.rows),
        "patients_held_out": evidence.patients,
        "score": evidence.request.score,
        "best": evidence.best,
        "final": evidence.final,
        "better_than_a_constant": evidence.useful,
        "scores": tables.scores(evidence).to_dict("index"),
        "differences": evidence.differences,
        "shuffle_p": evidence.shuffle_p,
    }


def _title(evidence: Evidence, metric: str) -> str:
    cutoff, title = evidence.request.scoring.cutoff, METRICS[metric].title
    if cutoff and metric == "sensitivity":
        title = f"Found {cutoff}"
    return with_unit(title, headline.unit_of(evidence, metric))


def _with_limits(evidence: Evidence, label: str, metric: str) -> str:
    value, low, high = shown(evidence, metric, *evidence.limits(label, metric))
    return value if low == "–" else f"{value} ({low} to {high})"


def _score_table(evidence: Evidence, metrics: Sequence[str], caption: str) -> Table:
    columns = {
        _title(evidence, metric): [_with_limits(evidence, k, metric) for k in evidence.ranking]
        for metric in metrics
    }
    return Table(pd.DataFrame(columns, pd.Index(evidence.ranking, name="method")), caption)


def _scores(evidence: Evidence) -> Blocks:
    cohort, scoring, score = evidence.cohort, evidence.request.scoring, evidence.request.score
    sample, whole = counted(evidence.patients, "patient"), ""
    if cohort.patient is None:
        sample = f"{counted(len(scoring.truth), 'row')}, each taken as one patient,"
    elif len(scoring.truth) > evidence.patients:
        sample = f"{counted(len(scoring.truth), 'row')} of {counted(evidence.patients, 'patient')}"
        whole = f', with rows of the same "{cohort.patient}" kept together'
    blocks: Blocks = [
        f"Scored on {sample} by {evidence.validation.wording}{whole}. Scaling, filling of gaps, "
        "tuning and the choice of inputs saw training rows only. In brackets are 95 % intervals "
        "from resampling patients."
    ]
    for group, caption in _class_groups(evidence) if cohort.classes else _number_groups(scoring):
        if metrics := [name for name in group if name in scoring.names]:
            blocks.append(_score_table(evidence, metrics, caption))
    if not (cohort.classes or scoring.relative):
        blocks.append(f'P15, P30 and P50 are undefined, because "{cohort.target}" reaches zero.')
    limits = pd.DataFrame([evidence.limits(k, score) for k in evidence.ranking], evidence.ranking)
    draw = partial(
        ranges, {plots.score_axis(evidence): (limits, evidence.value(evidence.constant, score))}
    )
    caption = "The methods by rank, with 95 % intervals. The dashed line is the constant's score."
    blocks.append(Plot(draw, caption))
    if evidence.validation.names:
        by_fold = tables.by_fold(evidence)
        for label in evidence.ranking:
            by_fold[label] = shown(evidence, score, *by_fold[label])
        blocks.append(Table(by_fold, f"{_title(evidence, score)} in each held-out part."))
    return blocks


def _number_groups(scoring: Scoring) -> _Groups:
    bias = "Bias is the median of predicted minus measured."
    within = " P30 is the share of predictions within 30 % of the measured value."
    return [
        (("rmse", "mae", "r2"), "The root mean square error, the mean absolute error, and R²."),
        (("bias", "p15", "p30", "p50"), bias + within) if scoring.relative else (("bias",), bias),
        (
            ("sensitivity", "specificity"),
            f"Found (sensitivity) is the share of the rows measured {scoring.cutoff} that are "
            "predicted so too; specificity is the share of the others that are not.",
        ),
    ]


def _class_groups(evidence: Evidence) -> _Groups:
    classes, threshold = evidence.cohort.classes, evidence.request.scoring.threshold
    if len(classes) > 2:
        caption = (
            "AUC is the mean of each class against the rest. The likeliest class is predicted."
        )
        return [(("auc", "brier", "accuracy"), caption)]
    sought = evidence.cohort.class_name(1)
    return [
        (("auc", "brier"), "An AUC of 0.5 is chance. A lower Brier score is better."),
        (
            ("calibration_gap", "calibration_slope"),
            "The gap is the mean probability minus the observed share; it should be 0, and the "
            "slope 1. A slope below 1 means that the probabilities are too extreme.",
        ),
        (
            ("accuracy", "sensitivity", "specificity"),
            f'"{sought}" is predicted where its probability is {threshold:g} or more.',
        ),
    ]


def _differences(evidence: Evidence) -> Blocks:
    pairs, leader, score = evidence.differences, evidence.contenders[0], evidence.request.score
    title, method, against = _title(evidence, score), *map(pairs.index.get_level_values, (0, 1))
    blocks: Blocks = [
        "Each difference is paired: both methods are scored on the same resampled patients. That "
        "is sharper than comparing two intervals. The verdict rests on P, which is adjusted for "
        "the number of comparisons by Holm's method; the intervals are not.",
    ]
    floor = against == evidence.constant
    for rows, dropped, caption in (
        ((method == leader) & ~floor, "method", f"{title} of {leader} minus that of the other."),
        (floor, "against", f"{title} of each method minus that of the constant."),
    ):
        if rows.any():
            table = insides.differences_for_reading(evidence, pairs[rows].droplevel(dropped))
            blocks.append(Table(table, caption))
    verdicts = pairs["verdict"].xs(evidence.constant, level="against")
    if hollow := [k for k, v in verdicts.items() if v == BETTER and k not in evidence.useful]:
        blocks.append(
            f"Another constant, chosen on the training rows to suit {METRICS[score].title}, is not "
            f"clearly beaten by {listed(map(str, hollow))}. So the lead over the constant above "
            "does not show that the inputs are of use."
        )
    return blocks


def _published(evidence: Evidence, reference: Reference) -> Blocks:
    blocks: Blocks = [reference.note] if reference.note else []
    rows = [
        (
            label,
            _title(evidence, metric),
            f"{value:g}",
            _with_limits(evidence, label, metric) if label in evidence.trials else "not run",
        )
        for label, values in reference.scores.items()
        for metric, value in values.items()
    ]
    if rows:
        table = pd.DataFrame(rows, columns=["method", "metric", reference.source, "this study"])
        caption = f"Values from {reference.source}, beside ours with their 95 % intervals."
        blocks.append(Table(table.set_index(["method", "metric"]), caption))
    if reference.ranking and (impacts := tables.impacts(evidence)) is not None:
        blocks.append(
            f"The inputs by importance in {reference.source}: {', '.join(reference.ranking)}. "
            f"By mean impact value here: {', '.join(impacts.index[: plots.MOST_BARS])}."
        )
    return blocks


def _predictions(evidence: Evidence, axes: Mapping[str, Floats]) -> Blocks:
    cohort, featured, scoring = evidence.cohort, evidence.featured, evidence.request.scoring
    labels = list(dict.fromkeys([featured, *evidence.contenders]))
    blocks: Blocks = []
    if cohort.classes:
        count = len(cohort.classes)
        for place in [1] if count == 2 else range(min(count, _MOST_CLASSES_DRAWN)):
            caption = (
                f'Finding "{cohort.class_name(place)}" in held-out rows. ROC curves are averaged '
                "over the folds. On the left the grey line is chance; on the right it is perfect."
            )
            draw = partial(plots.discrimination, evidence, labels[: len(COLOURS)], place)
            blocks.append(Plot(draw, caption))
    else:
        pairs = {
            label: Agreement(scoring.truth, evidence.trials[label].predicted[0])
            for label in labels[: 2 if len(cohort.unit) > _SHORT_UNIT else 4]
        }
        units = dict.fromkeys(pairs, cohort.unit)
        caption = (
            f'Held-out predictions of "{cohort.target}" against the measured values, above '
            "Bland-Altman plots with the mean difference and its 95 % limits of agreement."
        )
        blocks.append(Plot(partial(draw_agreement, pairs, units, "measured", "predicted"), caption))
    if cohort.classes or scoring.cutoff:
        mean = ", averaged over the repeats" if len(evidence.validation.folds) > 1 else ""
        caption = f"The confusion matrix of {featured}, in held-out rows{mean}."
        blocks.append(Table(tables.confusion(evidence, featured).round(1), caption))
    for name, values in axes.items():
        caption = f'"{cohort.target}" and its held-out predictions against "{name}".'
        blocks.append(Plot(partial(plots.against, evidence, name, values), caption))
    if cohort.classes:
        blocks.append("The table of probabilities beside this report has a row for each patient.")
    return blocks


def _shuffles(evidence: Evidence) -> Blocks:
    if evidence.shuffled is None:
        return []
    count, p = len(evidence.shuffled), evidence.shuffle_p or 1.0
    return [
        f"The target was shuffled between patients {counted(count, 'time')}, and every method was "
        f"validated again. In {round(p * (count + 1)) - 1} of these, some method scored as well as "
        f"{evidence.contenders[0]} does on the real target (P = {p:.3f}).",
        Plot(partial(plots.shuffles, evidence, evidence.shuffled), "What chance alone achieves."),
    ]


def _saved(evidence: Evidence, predictor: Predictor) -> Blocks:
    card, level = predictor.card, predictor.default_level
    if card.classes:
        sure = f"the classes that stay plausible at {percent(level)}"
    else:
        reach = card.margins.reach(evidence.cohort.truth, level).mean()
        size = f"±{shown(evidence, 'mae', reach)[0]} {card.unit}".strip()
        sure = (
            f"an interval of about {size} that should cover {percent(level)} of patients like these"
        )
    inputs = [with_unit(one.name, one.unit) for one in card.inputs]
    if len(inputs) > plots.MOST_BARS:
        inputs[_SOME_INPUTS:] = [counted(len(inputs) - _SOME_INPUTS, "other input")]
    return [
        f"{card.method} was fitted to all {counted(len(evidence.cohort.rows), 'row')} and saved "
        f"in the {saving.SUFFIX} file beside this report. The command venule predict applies it to "
        f"new patients. Each row gets a prediction, {sure}, and flags on unusual values.",
        f"It needs {listed(inputs)}.",
    ]
