"""What the driver is given, and what it remembers of each lane."""

from typing import Any, NamedTuple

import numpy as np

from venule.contracts.arrays import Floats, Ints

AGAIN = -1  # in place of a status: the row goes on
NO_ROW = -1
BEFORE, COURSE, AFTER = range(3)  # the legs of a pass: to equilibrium, the span, to equilibrium


class Job(NamedTuple):
    """A batch to solve, and the arrays to fill. What all rows share has one row."""

    values: Floats  # (parameters, rows)
    spans: Floats
    times: Floats  # (rows, points): where to sample signals; shares of the span if by_phase
    sorted_times: Floats
    knots: Floats  # the times where any driving signal bends, from 0 to infinity
    levels: Floats  # (drives, knots)
    doses: Floats  # what `doses.Schedule` holds
    first_doses: Ints
    table: Floats  # the measures
    measured: Ints  # the row of each measured signal's peak
    of_step: Ints  # what `observer.SlotLists` holds
    of_row: Ints
    per_row: Ints
    by_phase: bool
    rests: bool  # whether a measure is taken at equilibrium
    accuracy: float
    max_step: float
    max_beats: int

    status: Ints
    span: Floats
    steps: Ints
    measures: Floats  # (rows, measures)
    signals: Floats  # (sampled, rows, points)


Lane = Any
"""A record of `LANE`."""

LANE = np.dtype(
    [
        ("row", "i8"),
        ("leg", "i8"),
        ("passes", "i8"),  # time courses, or beats apart from those that probe
        ("tolerance", "f8"),
        ("depth", "f8"),
        ("first_step", "f8"),
        ("steps", "f8"),  # the most that this leg may take
        ("piece", "i8"),  # of the driving signals
        ("dose", "i8"),  # the next
        ("nodes", "i8"),  # the steps that are kept
        ("pieces", "i8"),  # those of them within the span
        ("sample", "i8"),  # the next, among the sorted times
        ("keep_after", "f8"),  # a step that passes this time is kept
        ("reads", "i8"),  # whether this pass gives outputs
        ("read_at", "f8"),  # the tolerance of the pass that gave the present outputs, or infinity
        ("difference", "f8"),  # between the last two passes' outputs, over what is allowed
        # The search for a periodic state.
        ("probe", "f8"),  # the length of this beat's displacement, or 0
        ("coarsest", "f8"),  # the longest displacement behind the present derivatives
        ("rank", "i8"),
        ("jumped", "i8"),
        ("trust", "f8"),
        ("travelled", "f8"),
        ("amplification", "f8"),
        ("distance", "f8"),
        ("noise", "f8"),  # the tolerance of the last beat
        ("wait", "i8"),  # plain beats follow one another until this many
    ]
)


class Memory(NamedTuple):
    """Arrays with an entry for each lane, and scratch space."""

    lanes: Any
    peaks: Floats  # (lanes, 2, rows): the last pass's, in pre-equilibration and after it
    vectors: Floats  # (lanes, `VECTORS`, rows)
    infusing: Ints  # (lanes, infusions): how many are running
    basis: Floats  # (lanes, 2, rank, states): directions V, and (I − M) V
    matrices: Floats  # (4, rank, rank)
    scratch: Floats  # (3, rows)
    results: Floats  # of the measures


START, END, BASE, RESIDUAL, SCALE, WEIGHT, FORESEEN, EVER, MEANS, VECTORS = range(10)
