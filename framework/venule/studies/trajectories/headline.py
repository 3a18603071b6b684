"""The answer, and what to distrust."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from venule.studies.predict.cohort import LEAST_PATIENTS
from venule.studies.trajectories.associations import ASSOCIATED, EVERYONE
from venule.studies.trajectories.correlation import PEARSON, WITHIN
from venule.studies.trajectories.evidence import Evidence
from venule.studies.trajectories.learning import CARRIED, CONSTANT, FORECAST
from venule.studies.trajectories.scoring import BETTER, FOLLOW_UPS, NOISE, WORSE, coverage
from venule.studies.trajectories.subgroups import STABLE
from venule.wording import counted, listed, percent

_VERBS = {BETTER: "better than", WORSE: "worse than", NOISE: "within noise of"}
_MOST_NAMED = 4
_FEW_PATIENTS = 20


def number(value: float, digits: int = 3, beside: float = 0.0) -> str:
    """A value with that many significant digits, or with the decimals of a larger one beside it."""
    if not math.isfinite(value):
        return "–"
    if 0 < (size := max(abs(value), abs(beside))) < 1e-4:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    places = max(digits - 1 - math.floor(math.log10(size)), 0) if size else 0
    return f"{value:z,.{places}f}".replace("-", "−")


def answer(evidence: Evidence) -> str:
    """A short paragraph for each part of the study."""
    parts = (_pooled, _subgroups, _personal, _treatments, _correlations)
    return "\n\n".join(text for part in parts if (text := " ".join(part(evidence))))


def _amount(evidence: Evidence, value: float) -> str:
    return f"{number(value)} {evidence.visits.units.get(evidence.visits.value_name, '')}".strip()


def _against(evidence: Evidence, label: str, other: str, called: str) -> str:
    row = evidence.scores.compared(label, other)
    theirs = _amount(evidence, evidence.scores.rmse(other, row["visits"]))
    return f"{_VERBS[row['finding']]} {called} ({theirs})"


def _pooled(evidence: Evidence) -> Iterator[str]:
    visits, best, scores = evidence.visits, evidence.best_curve, evidence.scores
    yield (
        f"In {counted(len(visits.course.time), 'visit')} of {counted(len(visits.ids), 'patient')}, "
        f'the pooled curve "{best}" predicts the {visits.value_name} of unseen patients with an '
        f"RMSE of {_amount(evidence, scores.rmse(best))}, "
        f"{_against(evidence, best, CONSTANT, 'a constant')}."
    )
    *others, last = evidence.whole.curves
    for finding, verb in _VERBS.items():
        named = [f'"{one}"' for one in others if scores.compared(one, last)["finding"] == finding]
        if named:
            yield f'{listed(named)} {"are" if len(named) > 1 else "is"} {verb} "{last}".'


def _subgroups(evidence: Evidence) -> Iterator[str]:
    for label, grouping in evidence.plan.groupings.items():
        if label not in evidence.whole.partitions:
            yield f'"{label}" found no subgroups.'
            continue
        stable = evidence.stability[label] >= STABLE
        steady = f"{(~stable).sum()} of them unstable" if stable.any() else "all unstable"
        text = (
            f'"{label}" gives {len(stable)} subgroups, {"all stable" if stable.all() else steady}'
        )
        if (label, grouping.curve) not in evidence.scores.comparisons.index:
            yield f"{text}, which cannot be tested without follow-ups."
            continue
        row = evidence.scores.compared(label, grouping.curve)
        ours, theirs = (evidence.scores.rmse(k, row["visits"]) for k in (label, grouping.curve))
        verdict = {BETTER: "predict better", WORSE: "predict worse", NOISE: "do not predict better"}
        noise = ", within noise" if row["finding"] == NOISE else ""
        known = ", if the features were known at the first visit" * (row["finding"] == BETTER)
        yield (
            f"{text}; their curves {verdict[row['finding']]} than one pooled curve "
            f"({number(ours)} against {_amount(evidence, theirs)} on {row['visits']}{noise})"
            f"{known}."
        )


def _personal(evidence: Evidence) -> Iterator[str]:
    scores, best, forecast = evidence.scores, evidence.best_curve, evidence.held.forecast
    carried = "carrying the last value forward"
    if (FORECAST, CARRIED) in scores.comparisons.index and forecast:
        share = coverage(evidence.visits.course, forecast)["share"]
        yield (
            "Given a patient's earlier values, the personal forecast of a follow-up has an RMSE of "
            f"{_amount(evidence, scores.rmse(FORECAST, FOLLOW_UPS))}: "
            f"{_against(evidence, FORECAST, best, 'the pooled curve')}, and "
            f"{_against(evidence, FORECAST, CARRIED, carried)}. Its "
            f"{100 * evidence.plan.level:g} % intervals hold {percent(share)} of the values."
        )
    elif FOLLOW_UPS in scores.by_scope:
        ours = _amount(evidence, scores.rmse(best, FOLLOW_UPS))
        yield (
            f"On follow-ups the pooled curve ({ours}) is "
            f"{_against(evidence, best, CARRIED, carried)}."
        )


def _treatments(evidence: Evidence) -> Iterator[str]:
    if evidence.associations is None:
        return
    tests = evidence.associations.tests.reset_index()
    main = tests["group"] == EVERYONE
    if not main.any():
        yield "No treatment could be tested; the tables say why."
        return
    found = tests[main & (tests["finding"] == ASSOCIATED)]
    correction = f"After correction for {counted(int(main.sum()), 'test')}"
    if found.empty:
        yield (
            f"{correction}, no treatment is associated with the course of "
            f"{' or '.join(tests['measure'][main].unique())}. That does not show that none acts."
        )
    else:
        pairs = found.groupby(["treatment", "measure"], sort=False)
        links = [_link(evidence, evidence.associations.weights, rows) for _, rows in pairs]
        if len(links) > _MOST_NAMED:
            links[_MOST_NAMED - 1 :] = [f"there are {len(links) - _MOST_NAMED + 1} more"]
        yield f"{correction}, {'; '.join(links)}."
    asked = [one.name for one in evidence.request.treatments]
    if untested := [f'"{name}"' for name in asked if name not in set(tests["treatment"][main])]:
        yield f"{listed(untested)} could not be tested."
    if len(fits := evidence.associations.regressions["validated_r2"][EVERYONE].dropna()):
        bound = "at most " if len(fits) > 1 else ""
        yield f"The treatments' validated R² is {bound}{number(fits.max(), beside=1)}."
    if not main.all():
        count = (tests["finding"][~main] == ASSOCIATED).sum()
        made = counted(int((~main).sum()), "test")
        yield f"Within subgroups, {count or 'none'} of {made} passed the correction."


def _link(evidence: Evidence, weights: Any, rows: Any) -> str:
    """What the tests that one treatment passed say of one measure."""
    treatment, measure = rows.iloc[0][["treatment", "measure"]]
    sizes = rows["weight"].fillna(rows["difference"])
    parts = [
        f"a {evidence.request.summaries[summary].words[size > 0]} {summary}"
        for summary, size in sizes.groupby(rows["summary"], sort=False).last().items()
    ]
    adjusted = weights.loc[[(EVERYONE, measure, name, treatment) for name in rows["summary"]]]
    confounded = ((adjusted["low"] < 0) & (adjusted["high"] > 0)).all()
    caveat = ", which the other treatments may account for" if confounded else ""
    return f'"{treatment}" goes with {listed(parts)} of {measure}{caveat}'


def _correlations(evidence: Evidence) -> Iterator[str]:
    for other, table in evidence.correlations.items():
        pair = f"{evidence.visits.value_name} and {other}"
        overall, within = (table.loc[kind, ["r", "low", "high"]] for kind in (PEARSON, WITHIN))
        texts = [
            "{:z.2f} (95 % interval {:z.2f} to {:z.2f})".format(*row).replace("-", "−")
            for row in (overall, within)
            if not row.hasnans
        ]
        if overall.hasnans:
            yield f"The correlation of {pair} is undefined: too few have both, or one is constant."
        else:
            yield f"The correlation of {pair} is {', and within patients '.join(texts)}."


def cautions(evidence: Evidence) -> list[str]:
    """What was noticed in the table, then in the fits."""
    parts = (_about_curves, _about_subgroups, _about_the_forecast, _about_treatments)
    return [*evidence.request.cautions, *(text for part in parts for text in part(evidence))]


def _about_curves(evidence: Evidence) -> Iterator[str]:
    if (count := len(evidence.visits.ids)) < _FEW_PATIENTS:
        yield f"With only {count} patients, even the intervals are rough."
    if evidence.attrition:
        yield (
            "Patients who start higher were followed for a "
            f"{'longer' if evidence.attrition > 0 else 'shorter'} time. The late part of a curve "
            "shows who was still measured, and is not the course of a typical patient."
        )
    for label, curve in evidence.whole.curves.items():
        if curve.doubts:
            yield f'In the curve "{label}", {"; ".join(curve.doubts)}.'
        elif doubts := [fold[label] for fold in evidence.fold_doubts if fold[label]]:
            folds = f"{len(doubts)} of {len(evidence.fold_doubts)} folds"
            yield f'In the curve "{label}" as refitted for {folds}, {"; ".join(doubts[0])}.'


def _about_subgroups(evidence: Evidence) -> Iterator[str]:
    for label in evidence.plan.groupings:
        if (partition := evidence.whole.partitions.get(label)) is None:
            yield f'"{label}" found no subgroups: {evidence.whole.failures[label].rstrip(".")}.'
            continue
        if failed := [fold[label] for fold in evidence.fold_failures if label in fold]:
            yield (
                f'"{label}" found no subgroups in {len(failed)} of {len(evidence.fold_failures)} '
                f"folds, where the pooled curve was scored instead: {failed[0].rstrip('.')}."
            )
        if (unstable := np.flatnonzero(evidence.stability[label] < STABLE) + 1).size:
            yield (
                f"Resampling the patients does not reliably give back {_subgroup(unstable)} of "
                f'"{label}". Do not read a kind of patient into an unstable subgroup.'
            )
        curves = list(enumerate(partition.curves, 1))
        if small := [k for k, curve in curves if curve is None]:
            yield f'For lack of visits, the pooled curve serves {_subgroup(small)} of "{label}".'
        if doubts := [(k, curve.doubts[0]) for k, curve in curves if curve and curve.doubts]:
            each = "; ".join(f"in subgroup {k}, {doubt}" for k, doubt in doubts)
            yield f'Among the curves of "{label}": {each}.'


def _subgroup(numbers: Any) -> str:
    return f"subgroup{'s' if len(numbers) > 1 else ''} {listed(map(str, numbers))}"


def _about_the_forecast(evidence: Evidence) -> Iterator[str]:
    if FOLLOW_UPS not in evidence.scores.by_scope:
        yield (
            f"Fewer than {LEAST_PATIENTS} patients have a second visit, so the curves compare "
            "different patients and there is no personal forecast."
        )
    for failures in (evidence.whole.failures, *evidence.fold_failures):
        if FORECAST in failures:
            yield f"There is no personal forecast: {failures[FORECAST].rstrip('.')}."
            break
    if forecast := evidence.held.forecast:
        held = coverage(evidence.visits.course, forecast)
        if held["share"] < evidence.plan.level - max(2 * held["error"], 0.01):
            yield (
                f"The forecast's intervals are too narrow: they hold {percent(held['share'])} of "
                f"the follow-ups, not {100 * evidence.plan.level:g} %."
            )


def _about_treatments(evidence: Evidence) -> Iterator[str]:
    if evidence.associations is not None:
        yield (
            "An association is not an effect. Unless treatments were given at random, the sicker "
            "patients may have had more of them, or had them after the change in question."
        )
