"""What the data can determine: a 95 % interval for each unknown, or the reason for none.

An interval starts from the linearised model, with Student's t. The model itself then tests it:
each end is pushed outwards while the other unknowns can still keep the fit as good, and the
interval takes in any rival fit that is as good. Testing only ever widens it.
"""

from collections.abc import Mapping, Sequence
from typing import final

import attrs
import numpy as np
from scipy import special

from venule.contracts.arrays import Bools, Floats
from venule.contracts.distributions import Uniform
from venule.studies.calibrate.descent import Descent
from venule.studies.calibrate.fitting import Fit
from venule.studies.calibrate.linear import Linear
from venule.studies.calibrate.noise import Noise

CONFIDENCE = 0.95
WIDEST = 1.0
"""The widest interval of an identifiable unknown, in the box: half of its range."""

_ON_BOUND = 1e-5
_ELSEWHERE = 3  # half-widths beyond which a fit as good is another solution
_ROUGH = 0.6  # the absolute loss is bumpy, so only a clearly low value may widen an interval
_PUSH, _PUSHES, _PUSH_STEPS = 1.25, 4, 8


@final
@attrs.frozen(eq=False)
class Intervals:
    """Each unknown's interval in the box, and whether the data determine it.

    Attributes:
        ends: (2, d); NaN if nothing shows how large the noise is.
        on_bound: −1 or 1 for an unknown on its lower or upper bound, and otherwise 0.
        partners: For each unknown that is not identifiable, those with which it trades off.
        elsewhere: For each unknown with a distant second solution, that point of the box.
        starved: Whether the budget ended the tests early.
    """

    ends: Floats
    identifiable: Bools
    on_bound: Floats
    partners: Mapping[int, Sequence[int]]
    elsewhere: Mapping[int, Floats]
    starved: bool


def find_intervals(fit: Fit) -> Intervals:
    """Judge every unknown of a fit, with what is left of its budget."""
    point, curvature = fit.point, np.ones(len(fit.scale))
    for noise in fit.noises:
        curvature[noise.group.rows] = noise.curvature
    linear = Linear(fit.slopes, fit.scale / np.sqrt(curvature))
    half, guessed = _half_widths(linear, fit.noises)
    # At a bound the best point is not the best of the linear model, whose spread this is.
    weights = fit.misfit.problem.loss.weights(fit.residuals) / curvature
    centre = point + linear.step(fit.residuals * np.sqrt(curvature), weights)
    ends = np.array([np.fmin(centre - half, point), np.fmax(centre + half, point)])
    on_bound = np.sign(point) * (np.abs(point) > 1 - _ON_BOUND)
    able = ~linear.lost & ~fit.slopes.at_edge & (on_bound == 0) & (ends[1] - ends[0] < WIDEST)

    # How much worse a fit may be at the end of each interval.
    with np.errstate(invalid="ignore"):
        rise = np.nan_to_num(half**2 / np.diag(linear.covariance))
    if fit.misfit.problem.loss.name == "absolute":
        rise *= _ROUGH
    elsewhere = {}
    if fit.rivals is not None:
        for j in np.flatnonzero(able):
            equals = np.vstack([point, fit.rivals.points[fit.rivals.losses < fit.loss + rise[j]]])
            farthest = equals[np.abs(equals[:, j] - point[j]).argmax()]
            if abs(farthest[j] - point[j]) > _ELSEWHERE * half[j]:
                elsewhere[int(j)], able[j] = farthest, False
            ends[:, j] = min(ends[0, j], equals[:, j].min()), max(ends[1, j], equals[:, j].max())
    reached, starved = _push(fit, linear, half, rise, able)
    ends = np.array([np.fmin(ends[0], reached[0]), np.fmax(ends[1], reached[1])])
    able &= (ends[1] - ends[0] < WIDEST) & ~_could_vanish(fit, ends)

    # An unknown trades off if it would be clear with the others known.
    typical_rise = float(np.median(rise[rise > 0])) if rise.any() else 4.0
    clear_alone = linear.effects * WIDEST > 2 * np.sqrt(typical_rise)
    blurred = linear.lost | (2 * half >= WIDEST) | ((on_bound == 0) & ~fit.slopes.at_edge)
    suspects = [int(j) for j in np.flatnonzero(~able & clear_alone & blurred) if j not in elsewhere]
    partners = {j: found for j in suspects if (found := linear.partners(j))}
    ends[:, able & guessed] = np.nan
    starved |= fit.rivals is not None and fit.rivals.starved
    return Intervals(ends, able, on_bound, partners, elsewhere, starved)


def _half_widths(linear: Linear, noises: Sequence[Noise]) -> tuple[Floats, Bools]:
    """Half of each linear interval, and whether it rests on a guess at the noise."""
    shares = np.array(
        [
            one.variance * one.curvature * (linear.influence[:, one.group.rows] ** 2).sum(axis=1)
            for one in noises
        ]
    )
    variance = shares.sum(axis=0)
    shares /= np.where(variance > 0, variance, 1)
    # Welch and Satterthwaite's degrees of freedom of a sum of variances.
    doubt = (shares**2 / np.array([[one.freedom] for one in noises])).sum(axis=0)
    quantile = special.stdtrit(1 / np.fmax(doubt, 1e-9), (1 + CONFIDENCE) / 2)
    return quantile * np.sqrt(variance), shares[[one.guessed for one in noises]].sum(axis=0) > 0.1


def _push(fit: Fit, linear: Linear, half: Floats, rise: Floats, able: Bools) -> tuple[Floats, bool]:
    """How far each unknown can go each way, (2, d), while the best fit there is as good."""
    point, best = fit.point, fit.loss
    reached = np.array([point, point])
    sides, which = np.nonzero(np.array([point - half > -1, point + half < 1]) & able)
    signs = 2 * sides - 1
    paths = linear.covariance[which] / np.diag(linear.covariance)[which, None]
    moves = paths * (signs * _PUSH * half[which])[:, None]
    descend, starved = Descent(fit.misfit, fit.scale, fit.survey.roughness), False
    for _ in range(_PUSHES):
        if not which.size:
            break
        held = np.eye(len(point), dtype=bool)[which]
        found = descend(
            (point + moves).clip(-1, 1),
            _PUSH_STEPS,
            0.03 * rise[which].min(),
            held=held,
            good_enough=best + rise[which],
        )
        starved |= found.starved
        distance = np.abs(found.points[held] - point[which])
        excess = np.fmax((found.losses - best) / rise[which], 1)
        inside = excess == 1
        # Between the fit and a point that is too poor, the loss is taken to be a parabola.
        known = np.abs(reached[sides, which] - point[which])
        reached[sides, which] = point[which] + signs * np.fmax(known, distance / np.sqrt(excess))
        inside &= np.abs(found.points[held]) < 1
        sides, which, signs = sides[inside], which[inside], signs[inside]
        moves = 2 * (found.points[inside] - point)
    reached[sides, which] = signs * np.inf  # no end was found
    return reached, starved


def _could_vanish(fit: Fit, ends: Floats) -> Bools:
    """Whether an interval reaches zero in a range of one sign, however wide that range is."""
    low, high = np.array([law.support for law in fit.misfit.ranges]).T
    linear = np.array([isinstance(law, Uniform) for law in fit.misfit.ranges])
    zero = (low + high) / (low - high)
    return np.asarray(linear & (low * high >= 0) & (ends[0] <= zero) & (zero <= ends[1]))
