"""Support vector regression with a Gaussian kernel."""

from collections.abc import Sequence
from typing import final

import numpy as np
from sklearn.svm import SVR, NuSVR

from venule import Distribution, Limits, LogUniform
from venule.contracts.arrays import Floats, Ints
from venule.estimation import Preparer, Regressor, check_number


@final
class Svr(Regressor):
    """ε-SVR, or ν-SVR if ``nu`` is given, with the kernel exp(−γ‖u − v‖²)."""

    def __init__(
        self,
        C: float = 1.0,
        gamma: float | None = None,
        epsilon: float = 0.1,
        nu: float | None = None,
        log_inputs: Sequence[str] = (),
        log_target: bool = False,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.nu = nu
        self.log_inputs = log_inputs
        self.log_target = log_target

    def search_space(self) -> dict[str, Distribution]:
        return {"C": LogUniform(2**-3, 2**8), "gamma": LogUniform(2**-10, 2**3)}

    def check_options(self) -> None:
        check_number("C", self.C, Limits.POSITIVE)

    def make_preparer(self) -> Preparer:
        return Preparer(self.log_inputs)

    def logs_target(self) -> bool:
        return self.log_target

    def fit_prepared(self, inputs: Floats, target: Floats, groups: Ints | None) -> None:
        machine = SVR(epsilon=self.epsilon) if self.nu is None else NuSVR(nu=self.nu)
        gamma = self.gamma or 1 / inputs.shape[1]
        self.machine_ = machine.set_params(C=self.C, gamma=gamma).fit(inputs, target)

    def predict_prepared(self, inputs: Floats) -> Floats:
        return np.asarray(self.machine_.predict(inputs))
