"""Limits on what a study may be asked for."""

from numbers import Integral

from venule.errors import InputError

MAX_BUDGET = 10_000_000
_MOST_JOBS = 1024
_MOST_NUMBERS = 10**9  # 8 GB


def check_count(key: str, value: object, low: int, high: int) -> int:
    """Return ``value`` if it is a whole number in the range; otherwise refuse it by ``key``."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if whole and not isinstance(value, bool) and low <= (count := int(value)) <= high:  # type: ignore[call-overload]
        return int(count)
    raise InputError(f"{key} must be a whole number from {low:,} to {high:,}, not {value!r}")


def check_budget(budget: object, key: str = "budget") -> int:
    """Return a number of model runs that a study may spend."""
    return check_count(key, budget, 1, MAX_BUDGET)


def check_jobs(jobs: object) -> int | None:
    """Return how many jobs may run at once, or None if that is left to Venule."""
    return None if jobs is None else check_count("jobs", jobs, 1, _MOST_JOBS)


def check_volume(runs: int, numbers: int) -> None:
    """Refuse runs of this many inputs and outputs each, if they would fill the memory."""
    if runs * numbers > _MOST_NUMBERS:
        raise InputError(
            f"{runs:,} runs of {numbers:,} numbers each are past the limit of {_MOST_NUMBERS:,} "
            "numbers; ask for fewer runs, parameters, times or signals"
        )
