from pathlib import Path

import venule
import venule_plugins
from venule.compiling import can_cache, compiled


def test_a_function_compiles_where_no_cache_folder_can_be_made(tmp_path, monkeypatch):
    source = tmp_path / "twice.py"
    source.write_text("def twice(x):\n    return 2 * x\n")
    names = {"__name__": "twice"}
    exec(compile(source.read_text(), str(source), "exec"), names)

    def refuse(*_, **__):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr("os.makedirs", refuse)
        assert not can_cache(names["twice"])
        assert compiled(names["twice"])(2.0) == 4
    assert can_cache(names["twice"])


def test_nothing_insists_on_a_cache():
    roots = (Path(package.__file__).parent for package in (venule, venule_plugins))
    files = (file for root in roots for file in root.rglob("*.py") if file.name != "compiling.py")
    assert [file.name for file in files if "cache=True" in file.read_text("utf-8")] == []
