"""The improved particle swarm of Liu, Meng and Ren's pump-speed paper."""

from venule_plugins.optimizers.parts.swarm import Schedule, SpeedLimit
from venule_plugins.optimizers.pso import Pso


def ipso(
    particles: int | None = 20,
    inertia: Schedule = (0.9, 0.4),
    cognitive: Schedule = (2.5, 0.5),
    social: Schedule = (0.5, 2.5),
    speed_limit: SpeedLimit = 0.1,
) -> Pso:
    """A swarm that trusts each particle's own best at first, and the swarm's best at last.

    The options are those of `pso`. The paper says only that c1 and c2 change linearly, so their
    ends are the usual ones. Its speed limit of 1 in log₂ C and log₂ γ is about a tenth of their
    ranges.
    """
    return Pso(particles, inertia, cognitive, social, speed_limit)
