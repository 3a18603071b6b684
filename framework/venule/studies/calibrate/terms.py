"""Number the terms of a sum in one way, so that their order alone is no second solution."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from venule.contracts.arrays import Floats
from venule.studies.calibrate.problem import Problem


@runtime_checkable
class Summed(Protocol):
    """A model whose terms can swap places without changing its outputs or their meaning."""

    @property
    def terms(self) -> Sequence[Sequence[str]]:
        """The parameters of each term. Terms are numbered by the value of the first."""


def in_order(problem: Problem, names: Sequence[str], points: Floats) -> Floats:
    """Points, (..., names), with the terms sorted that are wholly unknown and bounded alike."""
    if not isinstance(problem.model, Summed):
        return points
    alike: dict[object, list[list[int]]] = {}
    for term in problem.model.terms:
        if set(term) <= set(names):
            bounds = tuple(problem.ranges[name] for name in term)
            alike.setdefault(bounds, []).append([names.index(name) for name in term])
    points = points.copy()
    for columns in alike.values():
        terms = points[..., columns]
        points[..., columns] = np.take_along_axis(terms, terms[..., :1].argsort(axis=-2), axis=-2)
    return points
