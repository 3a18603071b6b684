import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import venule as vn
from venule.contracts.search_box import SearchBox, as_search_range

RANGES = [vn.Uniform(0.1, 0.7), vn.LogUniform(1e-9, 1e-3), vn.Normal(10, 2, low=0, high=20)]


def test_the_box_maps_to_the_ends_and_the_median():
    actual = SearchBox(RANGES).to_units(np.array([[-1.0] * 3, [0.0] * 3, [1.0] * 3]))
    assert actual[[0, 2]].tolist() == [[0.1, 1e-9, 0], [0.7, 1e-3, 20]]
    assert actual[1] == pytest.approx([0.4, 1e-6, 10])


def test_an_infinite_end_is_cut_at_six_standard_deviations():
    actual = SearchBox([vn.Normal(0, 1)]).to_units(np.array([[-1.0], [1.0]]))
    assert actual.ravel() == pytest.approx([-6, 6], abs=0.01)


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=3))
def test_a_point_survives_the_round_trip(point):
    box = SearchBox(RANGES)
    assert box.from_units(box.to_units(np.array([point])))[0] == pytest.approx(point, abs=1e-9)


@pytest.mark.parametrize(
    ("bound", "kind"),
    [
        ((1e-9, 1e-3), vn.LogUniform),
        ((1, 999), vn.Uniform),
        ((0, 1e9), vn.Uniform),
        ((-1, 1e9), vn.Uniform),
        (vn.Uniform(1e-9, 1e-3), vn.Uniform),
        ({"use": "uniform", "low": 1e-9, "high": 1e-3}, vn.Uniform),
    ],
)
def test_only_a_wide_positive_pair_is_searched_on_a_log_scale(bound, kind):
    assert type(as_search_range(bound, "a")) is kind


def test_the_objective_keeps_the_books():
    objective = vn.Objective(lambda x: np.where(x > 8, np.nan, x)[:, 0], [vn.Uniform(0, 10)], 4)
    objective(np.array([[0.0], [0.9]]))[:] = -1  # an optimizer may reuse what it is given
    assert objective(np.array([[-7.0], [np.nan], [0.0]])).tolist() == [0, np.inf, np.inf]
    assert objective.history.tolist() == [5, np.inf, 0, np.inf]
    assert (objective.remaining, objective.failures, objective.best_value) == (0, 2, 0)
    assert objective.on_bound.tolist() == [True]


def test_residuals_stop_at_the_budget():
    objective = vn.Objective(lambda x: x + 1, [vn.Uniform(0, 2)] * 2, 1, has_residuals=True)
    assert objective.residuals(np.zeros((3, 2))).tolist() == [[2, 2]]
    assert objective.best_value == 8
    assert len(objective.residuals(np.zeros((3, 2)))) == 0


def test_starts_are_given_in_the_box():
    objective = vn.Objective(np.sum, RANGES, 1, starts=[[0.55, 1e-2, 10]])
    assert objective.starts[0] == pytest.approx([0.5, 1, 0])


def test_points_of_the_wrong_shape_are_refused():
    objective = vn.Objective(lambda x: x.sum(axis=1), [vn.Uniform(0, 1)] * 3, 10)
    with pytest.raises(vn.RunError, match=r"shape \(2, 1\); it must give \(n, 3\)"):
        objective(np.zeros((2, 1)))
