"""Notice what work reads besides its arguments, through Python's audit events."""

import functools
import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, final

import attrs

from venule.evaluation import origins

_MISSING, _CHANGED = "missing", "changed"
_READS = frozenset(["open", "os.listdir", "os.scandir", "sqlite3.connect", "ctypes.dlopen"])
_STARTS = frozenset(["subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork"])
_EVENTS = _READS | _STARTS | {"socket.connect"}
_SYSTEM = ("/proc/", "/sys/", "/dev/")
_CACHES = (".pyc", ".nbi", ".nbc")
_CLOCK_STEP = 2.0  # seconds; a file system may give two writes this close the same time


@final
@attrs.define
class Trace:
    """The digest of each file ``read`` and of each loose module's ``sources``.

    Files that the work has ``written`` are its scratch space. ``external`` says what it did that
    cannot be followed, if anything.
    """

    read: dict[str, str] = attrs.field(factory=dict)
    sources: dict[str, str] = attrs.field(factory=dict)
    written: set[str] = attrs.field(factory=set)
    external: str = ""
    started: float = attrs.field(factory=time.time, eq=False)

    def note(self, path: str, digest: str) -> None:
        """Record a read. A file that was seen in two states matches neither."""
        if self.read.setdefault(path, digest) != digest:
            self.read[path] = _CHANGED

    def note_named(self, texts: Iterable[str]) -> None:
        """Record the files that these texts name, since compiled code reads them unseen."""
        for text in texts:
            if ("." in text or os.sep in text) and os.path.isfile(text):  # noqa: PTH113
                self.note(os.path.normpath(text), file_digest(text))

    def note_sources(self) -> None:
        """Record the modules that have been imported since the last time."""
        for file in origins.loose_modules().values():
            if file not in self.sources:
                self.sources[file] = file_digest(file)

    def absorb(self, other: "Trace") -> None:
        """Add what another process saw."""
        for path, digest in other.read.copy().items():
            self.note(path, digest)
        self.sources = other.sources | self.sources
        self.written |= other.written
        self.external = self.external or other.external

    def data_unchanged(self) -> bool:
        """Whether every file that was read is still as it was."""
        inputs = self.read.keys() - self.written
        return all(file_digest(path) == self.read[path] for path in inputs)

    def code_unchanged(self) -> bool:
        """Whether every source file is still as it was."""
        return all(file_digest(path) == digest for path, digest in self.sources.items())


_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current_trace() -> Trace | None:
    """The trace that is being kept in this context."""
    return _trace.get()


@contextmanager
def watching(trace: Trace | None) -> Iterator[None]:
    """Add to ``trace`` what this thread touches; with None, watch nothing."""
    if trace:
        _listen()
    token = _trace.set(trace)
    try:
        yield
    finally:
        _trace.reset(token)


def file_digest(path: str) -> str:
    """A digest of a file's content, or of the names in a folder."""
    try:
        found = os.stat(path)  # noqa: PTH116 (three times as fast, and called for every source)
        if stat.S_ISDIR(found.st_mode):
            names = sorted(entry.name for entry in Path(path).iterdir())
            return hashlib.sha256(ascii(names).encode()).hexdigest()[:32]
        if not stat.S_ISREG(found.st_mode):
            return _MISSING
        settled = time.time() - found.st_mtime > _CLOCK_STEP
        version = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return (_content if settled else _content.__wrapped__)(path, version)
    except (OSError, ValueError):
        return _MISSING


@functools.lru_cache(maxsize=8192)
def _content(path: str, _version: object) -> str:
    with Path(path).open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@functools.cache  # a hook cannot be removed, so there is only ever one
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or (trace := _trace.get()) is None:
        return
    with watching(None):
        if event == "open":
            _touch(trace, arguments[0], writes=arguments[2] & (os.O_WRONLY | os.O_CREAT))
        elif origins.is_warming_up(sys._getframe()):
            return
        elif event in _READS:
            _touch(trace, arguments[0], folders=True)
        elif event in _STARTS:
            _touch_command(trace, arguments)
            trace.external = "starts another program"
        else:
            trace.external = "uses the network"


def _touch_command(trace: Trace, arguments: tuple[Any, ...]) -> None:
    parts = (p for one in arguments[:2] for p in (one if isinstance(one, list | tuple) else [one]))
    texts = [os.fsdecode(part) for part in parts if isinstance(part, str | bytes | os.PathLike)]
    for word in {*texts, *" ".join(texts).split()}:
        if found := word if os.path.isfile(word) else shutil.which(word):  # noqa: PTH113
            _touch(trace, found)


def _touch(trace: Trace, name: object, *, writes: int = 0, folders: bool = False) -> None:
    if not isinstance(name, str | bytes | os.PathLike):
        return
    path = os.path.normpath(os.fsdecode(name))
    cached = path.endswith(_CACHES) or "__pycache__" in path
    if cached or path in trace.written or path.startswith(_SYSTEM) or origins.in_library(path):
        return
    try:
        found = Path(path).stat()
    except (OSError, ValueError):
        found = None
    if writes or (trace.external and found and found.st_mtime > trace.started):
        trace.written.add(path)
    elif folders or not (found and stat.S_ISDIR(found.st_mode)):
        trace.note(path, file_digest(path))
