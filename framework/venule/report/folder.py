"""The output folder. A file is replaced only if Venule wrote it and nobody has changed it since."""

import hashlib
import itertools
import json
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import final

from venule.errors import InputError, RunError

RESULTS = Path("venule-results")
_RECORD = ".venule.json"


@final
class OutputFolder:
    """A folder for one experiment's results.

    A hidden record names that experiment, and holds a digest of each file written for it.
    """

    def __init__(self, path: Path, fingerprint: str) -> None:
        self.path = path
        self._fingerprint = fingerprint

    @classmethod
    @contextmanager
    def claimed(
        cls, out: Path | None, name: str, fingerprint: str, *, overwrite: bool = False
    ) -> Iterator["OutputFolder"]:
        """A writable folder: ``out``, or a new one. One made here and left empty is removed."""
        wanted = RESULTS / name if out is None else out
        try:
            made = [path for path in (wanted, *wanted.parents) if not path.exists()]
            wanted.parent.mkdir(parents=True, exist_ok=True)
            if out is None:
                wanted = _new_folder(wanted)
                made.insert(0, wanted)
            wanted.mkdir(exist_ok=True)
            tempfile.TemporaryFile(dir=wanted).close()
        except OSError as error:
            reason = (
                "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
            )
            raise InputError(
                f"cannot write results to {wanted}: {reason}; choose another folder with --out"
            ) from None
        folder = cls(wanted, fingerprint)
        if not overwrite and folder.holds_results() and folder._record()[0] != fingerprint:
            raise InputError(
                f"{wanted} holds the results of a different experiment; "
                "choose another folder with --out, or add --overwrite to replace them"
            )
        try:
            yield folder
        finally:
            for path in made:
                with suppress(OSError):
                    path.rmdir()

    def holds_results(self) -> bool:
        """Whether any file of an earlier run is still here."""
        return bool(self._own_files())

    def free_names(self, wanted: Collection[str]) -> dict[str, str]:
        """A name for each file that overwrites nothing of the user's: its own, or with a number."""
        taken = {path.name.casefold() for path in self.path.iterdir()}
        taken -= {name.casefold() for name in self._own_files()}
        names = {}
        for name in wanted:
            stem, _, suffix = name.rpartition(".")
            candidates = (f"{numbered}.{suffix}" for numbered in numbered_names(stem))
            names[name] = next(c for c in candidates if c.casefold() not in taken)
            taken.add(names[name].casefold())
        return names

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Put these files in place of the earlier results, once all are safely on disk."""
        stale = self._own_files() - files.keys()
        record = {
            "experiment": self._fingerprint,
            "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        }
        files = {**files, _RECORD: json.dumps(record, indent=2).encode()}
        try:
            with tempfile.TemporaryDirectory(dir=self.path, prefix=".venule-") as staging:
                for name, content in files.items():
                    Path(staging, name).write_bytes(content)
                for name in stale:
                    (self.path / name).unlink()
                for name in files:
                    Path(staging, name).replace(self.path / name)
        except OSError as error:
            raise RunError(f"cannot write results to {self.path}: {error.strerror}") from None

    def _record(self) -> tuple[str | None, dict[str, str]]:
        try:
            record = json.loads((self.path / _RECORD).read_bytes())
            return record["experiment"], dict(record["files"])
        except (OSError, ValueError, LookupError, TypeError):
            return None, {}  # without a record, every file counts as the user's

    def _own_files(self) -> set[str]:
        digests = self._record()[1]
        return {
            path.name
            for path in self.path.iterdir()
            if path.name in digests
            and path.is_file()
            and hashlib.sha256(path.read_bytes()).hexdigest() == digests[path.name]
        }


def numbered_names(stem: str) -> Iterator[str]:
    """The name, and then the same with -2, -3 and so on."""
    yield stem
    yield from (f"{stem}-{number}" for number in itertools.count(2))


def _new_folder(wanted: Path) -> Path:
    names = numbered_names(wanted.name)
    while True:
        path = wanted.with_name(next(names))
        with suppress(FileExistsError):  # making it is the claim, so two runs never share one
            path.mkdir()
            return path
