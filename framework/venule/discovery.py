"""Find out what is on offer, from installed packages and a user's own ``registry.toml``.

Nothing here imports a numerical library, or a component before it is asked for.
"""

import functools
import importlib.metadata
import importlib.util
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, final

import attrs
import pluggy

from venule import blame
from venule.errors import InputError, unknown
from venule.garbage import rare_collections
from venule.hookspecs import Entry, Hooks
from venule.toml_files import read_toml

_REGISTRY_FILES = ("registry.toml", "Registry.toml", "registry.toml.txt")  # as editors save it
_MOST_ENTRIES = 1000
LOCAL = "local"
KINDS = {
    "model": "models",
    "surrogate": "surrogates",
    "optimizer": "optimizers",
    "estimator": "estimators",
    "dataset": "datasets",
    "study": "studies",
    "example": "examples",
}
"""Each kind with its plural, which names its hook and its table in a registry file."""
BASELINES = ("constant-baseline", "number-baseline", "class-baseline")
"""Further keys of ``[defaults]``: the estimators that every other one is compared with."""
COMPARED = ("optimizer-baseline", "optimizer-problems", "surrogate-baseline", "surrogate-problems")
"""Those for the compare study. Problems are names of models, with commas between them."""
TRAJECTORY_DEFAULTS = ("smoother", "clusterer", "forecaster")
"""The estimators that the trajectories study uses where none is named."""
_ROLES = (*BASELINES, *COMPARED, *TRAJECTORY_DEFAULTS)
_TABLES = (*KINDS.values(), "defaults")


@final
@attrs.frozen
class Offer:
    """One name that a package claims. The target of an example is its file."""

    kind: str
    name: str
    package: str
    target: str
    summary: str

    @rare_collections()
    def load(self) -> Callable[..., Any]:
        """Import the target."""
        with blame.at(f'{self.kind} "{self.name}" from {self.package} cannot be loaded'):
            try:
                target = pkgutil.resolve_name(self.target)
            except (Exception, SystemExit) as error:
                raise InputError(blame.cause(error)) from error
            if not callable(target):
                raise InputError(
                    f"{self.target} is neither a class nor a function; "
                    "name a function that returns it"
                )
        return target  # type: ignore[no-any-return]


@final
@attrs.frozen
class Catalogue:
    """Every offer, the default name of each kind, and each package's fault or version."""

    offers: tuple[Offer, ...] = ()
    defaults: Mapping[str, str] = attrs.field(factory=dict)
    broken: Mapping[str, str] = attrs.field(factory=dict)
    versions: Mapping[str, str] = attrs.field(factory=dict)

    def plus(self, other: "Catalogue") -> "Catalogue":
        """Both catalogues. One target under one name is one offer, whoever repeats it."""
        known = {(offer.kind, offer.name, offer.target) for offer in self.offers}
        new = [o for o in other.offers if (o.kind, o.name, o.target) not in known]
        return Catalogue(
            (*self.offers, *new),
            {**other.defaults, **self.defaults},
            {**self.broken, **other.broken},
            {**self.versions, **other.versions},
        )

    def matches(self, kind: str, name: str) -> list[Offer]:
        """The offers that answer to ``name`` or ``package:name``."""
        package, _, bare = name.rpartition(":")
        named = (offer for offer in self.offers if (offer.kind, offer.name) == (kind, bare))
        return [offer for offer in named if _normal(package) in ("", offer.package)]

    def name_of(self, offer: Offer) -> str:
        """The shortest name that picks this offer."""
        shared = len(self.matches(offer.kind, offer.name)) > 1
        return f"{offer.package}:{offer.name}" if shared else offer.name

    def find(self, kind: str, name: str | None) -> Offer:
        """The one offer of that name, or the default for None."""
        if name is None:
            if kind not in self.defaults:
                raise InputError(f'there is no default {kind}; name one, as in use = "name"')
            name = self.defaults[kind]
            found = self.matches(kind, name)[:1]  # a later claim on the name changes no default
        else:
            found = self.matches(kind, name)
        if len(found) > 1:
            packages = " and ".join(offer.package for offer in found)
            choices = " or ".join(f'"{self.name_of(offer)}"' for offer in found)
            raise InputError(f'{kind} "{name}" is offered by {packages}; write {choices}')
        if not found:
            raise self.unknown(kind, name, [offer for offer in self.offers if offer.kind == kind])
        return found[0]

    def unknown(self, what: str, name: str, candidates: list[Offer]) -> InputError:
        """The error for a name that none of the candidates has."""
        names = [f"{o.package}:{o.name}" if ":" in name else o.name for o in candidates]
        lines = [str(unknown(what, name, names))]
        lines += [f"The plugin {key} could not be loaded: {v}" for key, v in self.broken.items()]
        return InputError("\n".join(lines))


_with_local: ContextVar[Catalogue | None] = ContextVar("with_local", default=None)


def catalogue() -> Catalogue:
    """What is on offer now."""
    return _with_local.get() or _installed()


def with_local() -> Catalogue | None:
    """What is on offer now, if that is more than the installed packages."""
    return _with_local.get()


@contextmanager
def using(offered: Catalogue | None) -> Iterator[None]:
    """Make this the catalogue, as a worker process must to see a user's own entries."""
    token = _with_local.set(offered)
    try:
        yield
    finally:
        _with_local.reset(token)


