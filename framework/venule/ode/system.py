"""Equations written once in plain Python, solved for many parameter sets at a time."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, final

import attrs
from numpy.typing import ArrayLike

from venule.contracts.doses import Dose, Doses
from venule.contracts.model import Drive
from venule.errors import InputError
from venule.ode.events import Event
from venule.ode.measures import Measure
from venule.ode.solution import Solution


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

    With ``period(x, p)`` the system beats, and the solution is one beat of the periodic steady
    state. ``t`` restarts in each beat, at ``first_beat`` periods. ``after_beat(x, means, p)`` may
    then return new values of some states, from those that ended the beat and the signals' means.

    ``doses`` enter every row, and ``events`` assign to states. The entry among the rates of each
    ``algebraic`` variable is a residual, which is held at 0; its initial value is a first guess.
    With ``preequilibration(p)``, a time course starts from the equilibrium that ``initial`` leads
    to under the parameter values which that returns.

    ``max_step`` is needed only for a narrow pulse that is written with no comparison, and with no
    ``exp``, ``tanh``, sine or power of the time.
    """

    equations: Callable[[Any, Any, Any], tuple[Mapping[str, Any], Mapping[str, Any]]]
    initial: Callable[[Any], Mapping[str, Any]]
    period: Callable[[Any, Any], Any] | None = None
    after_beat: Callable[[Any, Any, Any], Mapping[str, Any]] | None = None
    guards: Mapping[str, Callable[[Any, Any], Any]] = attrs.field(factory=dict)
    drives: Sequence[str] = ()
    measures: Mapping[str, Measure] = attrs.field(factory=dict)
    max_step: float | None = None
    doses: Sequence[Dose] = ()
    events: Sequence[Event] = ()
    algebraic: Sequence[str] = ()
    preequilibration: Callable[[Any], Mapping[str, Any]] | None = None
    first_beat: int = 0

    def __attrs_post_init__(self) -> None:
        for name, arguments in (("period", "x, p"), ("preequilibration", "p")):
            if not ((given := getattr(self, name)) is None or callable(given)):
                raise InputError(f"{name} must be a function, as in lambda {arguments}: {given!r}")
        if not (isinstance(self.first_beat, Integral) and self.first_beat >= 0):
            raise InputError(f"first_beat must be a whole number from 0, not {self.first_beat!r}")
        for name, measure in self.measures.items():
            if not isinstance(measure, Measure):
                raise InputError(f'measure "{name}" must be one such as Mean, not {measure!r:.60}')
        for name in ("after_beat", "first_beat"):
            if getattr(self, name) and not self.period:
                raise InputError(f"{name} needs a system that beats; give its period")
        if self.preequilibration and self.period:
            raise InputError("a periodic state has no start to pre-equilibrate; leave one out")
        if self.max_step is not None and not self.max_step > 0:
            raise InputError(f"max_step must be above 0, not {self.max_step}")
        for name, kind in (("drives", str), ("algebraic", str), ("doses", Dose), ("events", Event)):
            given = getattr(self, name)
            if isinstance(given, kind) or not all(isinstance(item, kind) for item in given):
                raise InputError(f"{name} must be a list of {kind.__name__}, not {given!r:.200}")

    def solve(
        self,
        parameters: Mapping[str, ArrayLike],
        *,
        signals: Sequence[str] | None = None,
        times: ArrayLike | None = None,
        until: float | None = None,
        drives: Mapping[str, Drive] | None = None,
        doses: Doses = (),
        accuracy: float = 1e-4,
        max_beats: int = 60,
    ) -> Solution:
        """Solve for every set of parameters, on this thread and without the GIL.

        ``signals`` (all, if None) are sampled at ``times``, or else evenly over the span; a time
        of infinity is the equilibrium. ``times`` and ``doses`` are one list, or a list for each
        set. A time course runs from 0 to ``until``: by default the end of the driving signals, or
        else the row's last time. ``accuracy`` is relative to the largest magnitude of each
        quantity.
        """
        import venule.ode.solving  # numba is slow to import, and describing a model needs none

        return venule.ode.solving.solve(
            self, parameters, signals, times, until, drives or {}, doses, accuracy, max_beats
        )
