"""Catch data in the wrong unit that a plausible range lets through, such as kPa taken for mmHg."""

import math
from collections.abc import Mapping

import numpy as np

from venule.contracts.model import Model
from venule.studies.calibrate.columns import Column
from venule.studies.calibrate.fitting import Fit
from venule.studies.calibrate.misfit import Misfit
from venule.studies.calibrate.patient import IMPLAUSIBLE, Patient, Unusable
from venule.wording import listed

_KNOWN_OFF, _OUTPUT_OFF, _SPAN_OFF = 10.0, 3.0, 30.0  # factors that no patient explains
_LEAST_TYPICAL = 4
_BEATS = {"s": (0.02, 200.0), "ms": (20.0, 200_000.0)}  # lengths beyond which the clock is wrong


def check_known(patient: Patient, model: Model) -> None:
    """Refuse a known value that lies an order of magnitude outside its parameter's range."""
    for name, value in patient.known.items():
        parameter = model.parameter(name)
        ends = [*parameter.distribution.support, *model.wide_ranges.get(name, ())]
        low, high = min(ends), max(ends)
        near = low / _KNOWN_OFF < value < high * _KNOWN_OFF
        if parameter.unit and min(value, low) > 0 and not near:
            origin = "the beat length gives " if patient.beats else ""
            raise Unusable(
                f"{origin}{name} = {value:.4g} {parameter.unit}, far outside the model's "
                f"range of {low:g} to {high:g}",
                IMPLAUSIBLE,
            )


def check_times(misfit: Misfit, time: Column) -> None:
    """Refuse times that cover almost none of a beat, or that skip whole beats."""
    signals = [one.times for one in misfit.patient.measured if one.times is not None]
    if math.isnan(misfit.period) or len(times := np.unique(np.concatenate(signals))) < 5:
        return
    beat = f"the model's beat lasts {misfit.period / time.factor:.4g} {time.unit}"
    span, step = times[-1] - times[0], np.median(np.diff(times))
    if span * _SPAN_OFF < misfit.period:
        raise Unusable(
            f"the times span {span / time.factor:.4g} {time.unit}, but {beat}", IMPLAUSIBLE
        )
    if step > misfit.period / 2:
        raise Unusable(
            f"the times are {step / time.factor:.4g} {time.unit} apart, but {beat}", IMPLAUSIBLE
        )


def check_driven_beat(misfit: Misfit, time: Column) -> None:
    """Refuse a poor fit's drive whose length suggests milliseconds for seconds, or the reverse."""
    low, high = _BEATS.get(misfit.problem.model.time_unit, (0, math.inf))
    if misfit.patient.drives and (misfit.period < low or misfit.period > high):
        length = f"{misfit.period / time.factor:.4g} {time.unit}"
        raise Unusable(f"a beat of {listed(misfit.patient.drives)} lasts {length}", IMPLAUSIBLE)


def check_sizes(fit: Fit, columns: Mapping[str, Column]) -> None:
    """Refuse an output with a unit that is several times smaller or larger than the model's.

    Call it only for a fit that is strained, since a survey's few runs do not span a wide range.
    """
    patient, seen, model = fit.misfit.patient, fit.survey, fit.misfit.problem.model
    enough = seen.plausible.sum() >= _LEAST_TYPICAL
    typical = seen.predictions[seen.plausible] if enough else seen.predictions
    for one, part in zip(patient.measured, patient.parts, strict=True):
        produced = typical[:, part]
        crosses_zero = one.times is None and produced.min() <= 0 <= produced.max()
        if crosses_zero or not {**model.features, **model.signals}.get(one.name):
            continue
        low, high = np.quantile(np.quantile(np.abs(produced), 0.95, axis=1), [0.1, 0.9])
        size, column = np.quantile(np.abs(one.values), 0.95), columns[one.name]
        if not low / _OUTPUT_OFF <= size <= high * _OUTPUT_OFF:
            size, low, high = np.array([size, low, high]) / column.factor
            raise Unusable(
                f'"{column.label}" reaches {size:.3g} {column.unit}, but the model gives '
                f"{low:.3g} to {high:.3g} within the present bounds",
                IMPLAUSIBLE,
            )
