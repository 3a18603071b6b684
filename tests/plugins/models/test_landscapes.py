import numpy as np
import pytest
from scipy.optimize import rosen

import venule as vn

NAMES = [
    *("sphere", "ellipsoid", "bent-cigar", "sharp-ridge", "different-powers", "step"),
    *("rosenbrock", "rastrigin", "ackley", "griewank", "levy", "schaffer"),
]


def y(model, points):
    return model.run(vn.Batch(np.array(points, float, ndmin=2))).features["y"]


@pytest.mark.parametrize("dimension", [2, 7])
@pytest.mark.parametrize("name", NAMES)
def test_the_lowest_value_is_at_an_optimum_inside_the_box(name, dimension):
    model = vn.model(name, dimension=dimension).instance(3)
    assert np.abs(model.optimum).max() <= 4
    assert len(set(model.optimum)) == dimension
    assert y(model, model.optimum) == model.lowest_value() == 0
    assert y(model.centred(), np.zeros(dimension)) == 0
    points = np.random.default_rng(0).uniform(-5, 5, (500, dimension))
    values = y(model, points)
    assert values.min() >= 0
    assert [y(model, point)[0] for point in points[:9]] == list(values[:9])


@pytest.mark.parametrize(
    ("name", "point", "expected"),
    [
        ("sphere", [1, 2, 3], 14),
        ("ellipsoid", [1, 2, 3], 1 + 4e3 + 9e6),
        ("bent-cigar", [1, 2, 3], 1 + 13e6),
        ("sharp-ridge", [2, 3, 4], 504),
        ("different-powers", [1, 2, -2], 9),
        ("step", [0.04, 0.26, -1.01], 1.09),
        ("rosenbrock", [1, -2, 0.5], rosen([2, -1, 1.5])),
        ("rastrigin", [1, 0.5, 0], 21.25),
        ("ackley", [1 / 6.5536] * 3, 20 - 20 * np.exp(-0.2)),
        ("griewank", [np.pi / 120, 0, 0], 2 + np.pi**2 / 4000),
        ("levy", [1, 0, 2], 2.25 + 2.5 * np.cos(1) ** 2),
        ("schaffer", [1, 0, 1], (1 + np.sin(50) ** 2) ** 2),
    ],
)
def test_values_worked_by_hand(name, point, expected):
    model = vn.model(name, dimension=3, shifted=False, rotated=False)
    assert y(model, point)[0] == pytest.approx(expected)


def test_a_rotation_keeps_distances_and_mixes_coordinates():
    sphere, ellipsoid = vn.model("sphere", seed=4), vn.model("ellipsoid", seed=4)
    assert y(sphere, sphere.optimum + 1)[0] == pytest.approx(5)
    along = y(ellipsoid, ellipsoid.optimum + np.eye(5)[:2]).sum()
    assert y(ellipsoid, ellipsoid.optimum + np.eye(5)[:2].sum(axis=0))[0] != pytest.approx(along)
