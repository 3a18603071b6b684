"""Test functions with many local minima."""

import math
from typing import final

import numpy as np

from venule.contracts.arrays import Floats
from venule_plugins.models.landscapes.landscape import Landscape


@final
class Rastrigin(Landscape):
    """y = Σ zᵢ² + 10 (1 − cos 2πzᵢ), where z is x after a shift and a rotation."""

    def height(self, z: Floats) -> Floats:
        return np.asarray((z**2 + 10 * (1 - np.cos(2 * np.pi * z))).sum(axis=1))


@final
class Ackley(Landscape):
    """y = 20 + e − 20 exp(−0.2 √mean wᵢ²) − exp(mean cos 2πwᵢ).

    w is x after a shift and a rotation, times 6.5536, which gives the usual range of ±32.768.
    """

    def height(self, z: Floats) -> Floats:
        w = 6.5536 * z
        funnel = np.expm1(-0.2 * np.sqrt((w**2).mean(axis=1)))
        ripple = np.expm1(np.cos(2 * np.pi * w).mean(axis=1) - 1)
        return np.asarray(0 - 20 * funnel - math.e * ripple)


@final
class Griewank(Landscape):
    """y = 1 + Σ wᵢ² / 4000 − Π cos(wᵢ / √i).

    w is x after a shift and a rotation, times 120, which gives the usual range of ±600.
    """

    def height(self, z: Floats) -> Floats:
        w = 120 * z
        ripple = np.cos(w / np.sqrt(np.arange(1, self.dimension + 1))).prod(axis=1)
        return np.asarray((w**2).sum(axis=1) / 4000 + (1 - ripple))


@final
class Levy(Landscape):
    """y = sin² πw₁ + Σ (wᵢ − 1)² (1 + 10 sin²(πwᵢ + 1)) + (wₙ − 1)² (1 + sin² 2πwₙ).

    The sum leaves out the last coordinate, n. 2 (w − 1) is x after a shift and a rotation.
    """

    def height(self, z: Floats) -> Floats:
        v = z / 2  # w − 1, which has the same squared sines
        inner = (v**2 * (1 + 10 * np.sin(np.pi * v + 1) ** 2))[:, :-1].sum(axis=1)
        last = v[:, -1] ** 2 * (1 + np.sin(2 * np.pi * v[:, -1]) ** 2)
        return np.asarray(np.sin(np.pi * v[:, 0]) ** 2 + inner + last)


@final
class Schaffer(Landscape):
    """Schaffer's F7: y = (mean √sᵢ (1 + sin² 50 sᵢ^0.2))², with sᵢ = √(zᵢ² + zᵢ₊₁²).

    z is x after a shift and a rotation.
    """

    def height(self, z: Floats) -> Floats:
        s = np.hypot(z[:, :-1], z[:, 1:])
        return np.asarray((np.sqrt(s) * (1 + np.sin(50 * s**0.2) ** 2)).mean(axis=1) ** 2)
