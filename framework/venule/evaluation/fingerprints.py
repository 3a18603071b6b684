"""Digests of objects with the code that they can reach, equal from one process to the next."""

import copyreg
import dis
import functools
import gc
import hashlib
import importlib
import os
import threading
import types
from collections.abc import Iterator
from typing import Any, final

import numpy as np

from venule.evaluation import origins

_SCALARS = frozenset([type(None), bool, int, float, complex, bytes, range, type(...)])
_STATELESS = (
    type(threading.Lock()),
    type(threading.RLock()),
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
)
_CACHED = type(functools.cache(len))
_LONGEST_PATH = 1024


class Opaque(Exception):
    """Something whose state cannot be read, so that a change in it would go unseen."""


@final
class Fingerprints:
    """Digests of values that do not change while this object is in use.

    A function counts with its bytecode, defaults, closure and the globals that it names. Code in
    a library counts by name. ``texts`` collects the strings met on the way, since any of them may
    name a file or an environment variable.
    """

    def __init__(self) -> None:
        self.texts: set[str] = set()
        self._known: dict[int, tuple[object, bytes]] = {}

    def of(self, value: object) -> bytes:
        """Sixteen bytes. Raises `Opaque` if some part cannot be examined."""
        try:
            return hashlib.sha256(self._token(value)).digest()[:16]
        except Opaque:
            raise
        except Exception as error:  # any object's own way of pickling may fail in any way
            raise Opaque(str(error)) from error

    def _token(self, value: object) -> bytes:
        if type(value) is str:
            if len(value) < _LONGEST_PATH:
                self.texts.add(value)
            return ascii(value).encode()
        if type(value) in _SCALARS:
            return repr(value).encode()
        key = id(value)
        if key not in self._known:
            self._known[key] = value, b"cycle"
            digest = hashlib.sha256(type(value).__name__.encode())
            if type(value) is np.ndarray and not value.dtype.hasobject:
                digest.update(repr((value.dtype.descr, value.shape)).encode())
                digest.update(value.tobytes())
            else:
                digest.update(b"\0".join(map(self._token, self._parts(value))))
            self._known[key] = value, digest.hexdigest().encode()
        return self._known[key][1]

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        if kind in (list, tuple):
            return value
        if kind in (dict, types.MappingProxyType):
            return [part for pair in value.items() for part in pair]
        if kind in (set, frozenset):
            return sorted(map(self._token, value))
        if kind is np.ndarray:
            return value.shape, value.ravel().tolist()
        if isinstance(value, np.generic):
            return value.dtype.str, value.tobytes()
        if isinstance(value, os.PathLike):
            return [os.fspath(value)]
        return _code_parts(value) or _state(value)


def _code_parts(value: Any) -> list[object]:
    """What decides the behaviour of a function, class or module; nothing for other values."""
    if isinstance(value, types.FunctionType):
        return list(_function_parts(value))
    if isinstance(value, types.CodeType):
        arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
        return [value.co_code, value.co_consts, repr((value.co_names, arguments)).encode()]
    if isinstance(value, type):
        name = f"{value.__module__}:{value.__qualname__}".encode()
        if origins.is_fixed(value.__module__) and "<locals>" not in value.__qualname__:
            return [name]
        return [name, value.__bases__, _members(value)]
    if isinstance(value, types.ModuleType):
        name = value.__name__.encode()
        return [name] if origins.is_fixed(value.__name__) else [name, _members(value)]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, _CACHED):  # what it remembers may have come from a file
        fixed = origins.is_fixed(value.__module__)
        return [value.__wrapped__] if fixed else gc.get_referents(value)
    if type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
        return [value.__wrapped__, repr(getattr(value, "targetoptions", None))]
    is_link = type(value).__name__ == "_lru_list_elem"  # its cache has given its key and result
    return [None] if is_link or isinstance(value, _STATELESS) else []


def _members(owner: object) -> dict[str, object]:
    return {
        name: member
        for name, member in vars(owner).items()
        if isinstance(member, types.FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _function_parts(function: types.FunctionType) -> Iterator[object]:
    code, scope = function.__code__, function.__globals__
    module = str(scope.get("__name__"))
    yield f"{module}:{code.co_qualname}".encode()
    if code.co_filename.startswith("<attrs"):  # follows from the fields, and holds a random hash
        return
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    fixed = origins.is_fixed(module) and not code.co_filename.startswith("<")
    if not fixed or "<locals>" in code.co_qualname:
        yield from (function.__defaults__, function.__kwdefaults__)
    if fixed:
        return
    yield from (code, vars(function))
    names, imports = _mentions(code)
    reached = [scope[name] for name in names if name in scope]
    reached += [_imported(name, scope.get("__package__")) for name in imports]
    modules = set()
    for value in reached:  # grows, so that helper.part.f is followed as far as f
        if not isinstance(value, types.ModuleType) or origins.is_fixed(value.__name__):
            yield value
        elif value not in modules:
            modules.add(value)
            reached += [vars(value)[name] for name in names if name in vars(value)]


@functools.lru_cache(maxsize=4096)
def _mentions(code: types.CodeType) -> tuple[list[str], list[str]]:
    """The names that code may look up, and the modules that it imports, with leading dots."""
    names, imports = list(code.co_names), []
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        imports = [
            "." * level.argval + step.argval
            for level, step in zip(steps, steps[2:], strict=False)
            if step.opname == "IMPORT_NAME"
        ]
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            names, imports = names + _mentions(inner)[0], imports + _mentions(inner)[1]
    return [name for name in dict.fromkeys(names) if not name.startswith("__")], imports


def _imported(name: str, package: str | None) -> object:
    try:
        return importlib.import_module(name, package)
    except ImportError:
        return None


def _state(value: Any) -> list[object]:
    """What pickle would keep of an object."""
    reduce = copyreg.dispatch_table.get(type(value))
    reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [type(value), reduced.encode()]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]
