import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from venule.errors import InputError
from venule.toml_files import MAX_BYTES, format_toml, read_toml


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    file = tmp_path / "a.toml"
    file.write_bytes('\ufeffa = "µ"\r\n\r\nb = 1\r\n'.encode())
    assert read_toml(file) == {"a": "µ", "b": 1}


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("b = single-fibre", "put text in quotes"),
        ("b = “text”", "straight quotes"),
        ("b = 0,5", "write numbers as in"),
        ("b = .5", "a digit on each side"),
        ("b = True", "lower case"),
        (r'b = "C:\Users\me"', "Windows path"),
        ("b: 1", "key = value"),
        ("a = 2", "each key and table once"),
        ("b = [1,", "b = [1,"),
    ],
)
def test_broken_toml_names_the_line_and_a_remedy(tmp_path, line, remedy):
    file = tmp_path / "a.toml"
    file.write_text(f"a = 1\n{line}\n", "utf-8")
    with pytest.raises(InputError, match=r"^line 2 ") as refusal:
        read_toml(file)
    assert remedy in str(refusal.value)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "a = 1".encode("utf-16"), "save the file as UTF-8"),
        (lambda: b"#" * (MAX_BYTES + 1), "larger than the limit"),
        (lambda: b"a = " + b"[" * 30 + b"]" * 30, "nest deeper"),
        (lambda: b"a = " + b"[" * 9000, "nest deeper"),
        (lambda: b"a = " + b"9" * 9000, "not valid TOML"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, make, message):
    file = tmp_path / "a.toml"
    file.write_bytes(make())
    with pytest.raises(InputError, match=message):
        read_toml(file)


_KEYS = st.text(max_size=4) | st.just("long" * 20)
_VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(_KEYS, _VALUES, max_size=4))
def test_a_written_document_reads_back_with_its_keys_in_order(document):
    assert repr(tomllib.loads(format_toml(document))) == repr(document)
