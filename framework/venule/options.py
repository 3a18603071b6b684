"""Check keyword arguments against the signature of the class or function that takes them.

Nothing is coerced: "3" and true are not numbers, and 1.5 is not a whole number.
"""

import datetime
import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, Literal, final, get_args, get_origin

import attrs
import cattrs
import numpy as np

from venule import blame
from venule.errors import InputError, RunError, VenuleError, unknown
from venule.hints import (
    Target,
    component,
    describe,
    is_fixed,
    is_list,
    is_table,
    keywords,
    members,
    shown,
)

_PLAIN = (bool, int, float, str, Path, np.ndarray)


@final
class CommandLineText(str):
    """Text typed at a prompt. As a path it starts from the working folder, not from a file."""


@final
class _Mismatch(InputError):
    """A value of the wrong type. ``key`` grows as the error passes out through containers."""

    def __init__(self, value: object, hint: Any) -> None:
        self.value, self.hint, self.key = value, hint, ""

    def __str__(self) -> str:
        key = self.key.removeprefix(".")
        return f"{key} must be {describe(self.hint)}, not {shown(self.value)}"


def check_keys(
    target: Target, keys: Collection[str], word: str = "option", also: Sequence[str] = ()
) -> None:
    """Refuse a key that ``target`` does not take, and the lack of one that it needs.

    ``also`` are keys that the caller has dealt with, which a misspelt one may have meant.
    """
    known = keywords(target)
    if not any(p.kind is p.VAR_KEYWORD for p in inspect.signature(target).parameters.values()):
        for key in keys:
            if key not in known:
                raise unknown(word, key, [*known, *also])
    for key, parameter in known.items():
        if parameter.default is parameter.empty and key not in keys:
            raise InputError(
                f'the {word} "{key}" is missing; give {describe(parameter.annotation)}'
            )


