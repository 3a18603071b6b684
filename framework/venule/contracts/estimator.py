"""The estimator contract: scikit-learn's protocol, plus a space for optimizers to search."""

from collections.abc import Mapping
from typing import Any, Protocol, Self, runtime_checkable

from venule.contracts.distributions import Distribution


@runtime_checkable
class Estimator(Protocol):
    """Any scikit-learn estimator. One that splits its data inside also takes ``groups``."""

    def fit(self, X: Any, y: Any) -> Self: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def set_params(self, **params: Any) -> Self: ...


@runtime_checkable
class Tunable(Estimator, Protocol):
    """An estimator that declares which of its options an optimizer may tune."""

    def search_space(self) -> Mapping[str, Distribution]:
        """The range of each tunable option; a `LogUniform` one is searched in log space."""
