"""Values that a step takes from an earlier one: ``{ from = "step.name" }``."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from venule.contracts.findings import Result
from venule.errors import InputError, unknown


def waits(value: object, earlier: Collection[str]) -> bool:
    """Whether a value holds a reference. Each must name one of the ``earlier`` steps."""
    steps: list[str] = []
    _replace(value, lambda step, _: steps.append(step))
    for step in steps:
        if step not in earlier:
            raise unknown("earlier step", step, earlier)
    return bool(steps)


def follow(value: object, results: Mapping[str, Result]) -> Any:
    """The value with each reference replaced by what it names."""

    def take(step: str, name: str) -> Any:
        exports = results[step].exports()
        if name not in exports:
            raise unknown(f'result of step "{step}" named', name, exports)
        return exports[name]

    return _replace(value, take)


def _replace(value: object, take: Callable[[str, str], Any]) -> Any:
    if isinstance(value, list):
        return [_replace(item, take) for item in value]
    if not isinstance(value, dict):
        return value
    if not isinstance(value.get("from"), str):
        return {key: _replace(item, take) for key, item in value.items()}
    step, _, name = value["from"].partition(".")
    if len(value) > 1 or not name:
        raise InputError(f'a reference is written {{ from = "step.name" }}, not {value}')
    return take(step, name)
