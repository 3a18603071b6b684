"""Equations written once in plain Python, solved for many parameter sets at a time."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, final
from weakref import WeakKeyDictionary

import attrs
import numpy as np
from numpy.typing import ArrayLike

from venule.contracts.arrays import Floats, Ints, Texts
from venule.contracts.model import Drive
from venule.errors import InputError, require_known
from venule.ode.measures import Measure, tabulate

if TYPE_CHECKING:
    from venule.ode.program import Program

GRID_POINTS = 201
_BEAT_STEPS, _COURSE_STEPS = 20_000, 1_000_000  # in one pass, at the default accuracy


@final
@attrs.frozen(eq=False)
class Solution:
    """A row for each parameter set, NaN where its status is not "ok".

    ``signals`` and ``times`` are (n, points). ``span`` is the period, or the length of the time
    course. ``steps`` counts the steps tried, over all passes.
    """

    status: Texts
    measures: Mapping[str, Floats]
    signals: Mapping[str, Floats]
    times: Floats
    span: Floats
    steps: Ints


@final
@attrs.frozen(eq=False)
class System:
    """Ordinary differential equations with named states and parameters.

    >>> decay = System(
    ...     equations=lambda t, x, p: ({"y": -x.y / p.tau}, {"y": x.y}),
    ...     initial=lambda p: {"y": 1.0},
    ... )
    >>> decay.solve({"tau": [1.0, 2.0]}, times=[0.0, 1.0]).signals["y"].round(3)
    array([[1.   , 0.368],
           [1.   , 0.607]])

    ``equations(t, x, p)`` returns the rate of each state, and the signals. ``x`` holds the states
    and the driving signals named in ``drives``; ``p`` holds the parameters. ``initial(p)`` names
    the states and gives their values at time 0. A row fails with a guard's name as soon as
    ``guard(x, p)`` is true.

    With ``period(x, p)`` the system beats: ``t`` restarts at 0 in each beat, and the solution is
    one beat of the periodic steady state. ``after_beat(x, means, p)`` may then return new values
    of some states, from those that ended the beat and the signals' means over it.

    ``max_step`` is needed only for a pulse narrower than about 1 % of the span that is written
    with no comparison, ``exp`` or ``tanh`` of the time alone.
    """

    equations: Callable[[Any, Any, Any], tuple[Mapping[str, Any], Mapping[str, Any]]]
    initial: Callable[[Any], Mapping[str, Any]]
    period: Callable[[Any, Any], Any] | None = None
    after_beat: Callable[[Any, Any, Any], Mapping[str, Any]] | None = None
    guards: Mapping[str, Callable[[Any, Any], Any]] = attrs.field(factory=dict)
    drives: Sequence[str] = ()
    measures: Mapping[str, Measure] = attrs.field(factory=dict)
    max_step: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.after_beat and not self.period:
            raise InputError("after_beat needs a system that beats; give its period")
        if self.max_step is not None and not self.max_step > 0:
            raise InputError(f"max_step must be above 0, not {self.max_step}")

    def solve(
        self,
        parameters: Mapping[str, ArrayLike],
        *,
        signals: Sequence[str] | None = None,
        times: ArrayLike | None = None,
        until: float | None = None,
        drives: Mapping[str, Drive] | None = None,
        accuracy: float = 1e-4,
        max_beats: int = 60,
    ) -> Solution:
        """Solve for every set of parameters, on this thread and without the GIL.

        ``signals`` (all, if None) are sampled at ``times``, which is one list or a row for each
        set, or else evenly over the span. A time course runs from 0 to ``until``: by default
        the end of the driving signals, or else the row's last time. ``accuracy`` is relative to
        the largest magnitude of each quantity.
        """
        from venule.ode import driver  # numba is slow to import, and describing a model needs none

        if not 1e-8 <= accuracy <= 1e-2:
            raise InputError(f"accuracy must be from 1e-8 to 0.01, not {accuracy}")
        program, table = self._compiled(tuple(parameters))
        names = program.signals if signals is None else signals
        require_known("signal", names, program.signals)
        at = np.array(np.linspace(0, 1, GRID_POINTS) if times is None else times, float, ndmin=2)
        driving = self._drives(drives or {})
        span = np.nan if self.period else _duration(until, None if times is None else at, driving)
        values = np.column_stack(np.broadcast_arrays(*parameters.values(), np.ravel(span)))
        rows = len(values)
        if at.ndim != 2 or len(at) not in (1, rows) or not np.isfinite(at).all():
            raise InputError("times must be finite numbers: one list, or a row for each set")
        at = np.ascontiguousarray(at if names else at[:, :0])
        knots = np.unique(np.concatenate([[0.0, np.inf], *(d.times for d in driving.values())]))
        knots = knots[knots >= 0]
        levels = [np.interp(knots, drive.times, drive.values) for drive in driving.values()]
        steps = _BEAT_STEPS * max(1, np.cbrt(1e-4 / accuracy)) if self.period else _COURSE_STEPS
        job = driver.Job(
            values=np.ascontiguousarray(values, float),
            knots=knots,
            levels=np.reshape(levels, (len(levels), len(knots))),
            table=table,
            times=at,
            by_phase=times is None,
            sampled=np.array([program.signals.index(name) for name in names], np.int64),
            accuracy=float(accuracy),
            max_steps=int(steps) + 10 * len(knots),
            max_passes=int(max_beats),
            status=np.empty(rows, np.int64),
            span=np.full(rows, np.nan),
            steps=np.zeros(rows, np.int64),
            measures=np.full((rows, len(table)), np.nan),
            signals=np.full((len(names), rows, at.shape[1]), np.nan),
        )
        driver.solve(program.layout, job)
        return Solution(
            np.array(program.statuses, dtype=object)[job.status],
            dict(zip(self.measures, job.measures.T, strict=True)),
            dict(zip(names, job.signals, strict=True)),
            (job.span if times is None else np.ones(rows))[:, None] * at,
            job.span,
            job.steps,
        )

    def _compiled(self, parameters: tuple[str, ...]) -> tuple["Program", Floats]:
        from venule.ode.program import build

        with _building:
            known = _programs.setdefault(self, {})
            if parameters not in known:
                program = build(self, parameters)
                known[parameters] = program, tabulate(self.measures, program.signals)
            return known[parameters]

    def _drives(self, given: Mapping[str, Drive]) -> dict[str, Drive]:
        for name in self.drives:
            if name not in given:
                raise InputError(f'these equations are driven by "{name}"; give its samples')
        return {name: given[name] for name in self.drives}


# Kept outside the system, which is pickled for workers where these addresses mean nothing.
_programs: WeakKeyDictionary[System, dict[tuple[str, ...], tuple["Program", Floats]]]
_programs = WeakKeyDictionary()
_building = threading.Lock()


def _duration(until: float | None, times: Floats | None, drives: Mapping[str, Drive]) -> Floats:
    """The length of the time course: one for all rows, or one for each row of times."""
    if until is None and drives:
        until = min(drive.times[-1] for drive in drives.values())
    span = np.array([until], float) if until is not None or times is None else times.max(axis=1)
    if not ((span > 0) & (span < np.inf)).all():
        raise InputError("a time course starts at 0 and needs a later time to end at; give times")
    for name, drive in drives.items():
        if drive.times[0] > 0 or drive.times[-1] < span.max():
            raise InputError(
                f'driving signal "{name}" runs from {drive.times[0]:g} to {drive.times[-1]:g}, '
                f"but the time course is from 0 to {span.max():g}; shift or extend it"
            )
    if times is not None and (times.min() < 0 or times.max() > span.max()):
        raise InputError(
            f"times run from {times.min():g} to {times.max():g}, "
            f"but the time course is from 0 to {span.max():g}"
        )
    return span
