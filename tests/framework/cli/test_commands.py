import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("project")


def test_list_shows_built_in_and_local_names(cli):
    listed = cli("list").out
    assert all(name in listed for name in ("single-fibre", "sensitivity", "lv-pressure"))
    assert "A straight line (from local)" in listed
    assert "single-fibre" not in cli("list", "surrogates").out


def test_show_describes_each_kind(cli):
    model = cli("show", "single-fibre").out
    assert all(text in model for text in ("Vblood", "4000 to 6000", "above 0", "p_lv", "Screen"))
    study = [line.split() for line in cli("show", "average").out.splitlines()]
    assert ["budget", "8", "a", "whole", "number"] in study
    assert ["trim.share", "0.1", "a", "number"] in study


def test_an_example_is_copied_and_never_overwritten(cli):
    copy = Path("new/lv-pressure.toml")
    assert cli("example", "lv-pressure", "new").status == 0
    assert copy.read_text("utf-8").strip() == cli("show", "lv-pressure").out.strip()
    copy.write_text("changed")
    assert cli("example", "lv-pressure", "new").status == 1
    assert copy.read_text() == "changed"


@pytest.mark.parametrize(
    ("arguments", "nearest"),
    [
        (("list", "modls"), "models"),
        (("show", "aspc"), "aspce"),
        (("example", "lv"), "lv-pressure"),
        (("run", "lv_pressure"), "lv-pressure"),
        (("run", "one"), "one.toml"),
    ],
)
def test_an_unknown_name_gets_the_nearest(cli, arguments, nearest):
    ran = cli(*arguments)
    assert (ran.status, ran.out) == (1, "")
    assert nearest in ran.err


def test_running_out_of_memory_is_a_message(cli, monkeypatch):
    monkeypatch.setattr("venule.cli.listing.list_offers", lambda _: bytes(2**62))
    ran = cli("list")
    assert ran.status == 1
    assert "out of memory" in ran.err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_is_an_error_with_no_traceback():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "venule", "list"]
        ran = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert ran.returncode == 1
    assert ran.stderr == "error: the disk is full; make room, or write somewhere else\n"
