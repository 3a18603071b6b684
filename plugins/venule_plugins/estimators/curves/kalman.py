"""The Kalman filter that predicts each of a patient's deviations from their earlier ones.

A deviation is the sum of a straight line of the patient's own, a smooth wander (Matérn 3/2) and
a rough one (Ornstein–Uhlenbeck), times a loading, plus noise. The state is the line's intercept
and slope, the smooth wander and its rate, and the rough wander.
"""

from typing import NamedTuple

import numpy as np

from venule.compiling import compiled
from venule.contracts.arrays import Bools, Floats, Ints

_STATES = 5


class Spread(NamedTuple):
    """Standard deviations, the correlation of intercept and slope, and two lengths of time."""

    intercept: float
    slope: float
    correlation: float
    smooth: float
    smooth_length: float
    rough: float
    rough_length: float
    noise: float


@compiled
def one_step(
    patients: Ints, times: Floats, loadings: Floats, series: Floats, used: Bools, spread: Spread
) -> tuple[Floats, Floats]:
    """What the earlier ``used`` rows predict for each row of ``series``, and the error's variance.

    Rows are sorted by patient, then time. The filter is linear, so each column of ``series``
    passes through it alone, and one pass serves the values and the basis of their mean.
    """
    rows, width = series.shape
    predicted, variances = np.zeros((rows, width)), np.empty(rows)
    state, covariance = np.zeros((_STATES, width)), np.zeros((_STATES, _STATES))
    prior = np.zeros((_STATES, _STATES))
    prior[0, 0], prior[1, 1] = spread.intercept**2, spread.slope**2
    prior[0, 1] = prior[1, 0] = spread.correlation * spread.intercept * spread.slope
    prior[2, 2] = prior[3, 3] = spread.smooth**2
    prior[4, 4] = spread.rough**2
    transposed = covariance.T
    reads, gain = np.zeros(_STATES), np.empty(_STATES)
    for row in range(rows):
        if row == 0 or patients[row] != patients[row - 1]:
            state.fill(0.0)
            covariance.fill(0.0)
        else:
            step = times[row] - times[row - 1]
            x = np.sqrt(3.0) * step / spread.smooth_length  # the rate is per 1/√3 of the length
            fade, kept = np.exp(-x), np.exp(-step / spread.rough_length)
            _advance(state, x, fade, kept)
            _advance(covariance, x, fade, kept)
            _advance(transposed, x, fade, kept)
        reads[0] = reads[2] = reads[4] = loadings[row]
        reads[1] = loadings[row] * times[row]
        variance = spread.noise**2
        for i in range(_STATES):
            # The prior never changes, so `covariance` holds only the departure from it.
            gain[i] = 0.0
            for j in range(_STATES):
                gain[i] += (prior[i, j] + covariance[i, j]) * reads[j]
            variance += reads[i] * gain[i]
            for column in range(width):
                predicted[row, column] += reads[i] * state[i, column]
        variances[row] = variance
        for i in range(_STATES if used[row] else 0):
            share = gain[i] / variance
            for column in range(width):
                state[i, column] += share * (series[row, column] - predicted[row, column])
            for j in range(_STATES):
                covariance[i, j] -= share * gain[j]
    return predicted, variances


@compiled
def _advance(states: Floats, x: float, fade: float, kept: float) -> None:
    """Multiply by the transition, in place. ``fade`` and ``kept`` are the two wanders' decay."""
    for column in range(states.shape[1]):
        value, rate = states[2, column], states[3, column]
        states[2, column] = fade * ((1 + x) * value + x * rate)
        states[3, column] = fade * ((1 - x) * rate - x * value)
        states[4, column] *= kept
