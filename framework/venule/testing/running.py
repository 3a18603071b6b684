"""Run the checks of a component's kind."""

import importlib
from collections.abc import Iterator

from venule import Estimator, Model, Optimizer, Surrogate, registry
from venule.errors import InputError
from venule.testing.checks import Verdict


def run_checks(component: object) -> Iterator[Verdict]:
    """The verdict of each check on a model, surrogate, optimizer or estimator, as it is reached."""
    # Imported by kind, so that checking an optimizer does not wait for scikit-learn.
    kit = importlib.import_module(f"venule.testing.{_kind_of(component)}s")
    subject, blocked = kit.Subject(component), False
    for check in kit.CHECKS:
        verdict = Verdict(check.name, "skipped") if blocked else check(subject)
        blocked |= check.blocks and verdict.status == "failed"
        yield verdict


def assert_conforms(component: object) -> None:
    """Raise `AssertionError` with every failed check and its fix. Notes fail nothing."""
    __tracebackhide__ = True
    failed = [verdict for verdict in run_checks(component) if verdict.status == "failed"]
    if failed:
        details = "".join(f"\n\n{one.check}: {one.seen}\nFix: {one.fix}" for one in failed)
        raise AssertionError(f"{registry.label(component)} breaks its contract.{details}")


def _kind_of(component: object) -> str:
    for contract in (Model, Surrogate, Optimizer, Estimator):
        if isinstance(component, contract) and not isinstance(component, type):
            return contract.__name__.lower()
    raise InputError(
        f"{component!r:.60} is no model, surrogate, optimizer or estimator; "
        'give an object, such as venule.model("my-model")'
    )
