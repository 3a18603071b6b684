"""Global search of a sum of functions of one coordinate each, a line at a time.

Each line alternates parabolic steps into its dips with the STEP rule of Langerman, Seront and
Bersini, which halves the interval where the gentlest parabola would beat the line's best value.
"""

import numpy as np

from venule import Objective
from venule.contracts.arrays import Floats
from venule_plugins.optimizers.parts.parabola import vertex

_TESTS = 2
_GRID = 8
_SHORTEST = 1e-9


def is_separable(objective: Objective, generator: np.random.Generator) -> bool:
    """Whether two random points keep their sum of values when they swap some coordinates."""
    dimension = objective.dimension
    if dimension == 1:
        return True
    for _ in range(_TESTS):
        pair = generator.uniform(-1, 1, (2, dimension))
        swapped = np.where(generator.permutation(dimension) % 2, pair, pair[::-1])
        a, b, c, d = objective(np.vstack([pair, swapped])).tolist()
        error = 100 * objective.noise * max(map(abs, (a, b, c, d)))
        if not abs(a + b - c - d) <= error < 0.01 * abs(a - c) < np.inf:
            return False
    return True


def search_lines(objective: Objective, evaluations: int) -> None:
    """Search every line through the best point at once, then join the best place on each."""
    base, dimension = objective.best_in_box, objective.dimension
    rows, own = np.arange(dimension), np.eye(dimension, dtype=bool)

    def along(places: Floats) -> Floats:
        return np.column_stack([objective(np.where(own, column, base)) for column in places.T])

    places = np.tile(np.linspace(-1, 1, _GRID), (dimension, 1))
    values = along(places)
    while places.size + 2 * dimension < evaluations:
        with np.errstate(all="ignore"):
            new = _next_places(places, values)
        places, values = np.hstack([places, new]), np.hstack([values, along(new)])
        order = places.argsort(axis=1)
        places, values = places[rows[:, None], order], values[rows[:, None], order]
    objective(places[rows, values.argmin(axis=1)][None])


def _next_places(places: Floats, values: Floats) -> Floats:
    """Two new places on each line, from its (d, k) sorted places and their values."""
    rows = np.arange(len(places))
    heights = values - values.min(axis=1, keepdims=True)
    margin = 1e-3 * np.median(heights, axis=1, keepdims=True)
    widths, middles = np.diff(places), (places[:, 1:] + places[:, :-1]) / 2
    roots = np.sqrt(heights + margin)
    difficulty = np.nan_to_num((roots[:, 1:] + roots[:, :-1]) / widths, nan=np.inf)
    easiest = middles[rows[:, None], difficulty.argsort(axis=1)[:, :2]]

    left, right, here = -widths[:, :-1], widths[:, 1:], heights[:, 1:-1]
    rise_left, rise_right = heights[:, :-2] - here, heights[:, 2:] - here
    shift = vertex(left, rise_left, right, rise_right)
    drop = rise_left * shift**2 / (left * (left - 2 * shift))
    promising = (rise_left >= 0) & (rise_right >= 0) & (np.abs(shift) > _SHORTEST)
    bottom = np.where(promising & (here - drop < -1e-3 * margin), here - drop, np.inf)
    dip = bottom.argmin(axis=1)
    found = np.isfinite(bottom[rows, dip])
    easiest[found, 1] = (places[:, 1:-1] + shift)[rows, dip][found]
    return np.asarray(easiest)
