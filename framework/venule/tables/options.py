"""A table file, and what a user may say about how to read it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, final

import attrs

from venule.errors import InputError

Decimal = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]


def _listed(names: Any) -> Sequence[str]:
    if not isinstance(names, Iterable):
        raise InputError(f"names and text must be lists of column names, not {names!r}")
    return (names,) if isinstance(names, str) else tuple(map(str, names))


@final
@attrs.frozen
class TableFile:
    """The arguments of `read_table`, which an experiment writes as ``{ path = "…", … }``."""

    path: Path
    sheet: str | None = attrs.field(default=None, converter=attrs.converters.optional(str))
    header: bool | int | None = None
    names: Sequence[str] | None = attrs.field(
        default=None, converter=attrs.converters.optional(_listed)
    )
    decimal: Decimal | None = None
    separator: str | None = None
    text: Sequence[str] = attrs.field(default=(), converter=_listed)
    dates: DateOrder | None = None
    encoding: str = attrs.field(default="utf-8", converter=str)

    def __attrs_post_init__(self) -> None:
        header, separator = self.header, self.separator
        if not (header is None or header is False or (isinstance(header, int) and header > 0)):
            raise InputError(
                f"header must be a line number, counted from 1, or false for none, not {header!r}"
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {self.decimal!r}')
        if self.dates not in (None, "day-first", "month-first"):
            raise InputError(f'dates must be "day-first" or "month-first", not {self.dates!r}')
        if separator is not None and separator not in list(",;\t |:~^!@$&"):
            raise InputError(
                'separator must be one character, such as ",", ";", "\\t" or " " for any white '
                f"space, not {separator!r}"
            )
        if self.names and len(set(self.names)) < len(self.names):
            raise InputError(f"names must all differ, not {list(self.names)!r:.80}")
