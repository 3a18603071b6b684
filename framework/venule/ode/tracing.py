"""Run a plain Python function on symbolic numbers, down every branch."""

import builtins
import contextlib
import functools
import itertools
import math
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any, final

import numpy as np

from venule.errors import InputError, unknown
from venule.ode.expression import NEEDS_A_NUMBER, Node, decide, where

MAX_PATHS = 4096
_MAX_DEPTH = 100


@final
class Names:
    """Symbolic numbers, read as ``p.name`` or ``p["name"]``."""

    def __init__(self, kind: str, values: Mapping[str, Node]) -> None:
        self.__kind = kind
        self.__values = values

    def __getitem__(self, name: str) -> Node:
        if name not in self.__values:
            raise unknown(self.__kind, name, self.__values)
        return self.__values[name]

    def __getattr__(self, name: str) -> Node:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        # Both sides of an ``if`` are run, so a value set on one would leak into the other.
        if not name.startswith("_Names__"):
            self[name] = value
        super().__setattr__(name, value)

    def __setitem__(self, name: str, _: Any) -> None:
        raise TypeError(f'"{name}" cannot be assigned to; put the new value in a local variable')


_UNCHANGING = Node | Names | int | float | str | FunctionType


def trace(function: Callable[..., Any], *arguments: Any) -> Any:
    """What ``function`` returns, as expressions. An error points at the author's own line."""
    try:
        return _every_path(_symbolic(function, {}), *arguments)
    except Exception as error:
        ours = (Path(__file__).parent, Path(np.__file__).parent, Path(functools.__file__))
        frames = traceback.extract_tb(error.__traceback__)
        frames[:] = [f for f in frames if not any(map(Path(f.filename).is_relative_to, ours))]
        # The author's code is that of the first frame's package, and whatever is not installed.
        package = _installed_package(frames[0].filename) if frames else None
        own = [f for f in frames if _installed_package(f.filename) in (package, None)]
        cause = str(error) if own[-1:] == frames[-1:] else NEEDS_A_NUMBER
        place = getattr(function, "__name__", "the equations")
        source = f"\n    {own[-1].line}" if own and own[-1].line else ""
        if own:
            place = f"{own[-1].filename}, line {own[-1].lineno}"
        raise InputError(f"{place}: cannot compile these equations: {cause}{source}") from None


def _installed_package(file: str) -> str | None:
    parts = itertools.pairwise(Path(file).parts)
    return next((name for folder, name in parts if folder.endswith("-packages")), None)


def _every_path(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call a function once for each way through its ``if``s, and merge what it returns."""
    paths = 0

    def explore(given: dict[int, tuple[Node, bool]]) -> Any:
        nonlocal paths
        paths += 1
        taken = dict(given)

        def answer(condition: Node) -> bool:
            if len(taken) > _MAX_DEPTH or paths > MAX_PATHS:
                raise ValueError(
                    "too many branches; a loop cannot depend on a state or parameter, and a long "
                    "run of ifs is best split into helper functions"
                )
            return taken.setdefault(id(condition), (condition, True))[1]

        token = decide.set(answer)
        try:
            result = function(*arguments, **keywords)
        finally:
            decide.reset(token)
        while len(taken) > len(given):
            key, (condition, _) = taken.popitem()
            result = _merge(condition, result, explore({**taken, key: (condition, False)}))
        return result

    return explore({})


def _merge(condition: Node, yes: Any, no: Any) -> Any:
    if yes is no:
        return yes
    if isinstance(yes, Mapping) and isinstance(no, Mapping) and yes.keys() == no.keys():
        return {key: _merge(condition, yes[key], no[key]) for key in yes}
    if isinstance(yes, tuple | list) and type(yes) is type(no) and len(yes) == len(no):
        items = [_merge(condition, a, b) for a, b in zip(yes, no, strict=True)]
        return getattr(yes, "_make", type(yes))(items)
    try:
        return where(condition, yes, no)
    except TypeError:
        raise TypeError("every branch must return numbers, in the same arrangement") from None


def _extreme(pairwise: np.ufunc, plain: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*arguments: Any, **keywords: Any) -> Any:
        values = list(arguments if len(arguments) > 1 else arguments[0])
        if keywords or not any(isinstance(value, Node) for value in values):
            return plain(values, **keywords)
        return functools.reduce(pairwise, values)

    return extreme


def _either(plain: Callable[..., Any], symbolic: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *a: (symbolic if any(isinstance(value, Node) for value in a) else plain)(*a)


_MATH: dict[str, Callable[..., Any]] = {
    name: _either(plain, getattr(np, name))
    for name, plain in vars(math).items()
    if isinstance(getattr(np, name, None), np.ufunc) and name != "remainder"  # another meaning
}
_MATH["log"] = _either(math.log, lambda x, base=math.e: np.log(x) / np.log(base))
_REPLACEMENTS: dict[int, Any] = {
    id(math): SimpleNamespace(**{**vars(math), **_MATH}),
    **{id(getattr(math, name)): function for name, function in _MATH.items()},
}
_BUILTINS = {**vars(builtins), "max": _extreme(np.maximum, max), "min": _extreme(np.minimum, min)}


def _symbolic(value: Any, copies: dict[int, Any]) -> Any:
    """A stand-in for ``value`` in which ``math``, ``min`` and ``max`` take symbolic numbers."""
    if isinstance(value, functools.partial):
        return functools.partial(_symbolic(value.func, copies), *value.args, **value.keywords)
    if isinstance(value, MethodType):
        return functools.partial(_symbolic(value.__func__, copies), value.__self__)
    if not isinstance(value, FunctionType):
        return _REPLACEMENTS.get(id(value), value)
    if id(value) in copies:
        return copies[id(value)]

    @functools.cache
    def copy() -> FunctionType:
        scope = {name: _symbolic(item, copies) for name, item in value.__globals__.items()}
        cells = tuple(CellType() for _ in value.__closure__ or ())
        for new, old in zip(cells, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # a variable that is not assigned yet
                new.cell_contents = _symbolic(old.cell_contents, copies)
        scope["__builtins__"] = _BUILTINS
        function = FunctionType(value.__code__, scope, None, value.__defaults__, cells)
        function.__kwdefaults__ = value.__kwdefaults__
        return function

    def call(*arguments: Any, **keywords: Any) -> Any:
        # Merging a helper's branches as it returns keeps them from multiplying its caller's.
        # That calls it repeatedly, which is safe only if it cannot change what it is given.
        captured = [cell.cell_contents for cell in copy().__closure__ or ()]
        given = (*arguments, *keywords.values(), *captured)
        if all(isinstance(item, _UNCHANGING) for item in given):
            return _every_path(copy(), *arguments, **keywords)
        return copy()(*arguments, **keywords)

    copies[id(value)] = call
    return call
