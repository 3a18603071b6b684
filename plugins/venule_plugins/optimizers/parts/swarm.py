"""The particle swarm that `pso` and `ipso` share.

    v ← w v + c1 r1 (own best − x) + c2 r2 (swarm best − x)        x ← x + v

r1 and r2 are uniform in [0, 1), drawn for each coordinate. A particle that meets a bound stops
on it and rebounds at half its speed, which the published rule leaves open.
"""

from typing import Any, TypeAlias, final

import numpy as np

from venule import InputError, Objective
from venule.contracts.arrays import Floats
from venule_plugins.optimizers.parts.sampling import first_points

Schedule: TypeAlias = float | tuple[float, float]
"""A constant, or the values at the start and at the end of the budget, joined by a line."""

SpeedLimit: TypeAlias = float | tuple[float, ...]
"""The longest step as a share of the range: one for all coordinates, or one for each."""


def finite(_: Any, field: Any, value: Schedule) -> None:
    """Validate a `Schedule`."""
    if not np.isfinite(value).all():
        raise InputError(f"{field.name} must be finite, not {value}")


def positive(_: Any, field: Any, value: SpeedLimit) -> None:
    """Validate a `SpeedLimit`."""
    if not np.greater(value, 0).all():
        raise InputError(f"{field.name} must be above 0, not {value}")


@final
class Swarm:
    """Particles that start at rest, with the best place that each has seen."""

    def __init__(self, objective: Objective, positions: Floats) -> None:
        self._objective = objective
        self.positions = positions
        self.velocities = np.zeros_like(positions)
        self.own_best = positions.copy()
        self.own_values = objective(positions)

    def step(self, weights: Floats, limit: Floats, generator: np.random.Generator) -> None:
        """Move and evaluate every particle, with ``weights`` (w, c1, c2)."""
        inertia, cognitive, social = weights
        r1, r2 = generator.random((2, *self.positions.shape))
        leader = self.own_best[self.own_values.argmin()]
        velocities = (
            inertia * self.velocities
            + cognitive * r1 * (self.own_best - self.positions)
            + social * r2 * (leader - self.positions)
        )
        self.velocities = np.minimum(np.maximum(velocities, -limit), limit)
        free = self.positions + self.velocities
        self.positions = np.minimum(np.maximum(free, -1), 1)
        self.velocities[free != self.positions] *= -0.5
        values = self._objective(self.positions)
        np.copyto(self.own_best, self.positions, where=(values < self.own_values)[:, None])
        np.minimum(self.own_values, values, out=self.own_values)


def fly(
    objective: Objective,
    generator: np.random.Generator,
    particles: int,
    schedules: tuple[Schedule, Schedule, Schedule],
    speed_limit: SpeedLimit,
) -> None:
    """Spend the budget on one swarm, with schedules for w, c1 and c2."""
    limit = 2 * np.minimum(speed_limit, 1.0)
    if limit.shape not in ((), (objective.dimension,)):
        raise InputError(
            f"speed_limit has {limit.size} values for {objective.dimension} coordinates; "
            "give one number, or one for each"
        )
    first, last = np.array([np.broadcast_to(schedule, 2) for schedule in schedules]).T
    swarm = Swarm(objective, first_points(objective, particles, generator))
    while objective.remaining and swarm.own_values.min() == np.inf:
        swarm = Swarm(objective, generator.uniform(-1, 1, swarm.positions.shape))
    iterations = -(-objective.remaining // particles)
    for weights in np.linspace(first, last, iterations + 1)[1:]:
        swarm.step(weights, limit, generator)
