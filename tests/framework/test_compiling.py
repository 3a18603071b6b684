import os
import subprocess
import sys
from pathlib import Path

import venule
import venule_plugins
from venule import compiling

SOURCE = """
from constants import FACTOR
from venule.compiling import compiled

@compiled
def scaled(x):
    return FACTOR * x
"""


def run(folder, factor, cache):
    folder.mkdir(exist_ok=True)
    (folder / "constants.py").write_text(f"FACTOR = {factor}\n")
    if not (folder / "own.py").exists():
        (folder / "own.py").write_text(SOURCE)
    command = [sys.executable, "-B", "-c", "import own; print(own.scaled(2))"]
    settings = {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(cache)}
    return int(subprocess.check_output(command, env=os.environ | settings))


def test_a_users_function_follows_a_constant_in_another_file(tmp_path):
    assert [run(tmp_path / "project", k, tmp_path / "cache") for k in (3, 4)] == [6, 8]


def test_an_installed_function_is_cached_and_survives_empty_files(tmp_path):
    folder, cache = tmp_path / "site-packages", tmp_path / "cache"
    for pattern in ("*.nbc", "*.nbi"):
        assert run(folder, 3, cache) == 6
        (file,) = cache.rglob(pattern)
        assert file.stat().st_size
        file.write_bytes(b"")
    assert run(folder, 3, cache) == 6


def test_a_function_compiles_where_no_cache_folder_can_be_made(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    def twice(x):
        return 2 * x

    twice.__module__ = "venule"
    with monkeypatch.context() as patch:
        patch.setattr("os.makedirs", refuse)
        assert compiling.cache_folder(twice) is None
        assert compiling.compiled(twice)(2.0) == 4


def test_nothing_insists_on_a_cache():
    roots = (Path(package.__file__).parent for package in (venule, venule_plugins))
    files = (file for root in roots for file in root.rglob("*.py") if file.name != "compiling.py")
    assert [file.name for file in files if "cache=True" in file.read_text("utf-8")] == []
