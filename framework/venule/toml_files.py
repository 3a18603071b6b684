"""TOML files: read those that people write, and write ones that they can edit."""

import io
import itertools
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from venule.errors import InputError

MAX_BYTES = 10_000_000
MAX_DEPTH = 20
_LONGEST = 70  # characters of a table that stays on one line

_REMEDIES = {
    "[“”‘’]": 'use straight quotes (")',
    "[\u00a0\u200b\u3000]": "the line holds an invisible special space; type it again",
    r'"[^"]*\\': "write a Windows path in single quotes, or with forward slashes",
    r"=\s*[-+]?\d+[, ]\d": "write numbers as in 0.5, 4060 or 4_060",
    r"=\s*[-+]?(\.\d|\d+\.(?!\d))": "a decimal point needs a digit on each side, as in 0.5",
    r"=\s*(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"=\s*(?!true|false|inf|nan)[A-Za-z]": 'put text in quotes, as in key = "text"',
    r"^[\w-]+\s*:": "write key = value",
}


def read_toml(path: Path) -> dict[str, Any]:
    """The content of a file. A refusal names the line; the caller adds the file's name."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"is larger than the limit of {MAX_BYTES // 10**6} MB; is it TOML?")
    try:
        return parse_toml(io.StringIO(content.decode("utf-8-sig"), newline=None).read())
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None


def parse_toml(text: str) -> dict[str, Any]:
    """The content of a TOML text."""
    too_deep = InputError(f"tables and lists nest deeper than the limit of {MAX_DEPTH} levels")
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise InputError(_explain(str(error), text)) from None
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH + 1):
        inside = (v for node in level for v in (node.values() if isinstance(node, dict) else node))
        level = [value for value in inside if isinstance(value, dict | list)]
    if level:
        raise too_deep
    return document


def _explain(message: str, text: str) -> str:
    lines = text.rstrip().split("\n")
    place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", message)
    if not place:
        return f"is not valid TOML: {message}"
    number = min(int(place[1] or len(lines)), len(lines))
    line, problem = lines[number - 1].strip(" \t"), message[: place.start()]
    if problem.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        remedy = "; give each key and table once"
    else:
        remedy = next((f"; {say}" for sign, say in _REMEDIES.items() if re.search(sign, line)), "")
    return f"line {number} is not valid TOML ({problem}){remedy}\n    {line[:200]}"


def format_toml(document: Mapping[str, Any]) -> str:
    """A document as text, with the keys of each value in their order.

    tomli_w alone moves tables behind other values, and a result may depend on the order of a
    table of parameters.
    """
    return "\n".join(_lines(document, "")) + "\n"


def _lines(table: Mapping[str, Any], prefix: str) -> Iterator[str]:
    """No plain key can follow a heading, so only tables at the end get one, once one is long."""
    last = list(itertools.takewhile(lambda key: _is_tables(table[key]), reversed(list(table))))
    headed = list(itertools.dropwhile(lambda k: len(_inline(table[k])) <= _LONGEST, last[::-1]))
    plain = list(table)[: len(table) - len(headed)]
    yield from (f"{_key(key)} = {_inline(table[key])}" for key in plain)
    for key in headed:
        name, value = prefix + _key(key), table[key]
        for part in value if isinstance(value, list) else [value]:
            yield f"\n[[{name}]]" if isinstance(value, list) else f"\n[{name}]"
            yield from _lines(part, f"{name}.")


def _is_tables(value: object) -> bool:
    parts = value if isinstance(value, list) else [value]
    return bool(parts) and all(isinstance(part, dict) for part in parts)


def _inline(value: object) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(key)} = {_inline(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")


def _key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")
