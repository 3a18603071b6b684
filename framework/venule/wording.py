"""Small pieces of the sentences and labels that studies write."""

import itertools
from collections.abc import Container, Iterable, Iterator


def listed(names: Iterable[str], word: str = "and") -> str:
    """Join names as in "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last


def first_few(names: Iterable[str], most: int, rest: str = "{} more") -> list[str]:
    """At most ``most`` items. If there are more names, the last item is their count in ``rest``."""
    every = list(names)
    if len(every) > most:
        every[most - 1 :] = [rest.format(f"{len(every) - most + 1:,}")]
    return every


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


def for_terminal(answer: str, cautions: Iterable[str], *evidence: object) -> str:
    """A result as it is printed: its answer, a line for each caution, and then its main table."""
    return "\n".join([answer, *(f"! {text}" for text in cautions), *map(str, evidence)])


def numbered_names(stem: str, between: str = "-") -> Iterator[str]:
    """The name, and then the same with -2, -3 and so on."""
    yield stem
    yield from (f"{stem}{between}{number}" for number in itertools.count(2))


def free_name(stem: str, taken: Container[str], between: str = "-") -> str:
    """The first of `numbered_names` that is not taken."""
    return next(name for name in numbered_names(stem, between) if name not in taken)
