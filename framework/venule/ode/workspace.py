"""Where the kernels and the driver keep each quantity: a row of the workspace, called a slot.

Time inside the solver is the phase, which runs from 0 to 1 over a beat or a time course.
"""

from typing import NamedTuple

PHASE = 0
WANTED = 1  # the step that the error allows
REACH = 2  # the step that the nearest switch allows
TOLERANCE = 3
ACCEPTED = 4
EVENT = 5
SPAN = 6  # the length of the beat or time course
KNOT = 7  # when the driving signals' present straight piece starts
NEXT_KNOT = 8
LONGEST = 9  # the longest step of this pass
STEPS = 10  # tried in this pass
FIXED_SLOTS = 11

# Values of EVENT. Failures are also a row's status; guard k of a system is GUARD + k.
NONE = 0
ARRIVED = 1
UNRESOLVED = 2
NOT_FINITE = 3
NOT_PERIODIC = 4
GUARD = 5
STATUSES = ("ok", "", "unresolved", "not_finite", "not_periodic")

NEGLIGIBLE = 1e-14  # an absolute error that is always allowed


class Layout(NamedTuple):
    """The sizes of a system, the first slot of each block, and the kernels' addresses."""

    states: int
    signals: int
    periodic: bool

    state: int  # the states, then the signals' integrals over the phase
    scale: int  # what errors in those are relative to: the peaks of the last beat, if any
    peak: int  # the largest magnitudes of states and signals in this pass, then of the switches
    transition: int  # d(state block) / d(states at phase 0), by row
    node: int  # phase, states, rates and signals where the last step started
    initial: int
    image: int  # the states that start the next beat
    monodromy: int  # d(image) / d(states at phase 0), by row
    drive: int  # level and slope of each driving signal
    parameter: int  # the parameters, then whatever follows from them alone
    size: int

    prepare: int = 0  # parameters -> what follows from them, and the initial states
    step: int = 0
    observe: int = 0  # phase and states -> node and span
    close: int = 0  # the end of a beat -> image and monodromy