def read(target: Target, values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Convert values to the types that ``target`` asks for. Paths start from ``folder``."""
    hints = {key: parameter.annotation for key, parameter in keywords(target).items()}
    return {key: read_value(key, v, hints.get(key, Any), folder) for key, v in values.items()}


def read_value(key: str, value: Any, hint: Any, folder: Path) -> Any:
    """Convert one value, or refuse it by its key."""
    return _read_at(f".{key}", value, hint, folder)


def with_defaults(target: Target, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, and each default that means the same after a trip through a TOML file."""
    filled = {}
    for key, parameter in keywords(target).items():
        if key in arguments:
            filled[key] = arguments[key]
        elif _survives(parameter.default, parameter.annotation):
            filled[key] = parameter.default
    return {**filled, **arguments}


def _survives(default: object, hint: Any) -> bool:
    try:
        written = as_toml(default)
        back = _read_at("", written, hint, Path())
        same_form = isinstance(back, Mapping) == isinstance(default, Mapping)
        return same_form and bool(as_toml(back) == written)
    except (TypeError, VenuleError):
        return False


def as_toml(value: object) -> Any:
    """A value in TOML's own types, or `TypeError` if it has no such form."""
    if attrs.has(record := type(value)):
        fields = ((f.alias, getattr(value, f.name)) for f in attrs.fields(record) if f.init)
        value = {key: item for key, item in fields if item is not None}
    if isinstance(value, Mapping):
        return {str(key): as_toml(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_toml(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, str | int | float | datetime.date | datetime.time):
        return value
    raise TypeError(f"{value!r} cannot be written as TOML")


def call(target: Target, arguments: Mapping[str, Any]) -> Any:
    """Make a component, turning whatever its code raises into a message."""
    try:
        return target(**arguments)
    except VenuleError:
        raise
    except Exception as error:
        if attrs.has(target) and isinstance(error, ValueError | TypeError) and error.args:  # type: ignore[arg-type]
            raise InputError(str(error.args[0])) from error  # a validator's own words
        raise (InputError if isinstance(error, ValueError) else RunError)(
            blame.cause(error)
        ) from error


def _read_at(key: str, value: Any, hint: Any, folder: Path) -> Any:
    try:
        return _converter(folder).structure(value, hint)
    except _Mismatch as error:
        error.key = key + error.key
        raise


@functools.cache
def _converter(folder: Path) -> cattrs.BaseConverter:
    converter = cattrs.BaseConverter()
    rules: list[tuple[Callable[[Any], bool], Target]] = [
        (lambda _: True, _instance),  # later rules win
        (attrs.has, _record),
        (is_list, _list),
        (is_table, _table),
        (lambda hint: get_origin(hint) is Literal, _literal),
        (lambda hint: get_origin(hint) is Annotated, _annotated),
        (lambda hint: members(hint) != [hint], _union),
    ]
    for applies, rule in rules:
        converter.register_structure_hook_func(applies, functools.partial(rule, folder=folder))
    for plain in _PLAIN:
        converter.register_structure_hook(plain, functools.partial(_plain, folder=folder))
    return converter


def _plain(value: Any, hint: type, folder: Path) -> Any:
    truth = isinstance(value, bool | np.bool_)
    number = isinstance(value, Real) and not truth
    if hint is bool and truth:
        return bool(value)
    if hint is int and number and (isinstance(value, Integral) or float(value).is_integer()):
        return int(value)
    if hint is float and number and not (isinstance(value, int) and abs(value) > 1e308):
        return float(value)
    if hint is str and isinstance(value, str):
        return str(value)
    if hint is Path and isinstance(value, str | Path):
        start = Path() if isinstance(value, CommandLineText) else folder
        return (start / Path(value).expanduser()).absolute()
    if hint is np.ndarray and isinstance(value, list | tuple):
        return [_read_at(f"[{i}]", v, hint, folder) for i, v in enumerate(value)]
    if hint is np.ndarray and (number or isinstance(value, range) or hasattr(value, "__array__")):
        return value
    if hint not in _PLAIN:  # a subclass, such as an enumeration
        return _instance(value, hint, folder)
    raise _Mismatch(value, hint)


def _instance(value: Any, hint: Any, folder: Path) -> Any:
    try:
        fits = isinstance(value, get_origin(hint) or hint)
    except TypeError:  # Any, a type variable or a protocol, which cannot be tested
        fits = True
    if not fits:
        raise _Mismatch(value, hint)
    return value


def _record(value: Any, hint: Any, folder: Path) -> Any:
    if not isinstance(value, Mapping):
        return _instance(value, hint, folder)
    check_keys(hint, value, "key")
    return call(hint, read(hint, value, folder))


def _list(value: Any, hint: Any, folder: Path) -> Any:
    listed = isinstance(value, Sequence) or (hasattr(value, "__array__") and np.ndim(value) > 0)
    if isinstance(value, str) or not listed:
        raise _Mismatch(value, hint)
    hints = get_args(hint) if is_fixed(hint) else (get_args(hint) or (Any,))[:1] * len(value)
    if len(hints) != len(value):
        raise _Mismatch(value, hint)
    pairs = enumerate(zip(value, hints, strict=True))
    items = [_read_at(f"[{i}]", item, inner, folder) for i, (item, inner) in pairs]
    return tuple(items) if (get_origin(hint) or hint) is tuple else items


def _table(value: Any, hint: Any, folder: Path) -> Any:
    if not isinstance(value, Mapping):
        raise _Mismatch(value, hint)
    inner = (get_args(hint) or (Any,))[-1]
    return {key: _read_at(f".{key}", item, inner, folder) for key, item in value.items()}


def _literal(value: Any, hint: Any, folder: Path) -> Any:
    for choice in get_args(hint):
        if isinstance(value, bool) == isinstance(choice, bool) and np.array_equal(value, choice):
            return choice
    raise _Mismatch(value, hint)


def _annotated(value: Any, hint: Any, folder: Path) -> Any:
    try:
        value = _read_at("", value, get_args(hint)[0], folder)
    except _Mismatch as error:
        raise error if error.key else _Mismatch(value, hint) from None
    mark = component(hint)
    return mark.read(mark.kind, value, folder) if mark else value


def _union(value: Any, hint: Any, folder: Path) -> Any:
    deeper = None
    for member in members(hint):
        try:
            return _read_at("", value, member, folder)
        except _Mismatch as error:
            deeper = deeper or (error if error.key else None)
    raise deeper or _Mismatch(value, hint)
