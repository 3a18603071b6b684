"""A user's own Python function as a model."""

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, final

import numpy as np

from venule.contracts.arrays import Floats
from venule.contracts.model import OK, Batch, Model, Outcome
from venule.contracts.parameter import Parameter
from venule.errors import InputError, RunError, unknown


@final
class FunctionModel(Model):
    """A function of named parameters.

    >>> toy = FunctionModel(lambda a, b: a * b, {"a": (0, 1), "b": (2, 5)}, vectorized=True)

    ``parameters`` gives each name a range or a distribution, or is a list of `Parameter`. The
    function returns a value, which is named "y", or a dict of values. A number is a feature and
    a vector is a waveform. If ``vectorized``, it takes arrays of n values and returns (n,) or
    (n, points). A run that raises an exception or returns NaN fails alone; to find which rows
    made a vectorized call raise, it is repeated on halves of them, so NaN is the cheaper way to
    fail. A noisy function should take ``seed``, which is then given for each run.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        parameters: Mapping[str, object] | Sequence[Parameter],
        vectorized: bool = False,
    ) -> None:
        if isinstance(parameters, Mapping):
            parameters = [Parameter(name, law) for name, law in parameters.items()]
        if not parameters or not all(isinstance(p, Parameter) for p in parameters):
            raise InputError('parameters must give each name a range, as in {"a": (0, 1)}')
        names = [p.name for p in parameters]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f'parameter "{repeated[0]}" is given twice; remove one')
        self._function = function
        self._parameters = tuple(parameters)
        self._vectorized = vectorized
        self._seeded = _takes_seed(function, names)
        self._constants: dict[str, float] = {}

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self._parameters

    def run(self, batch: Batch) -> Outcome:
        if batch.times is not None:
            raise InputError("a FunctionModel has no time axis; leave out times")
        arguments: dict[str, Any] = self.columns(batch)
        if self._seeded:
            arguments["seed"] = np.arange(len(batch)) if batch.seeds is None else batch.seeds
        calls = _Calls(self._function, len(batch), self._constants)
        with np.errstate(all="ignore"):  # the NaN itself is reported, as a failed run
            if self._vectorized:
                calls.together(arguments, 0, len(batch))
            else:
                calls.singly(arguments)
        return Outcome(
            features={name: v for name, v in calls.outputs.items() if v.ndim == 1},
            signals={name: v for name, v in calls.outputs.items() if v.ndim == 2},
            status=calls.status,
            cause=calls.cause,
        )


def _takes_seed(function: Callable[..., Any], names: list[str]) -> bool:
    """Check that the function accepts these names, and say whether it also wants a seed."""
    if not callable(function):
        raise InputError(f"a FunctionModel needs a function, not {function!r}")
    signature = inspect.signature(function)
    accepted = signature.parameters
    if not any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
        for name in names:
            if name not in accepted:
                raise unknown("function argument", name, accepted)
    seeded = "seed" in accepted and "seed" not in names
    try:
        signature.bind(**dict.fromkeys([*names, "seed"] if seeded else names))
    except TypeError as error:
        raise InputError(f"the function is {error}; give it a range or a default") from None
    return seeded


class _Calls:
    """The results of calling a function on the rows of one batch.

    ``constants`` remembers, between batches, each single number returned for many rows at once.
    """

    def __init__(
        self, function: Callable[..., Any], rows: int, constants: dict[str, float]
    ) -> None:
        self._function = function
        self._constants = constants
        self.outputs: dict[str, Floats] = {}
        self.status = np.full(rows, OK, dtype=object)
        self.cause = ""

    def singly(self, arguments: Mapping[str, Floats]) -> None:
        columns = [column.tolist() for column in arguments.values()]
        for row, values in enumerate(zip(*columns, strict=True)):
            try:
                returned = self._function(**dict(zip(arguments, values, strict=True)))
            except Exception as error:
                self._fail(row, error)
            else:
                self._store(row, _named(returned))

    def together(self, arguments: Mapping[str, Floats], start: int, stop: int) -> None:
        """Call on a range of rows, halving it after an exception to find the rows at fault."""
        try:
            returned = self._function(**{k: v[start:stop].copy() for k, v in arguments.items()})
        except Exception as error:
            if stop - start == 1:
                self._fail(start, error)
                return
        else:
            self._store_rows(start, stop, _named(returned))
            return
        middle = (start + stop) // 2
        self.together(arguments, start, middle)
        self.together(arguments, middle, stop)

    def _fail(self, row: int, error: Exception) -> None:
        self.status[row] = type(error).__name__
        if not self.cause:
            users_frames = error.__traceback__ and error.__traceback__.tb_next
            self.cause = "".join(traceback.format_exception(type(error), error, users_frames))

    def _store_rows(self, start: int, stop: int, named: dict[str, Floats]) -> None:
        for name, values in named.items():
            if values.ndim == 0:
                if stop - start > 1 and np.isfinite(values):
                    self._require_constant(name, float(values))
                named[name] = np.full(stop - start, values)
            elif len(values) != stop - start:
                raise RunError(
                    f'the function returned "{name}" with shape {values.shape} for {stop - start} '
                    "runs; a vectorized function returns (n,) or (n, points)"
                )
        self._store(slice(start, stop), named)

    def _require_constant(self, name: str, value: float) -> None:
        if self._constants.setdefault(name, value) != value:
            raise RunError(
                f'the function returned one number as "{name}" for many runs; a vectorized '
                "function returns a value per run, so check the axis of any sum or mean"
            )

    def _store(self, rows: int | slice, named: Mapping[str, Floats]) -> None:
        skip = isinstance(rows, slice)
        shapes = {name: values.shape[skip:] for name, values in named.items()}
        known = {name: values.shape[1:] for name, values in self.outputs.items()}
        if shapes != known:
            if not any(np.isfinite(values).any() for values in named.values()):
                self.status[rows] = "not_finite"  # a bare NaN may stand for any outputs
                return
            if known or any(len(shape) > 1 or 0 in shape for shape in shapes.values()):
                raise RunError(
                    f"the function returned outputs of shapes {shapes}; each must be a number "
                    "or a vector, with the same names and lengths in every run"
                )
            rows_in_all = len(self.status)
            self.outputs = {k: np.full((rows_in_all, *v), np.nan) for k, v in shapes.items()}
        for name, values in named.items():
            self.outputs[name][rows] = values


def _named(returned: Any) -> dict[str, Floats]:
    named = returned if isinstance(returned, Mapping) else {"y": returned}
    outputs = {}
    for name, value in named.items():
        try:
            values = np.asarray(value)
            if values.dtype.kind == "c":  # a root or power of a negative number
                values = np.where(values.imag == 0, values.real, np.nan)
            outputs[str(name)] = values.astype(float, copy=False)
        except (TypeError, ValueError):
            raise RunError(f'the function returned {value!r} as "{name}", not numbers') from None
    return outputs
