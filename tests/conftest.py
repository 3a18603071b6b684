"""A small project of a user's own, and the command line run inside it."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from venule.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder, holding a registry.toml and the Python file that it names."""
    folder = shutil.copytree(Path(__file__).parent / "data" / "project", tmp_path / "my project")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Ran(stopped.value.code, *capsys.readouterr())

    return run