@functools.cache
def _installed() -> Catalogue:
    # Each package is read by itself, since one damaged file makes `entry_points()` raise for all.
    packages: dict[str, importlib.metadata.Distribution] = {}
    for package in importlib.metadata.distributions():
        with suppress(OSError, UnicodeError):
            if "[venule]" in (package.read_text("entry_points.txt") or ""):
                packages.setdefault(_normal(_field(package, "Name")), package)
    found = Catalogue()
    # Venule's own package goes first, so that installing another never changes a default.
    for name in sorted(packages, key=lambda name: (name != "venule", name)):
        try:
            for point in packages[name].entry_points.select(group="venule"):
                offered = [_collect(name, answer) for answer in _ask(point.load())]
                found = functools.reduce(Catalogue.plus, offered, found)
            found = found.plus(Catalogue(versions={name: _field(packages[name], "Version")}))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            found = found.plus(Catalogue(broken={name: blame.cause(error)}))
    return found


def _field(package: importlib.metadata.Distribution, key: str) -> str:
    try:
        return str(package.metadata.get_all(key, ["unknown"])[0])
    except Exception:  # what damaged metadata raises depends on the version of Python
        return "unknown"


def _normal(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def _ask(plugin: object) -> list[dict[str, Any]]:
    """A plugin's answers to the hooks. It has a manager to itself, so that it fails alone."""
    manager = pluggy.PluginManager("venule")
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    manager.check_pending()
    answers = [{t: answer} for t in _TABLES for answer in getattr(manager.hook, f"venule_{t}")()]
    if not answers:
        raise InputError("it offers nothing; mark each hook with @hookimpl, and return its table")
    return answers


def _collect(package: str, tables: Mapping[str, Any]) -> Catalogue:
    for table, content in tables.items():
        if table not in _TABLES:
            raise unknown("table", table, _TABLES)
        if not isinstance(content, Mapping):
            raise InputError(f"{table} must be a table of names, as in [{table}.my-name]")
        if len(content) > _MOST_ENTRIES:
            raise InputError(f"{table} has more entries than the limit of {_MOST_ENTRIES:,}")
    offers = []
    for kind, table in KINDS.items():
        for name, entry in tables.get(table, {}).items():
            with blame.at(f"{table}.{name}"):
                if not (isinstance(name, str) and re.fullmatch(r"\w[\w.+ -]*", name)):
                    raise InputError("a name is made of letters, digits and hyphens")
                entry = _example(entry) if kind == "example" else _entry(entry)
            offers.append(Offer(kind, name, package, entry.target, entry.summary))
    defaults = dict(tables.get("defaults", {}))
    for kind, name in defaults.items():
        if kind not in (*KINDS, *_ROLES):
            raise unknown("kind of default", kind, [*KINDS, *_ROLES])
        if not isinstance(name, str):
            raise InputError(f"defaults.{kind} must be a name in quotes, not {name!r:.60}")
    return Catalogue(tuple(offers), defaults)


def _entry(entry: object) -> Entry:
    fields = attrs.asdict(entry) if isinstance(entry, Entry) else entry
    if not isinstance(fields, Mapping) or not all(isinstance(v, str) for v in fields.values()):
        raise InputError('an entry is a table with target = "module:name" and summary = "text"')
    for key in fields:
        if key not in attrs.fields_dict(Entry):
            raise unknown("key", key, attrs.fields_dict(Entry))
    target = fields.get("target", "")
    if not re.fullmatch(r"\w+(\.\w+)*(?<!\.py):\w+(\.\w+)*", target):
        raise InputError(
            f'target must be "module:name", not "{target:.200}"; '
            'for build() in my_model.py, write "my_model:build"'
        )
    return Entry(**fields)


def _example(file: object) -> Entry:
    if not isinstance(file, Path):
        raise InputError("an example is a file that a package gives through venule_examples")
    comment = re.search(r"^#+ *(.*)", file.read_text("utf-8-sig"), re.MULTILINE)
    return Entry(str(file), comment[1] if comment else "")


@contextmanager
def including(registry: Path | None) -> Iterator[None]:
    """Offer the entries of a user's registry file, as the package "local", in this context.

    Its folder joins the import path, which worker processes inherit when they start.
    """
    if registry is None:
        yield
        return
    folder = registry.resolve().parent
    with blame.at(registry):
        local = _collect(LOCAL, read_toml(registry))
        named = {re.split(r"[.:]", offer.target)[0] for offer in local.offers}
        modules = [module for module in named if os.path.isfile(folder / f"{module}.py")]  # noqa: PTH113
        for module in modules:
            _refuse_shadowed(folder / f"{module}.py")
    both = _installed().plus(local)
    importlib.invalidate_caches()  # a file may be newer than Python's listing of the folder
    sys.path.append(str(folder))  # last, so that a stray random.py cannot break a library
    try:
        with using(attrs.evolve(both, defaults={**both.defaults, **local.defaults})):
            yield
    finally:
        sys.path.remove(str(folder))
        for module in modules:
            sys.modules.pop(module, None)


def _refuse_shadowed(own: Path) -> None:
    other = own.stem != "__main__" and importlib.util.find_spec(own.stem)
    # A mere folder of that name, which has no origin, gives way to any file.
    if other and other.origin and Path(other.origin).resolve() != own.resolve():
        raise InputError(f"{own.name} has the name of another Python module; rename the file")


def registry_in(folder: Path) -> Path | None:
    """The folder's registry file, if it has one."""
    return next(filter(os.path.isfile, (folder / name for name in _REGISTRY_FILES)), None)
