import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import venule as vn

WEIGHTS = ["tricube", "gaussian"]


def scatter(rows):
    generator = np.random.default_rng(0)
    x = generator.lognormal(size=rows)
    return x, np.sin(x) + 0.2 * generator.normal(size=rows)


def local_line(x, y, at, weigh):
    distances = np.abs(x - at)
    radius = np.sort(distances)[int(0.3 * len(x)) - 1]
    near = distances <= radius
    return np.polyfit(x[near] - at, y[near], 1, w=np.sqrt(weigh(distances[near], radius)))[1]


@pytest.mark.parametrize(("rows", "tolerance"), [(200, 1e-9), (20_000, 3e-3)])
@pytest.mark.parametrize(
    ("options", "weigh"),
    [
        ({}, lambda d, radius: (1 - (d / radius) ** 3) ** 3),
        ({"weights": "gaussian"}, lambda d, radius: np.exp(-0.5 * (2.5 * d / radius) ** 2)),
        ({"weights": "gaussian", "bandwidth": 0.5}, lambda d, _: np.exp(-2 * d**2)),
    ],
)
def test_matches_weighted_least_squares(options, weigh, rows, tolerance):
    x, y = scatter(rows)
    expected = [local_line(x, y, at, weigh) for at in x[:20]]
    fitted = vn.estimator("lowess", **options).fit(x, y)
    assert fitted.predict(x[:20]) == pytest.approx(expected, abs=tolerance)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sampled_from(WEIGHTS), st.integers(-9, 9), st.floats(-1e4, 1e4))
def test_a_line_is_kept_in_any_unit(weights, power, offset):
    x, new = scatter(50)[0], np.array([0.5, 1, 2])
    fitted = vn.estimator("lowess", weights=weights).fit((x + offset) * 10.0**power, 3 * x - 1)
    assert fitted.predict((new + offset) * 10.0**power) == pytest.approx(3 * new - 1, abs=1e-6)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("visits", [1, 2, 3, 5])
def test_fixed_visits_give_their_means_and_the_curve_is_level_beyond(weights, visits):
    days = np.arange(visits).repeat(20) * 7.0
    y = scatter(len(days))[1]
    fitted = vn.estimator("lowess", weights=weights, span=0.15).fit(days, y)
    means = y.reshape(visits, 20).mean(axis=1)
    assert fitted.predict([*days[::20], 1e6]) == pytest.approx([*means, means[-1]])


def test_tables_are_read_by_name_and_rows_without_a_value_are_ignored():
    x, y = scatter(60)
    table = pd.DataFrame({"size": np.where(np.arange(60) < 50, y, np.nan), "day": x})
    fitted = vn.estimator("lowess").fit(table[["day"]], table["size"])
    expected = vn.estimator("lowess").fit(x[:50], y[:50]).predict(x)
    assert fitted.predict(table) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, np.ones((3, 2)), "takes one input"),
        ({}, [1, np.nan, 3], "row 2.* is no number"),
        ({"span": 30}, [1, 2, 3], "span must be a number that is at most 1"),
        ({"bandwidth": 2}, [1, 2, 3], "bandwidth goes with"),
    ],
)
def test_bad_input_is_refused(options, X, message):
    with pytest.raises(vn.InputError, match=message):
        vn.estimator("lowess", **options).fit(X, [1, 2, 3])
