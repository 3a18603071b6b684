import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from venule.errors import InputError
from venule.toml_files import MAX_BYTES, format_toml, parse_toml, read_toml


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    file = tmp_path / "a.toml"
    file.write_bytes('\ufeffa = "µ"\r\n\r\nb = 1\r\n'.encode(encoding))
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
        ("b = −1", "use a hyphen"),
        ("b ＝ 1", "Western form"),
        ("; note", "start a comment with #"),
        ("年龄 = 1", "key with accents or Chinese"),
        ("b = { c = 1,", "close {"),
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
        (lambda: "a = 'é'".encode("cp1252"), "save the file as UTF-8"),
        (lambda: "a = 1".encode("utf-16-le"), "not UTF-8"),
        (lambda: b"a." * 200_000 + b"a = 1", "nest deeper"),
        (lambda: b"[" + b"'a' . " * 200_000 + b"a]", "nest deeper"),
        (lambda: b"a = { b = [%d] }" % 2**63, "b holds a whole number past"),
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


@pytest.mark.parametrize("numbers", ["[0,5, 1,5]", "[-1,25, 2]", "{ c = [1, 2,5,] }"])
def test_decimal_commas_in_a_list_are_not_read_as_more_numbers(numbers):
    with pytest.raises(InputError, match=r"^line 3: .* decimal commas"):
        parse_toml(f'a = """\n""" # "\nb = {numbers}')


@pytest.mark.parametrize(
    "value",
    [
        "[0,5]",
        "[1,2,3]",
        "[[0,5], [1,5]]",
        "[1, 2,]",
        "[0.5,1, 2]",
        "'[0,5, 1,5]'",
        "1 # [0,5, 1,5]",
        "[\n1,2,3,\n4,5,6]",
        "[1,2,\n3,4]",
        f'"{"a." * 50}"',
    ],
)
def test_what_only_looks_like_a_fault_is_read(value):
    assert parse_toml(f"a = {value}") == tomllib.loads(f"a = {value}")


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
