"""Small pieces of the sentences and labels that studies write."""

import itertools
from collections.abc import Iterable, Iterator


def listed(names: Iterable[str]) -> str:
    """Join names as in "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 run" or "4,060 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """A share as a percentage that rounds to 0 or 100 only if it is exactly that."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1 %" if share < 0.5 else "over 99.9 %"
    return f"{100 * share:.{1 if 0 < min(share, 1 - share) < 0.01 else 0}f} %"


def first_exception(traceback: str) -> str:
    """A sentence that quotes the last line of a traceback."""
    return f'The first exception was "{traceback.strip().splitlines()[-1]}".'


def with_unit(name: str, unit: str) -> str:
    """A label such as "pressure (kPa)"."""
    return f"{name} ({unit})" if unit else name


def numbered_names(stem: str) -> Iterator[str]:
    """The name, and then the same with -2, -3 and so on."""
    yield stem
    yield from (f"{stem}-{number}" for number in itertools.count(2))
