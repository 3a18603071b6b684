"""Published moves against steps worked out by hand, from scripted random numbers."""

from math import exp

import numpy as np
import pytest

import venule as vn


class Script:
    """Stands in for a generator, and hands out the given draws in order."""

    def __init__(self, *draws):
        self._draws = iter(draws)

    def random(self, size=()):
        return np.broadcast_to(next(self._draws), size).astype(float)

    standard_normal = random

    def uniform(self, low, high, size):
        return self.random(size)

    def permutation(self, count):
        return np.array(next(self._draws))


def trace(optimizer, starts, budget, *draws):
    """The points at which x² + y² is evaluated, after the starts."""
    seen = []

    def function(points):
        seen.extend(points)
        return (points**2).sum(axis=1)

    objective = vn.Objective(function, [vn.Uniform(-1, 1)] * 2, budget, starts=starts)
    optimizer.minimize(objective, Script(*draws))
    return np.array(seen[0 if starts is None else len(starts) :])


FIVE = [[0.1, 0.0], [0.5, -0.4], [0.7, 0.7], [0.8, 0.8], [0.9, 0.9]]
UNUSED_SAMPLE = 0.5, 0.5
R1_R2 = [[[0.5, 0.5]], [[0.25, 0.1]]]
OVERSHOOT = [[[0.5, 0.5]], [[0.9, 0.95]]]


def test_pso_with_the_papers_settings():
    paper = vn.optimizer(
        "pso", particles=5, inertia=[0.9, 0.4], cognitive=2, social=2, speed_limit=1
    )
    second = trace(paper, FIVE, 15, *UNUSED_SAMPLE, R1_R2, R1_R2)[1::5]
    # From rest, v = 2 (0.25, 0.1) (−0.4, 0.4) = (−0.2, 0.08).
    assert second[0] == pytest.approx([0.3, -0.32])
    # It improved, so only w = 0.4 and the swarm act: v = (−0.08, 0.032) + (−0.1, 0.064).
    assert second[1] == pytest.approx([0.12, -0.224])


def test_pso_is_drawn_back_to_its_own_best():
    swarm = vn.optimizer("pso", particles=5, inertia=0.5, cognitive=2, social=3, speed_limit=1)
    second = trace(swarm, FIVE, 15, *UNUSED_SAMPLE, OVERSHOOT, R1_R2)[1::5]
    # v = 3 (0.9, 0.95) (−0.4, 0.4) = (−1.08, 1.14), which lands on a worse place.
    assert second[0] == pytest.approx([-0.58, 0.74])
    # v = (−0.54, 0.57) + 2 · 0.5 (1.08, −1.14) + 3 (0.25, 0.1) (0.68, −0.74) = (1.05, −0.792).
    assert second[1] == pytest.approx([0.47, -0.052])


def test_pso_limits_each_coordinates_speed():
    swarm = vn.optimizer("pso", particles=5, social=3, speed_limit=[0.1, 0.05])
    assert trace(swarm, FIVE, 10, *UNUSED_SAMPLE, OVERSHOOT)[1] == pytest.approx([0.3, -0.3])


def test_ipso_shifts_its_weights():
    swarm = vn.optimizer("ipso", particles=5, speed_limit=1)
    second = trace(swarm, FIVE, 15, *UNUSED_SAMPLE, R1_R2, R1_R2)[1::5]
    # Halfway, c2 = 1.5: v = 1.5 (0.25, 0.1) (−0.4, 0.4) = (−0.15, 0.06).
    assert second[0] == pytest.approx([0.35, -0.34])
    # At the end, w = 0.4 and c2 = 2.5: v = (−0.06, 0.024) + (−0.15625, 0.085).
    assert second[1] == pytest.approx([0.13375, -0.231])


# Ranked already: one producer, two near scroungers, three far ones, and one scout.
SIX = [[0.1, -0.2], [0.3, 0.2], [-0.4, 0.3], [0.5, -0.4], [0.6, 0.6], [-0.8, 0.9]]
SIGNS = [[0.9, 0.1], [0.9, 0.9]]
Q = [0.5, -0.25, 0.9]


def test_ssa_in_safety():
    draws = 0.79, 0.5, SIGNS, Q, [3], 2.0
    moved = trace(vn.optimizer("ssa", sparrows=6), SIX, 13, *UNUSED_SAMPLE, *draws)
    # T = 1 and α = 0.5.
    px, py = 0.1 * exp(-2), -0.2 * exp(-2)
    first, second = ((0.3 - px) - (0.2 - py)) / 2, ((px + 0.4) + (0.3 - py)) / 2
    fourth = [0.5 * exp(-1.3 / 16), 0.5 * exp(1.3 / 16)]
    expected = [
        [px, py],
        [px + first, py + first],
        [px + second, py + second],
        fourth,
        [-0.25 * exp(-1.4 / 25), -0.25 * exp(0.3 / 25)],
        [0.9, 0.9],
        [px + 2 * (fourth[0] - px), 1],  # the scout stops at the bound
    ]
    assert moved == pytest.approx(np.array(expected))


def test_an_alarm_scatters_producers_and_only_issa_undoes_a_worse_move():
    draws = 0.8, 0.6, SIGNS, Q, [3], 0.0
    plain = trace(vn.optimizer("ssa", sparrows=6), SIX, 13, *UNUSED_SAMPLE, *draws)
    greedy = trace(vn.optimizer("issa", sparrows=6), SIX, 13, 0.5, *draws)
    assert plain[0] == pytest.approx([0.7, 0.4])
    assert greedy[0] == pytest.approx([0.7, 0.4])
    # The first scrounger follows the producer: by (0.4 − 0.2) / 2, or by (0.2 − 0.4) / 2.
    assert plain[1] == pytest.approx([0.8, 0.5])
    assert greedy[1] == pytest.approx([0.0, -0.3])


def test_a_scout_that_leads_moves_by_its_distance_from_the_worst():
    draws = 0.8, 0.6, SIGNS, Q, [0], 0.0, 0.7
    moved = trace(vn.optimizer("issa", sparrows=6), SIX, 13, 0.5, *draws)
    # The best is still (0.1, −0.2), at 0.05; the worst is still (−0.8, 0.9), at 1.45.
    assert moved[-1] == pytest.approx([0.1 - 0.7 * 0.9 / 1.4, -0.2 - 0.7 * 1.1 / 1.4])


def test_issa_starts_on_the_logistic_tent_map():
    first = trace(vn.optimizer("issa", sparrows=5, r=3), None, 2, [0.2, 0.9])
    # 3 · 0.2 · 0.8 + 0.1 = 0.58, then 3 · 0.58 · 0.42 + 0.21; and likewise from 0.9.
    assert (first + 1) / 2 == pytest.approx(np.array([[0.58, 0.32], [0.9408, 0.8128]]))


def median_error(name, optimum):
    def sphere(x):
        return ((x - optimum) ** 2).sum(axis=1)

    runs = (
        vn.minimize(sphere, [(-100, 100)] * 10, name, 3000, s, vectorized=True) for s in range(5)
    )
    return np.median([run.value for run in runs])


SHIFT = np.random.default_rng(0).uniform(-60, 60, 10)


@pytest.mark.parametrize("name", ["ssa", "issa"])
def test_published_sparrows_keep_their_pull_to_the_centre(name):
    assert median_error(name, 0) < 1e-6
    assert median_error(name, SHIFT) > 10


def test_centred_sparrows_do_as_well_away_from_the_centre():
    centred, shifted = median_error("issa-centred", 0), median_error("issa-centred", SHIFT)
    assert shifted < 1
    assert abs(np.log10(shifted / centred)) < 1.5
