"""The errors that users can act on. The command line shows them without a traceback."""

import difflib
from collections.abc import Collection, Iterable

_MOST_LISTED = 30


class VenuleError(Exception):
    """A problem whose message gives the place, the value and the remedy."""


class InputError(VenuleError, ValueError):
    """A name, option, value or file that cannot be used."""


class RunError(VenuleError, RuntimeError):
    """Valid input that led to no usable result, such as a model whose every run fails."""


class VenuleWarning(UserWarning):
    """A caution for a script that reads only a result's numbers. The result states it too."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Build the error for a name that is not in ``known``, offering the nearest match."""
    names = list(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := difflib.get_close_matches(str(name).casefold(), folded, n=1):
        remedy = f'did you mean "{folded[nearest[0]]}"?'
    elif names:
        more = ", …" if len(names) > _MOST_LISTED else ""
        remedy = f"choose from {', '.join(names[:_MOST_LISTED])}{more}"
    else:
        remedy = "there are none"
    return InputError(f'no {kind} "{name!s:.300}"; {remedy}')


def require_known(kind: str, names: Iterable[object], known: Collection[str]) -> None:
    """Raise `unknown` for the first of the names that is not known."""
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)
