"""Fit a driven beat whose last sample may close it, or may lie one step before its end.

People cut a beat both ways. The wrong reading changes the mean of the drive by one part in the
number of samples, which is often several times an interval's width.
"""

import attrs
import numpy as np

from venule.studies.calibrate.beats import closed
from venule.studies.calibrate.columns import Layout
from venule.studies.calibrate.fitting import least_budget
from venule.studies.calibrate.patient import Patient
from venule.studies.calibrate.problem import Problem
from venule.studies.calibrate.verdict import Verdict, judge

_CLEARLY = 6.0  # in loss


def judge_either_ending(
    problem: Problem, layout: Layout | None, seed: int, patient: Patient
) -> Verdict:
    """The verdict on the reading that fits clearly better, or else one that allows for both."""
    half = problem.runs_allowed(len(problem.fitted)) // 2
    cut = layout and layout.drives and problem.model.periodic and not patient.beats
    if not cut or half < least_budget(len(problem.fitted)):
        return judge(problem, layout, seed, patient)
    problem = attrs.evolve(problem, budget=problem.budget and half)
    given, longer = (judge(problem, layout, seed, one) for one in (patient, closed(patient)))
    given, longer = (attrs.evolve(one, runs=given.runs + longer.runs) for one in (given, longer))
    if not (given.estimates and longer.estimates):
        return given
    noise = np.minimum(given.noise, longer.noise)
    losses = problem.loss.total((patient.values - [given.predictions, longer.predictions]) / noise)
    if abs(losses[0] - losses[1]) > _CLEARLY:
        return given if losses[0] < losses[1] else longer
    estimates = dict(given.estimates)
    for name, other in longer.estimates.items():
        if (one := estimates[name]).identifiable and other.identifiable:
            low, high = min(one.low, other.low), max(one.high, other.high)
            estimates[name] = attrs.evolve(one, low=low, high=high)
    return attrs.evolve(given, estimates=estimates)
