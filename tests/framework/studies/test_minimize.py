import math

import numpy as np
import pytest
from scipy import stats

import venule as vn

BOX = [(-5, 5)] * 2


def bowl(x):
    return ((x - [1, 2]) ** 2).sum(axis=-1)


def test_plain_and_vectorized_functions_give_the_same_search():
    plain = vn.minimize(bowl, BOX, budget=300)
    vectorized = vn.minimize(bowl, np.array(BOX), budget=300, vectorized=True)
    assert plain.x == pytest.approx([1, 2])
    assert plain.history.tolist() == vectorized.history.tolist()


def test_residuals_may_be_a_list_or_a_bare_nan():
    best = vn.minimize(
        lambda x: [x[0] - 1, x[1] - 2] if x[0] > 0 else math.nan, BOX, residuals=True
    )
    assert best.x == pytest.approx([1, 2])
    assert best.failures > 0


def test_distributions_are_bounds():
    best = vn.minimize(bowl, [vn.Normal(0, 1), stats.gamma(2)], budget=500)
    assert best.x == pytest.approx([1, 2], abs=1e-5)


def test_a_function_may_change_its_argument():
    def function(x):
        x -= [1, 2]
        return x @ x

    assert vn.minimize(function, BOX, budget=300).x == pytest.approx([1, 2])


def test_an_exception_fails_its_point_alone_and_is_kept():
    best = vn.minimize(lambda x: math.log(x[0]) ** 2 + x[1] ** 2, BOX, budget=500)
    assert best.x == pytest.approx([1, 0], abs=1e-5)
    assert best.failures == np.isinf(best.history).sum() > 0
    assert "ValueError" in best.cause


@pytest.mark.parametrize(
    ("mistake", "vectorized", "most", "cause"),
    [
        (lambda x: x.summ(), False, 1, "AttributeError"),
        (lambda x: x[2], False, 50, "IndexError"),
        (lambda x: math.log(x), True, 1, "TypeError"),
    ],
)
def test_a_mistake_stops_early_with_its_traceback(mistake, vectorized, most, cause):
    calls = []

    def function(x):
        calls.append(x)
        return mistake(x)

    with pytest.raises(vn.RunError, match=f"(?s)test_minimize.py.*{cause}"):
        vn.minimize(function, BOX, budget=100_000, vectorized=vectorized)
    assert len(calls) == most


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda x: None, {}, "must return numbers, not None"),
        (lambda x: "1", {}, "must return numbers"),
        (lambda x: x, {}, "2 numbers for one point; return one, or say residuals=True"),
        (lambda x: [], {"residuals": True}, "empty array"),
        (lambda x: x.sum(), {"vectorized": True}, "check the axis"),
        (lambda x: np.ones(2 + (x[0] > 0)), {"residuals": True}, "same number at every point"),
    ],
)
def test_a_wrong_return_value_is_explained(function, options, message):
    with pytest.raises(vn.RunError, match=message):
        vn.minimize(function, BOX, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"function": 3}, "function must be"),
        ({"bounds": []}, "bounds must be a list"),
        ({"bounds": (0, 1)}, "bounds must be a list"),
        ({"bounds": {"a": (0, 1)}}, "bounds must be a list"),
        ({"bounds": [(0, 1), (5, 2)]}, r"bounds: .*x\[1\].*lower end first"),
        ({"bounds": [(0, np.inf)]}, r"x\[0\].*finite ends"),
        ({"bounds": [(0, None)]}, r"x\[0\].*must be a number"),
        ({"bounds": [(0, 1)] * 10_001}, "the most is 10,000"),
        ({"budget": 0}, "budget must be a whole number"),
        ({"budget": 10.5}, "budget must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"noise": 2}, "noise must be"),
        ({"starts": [0, 0, 0]}, "give each point 2 coordinates"),
        ({"starts": [0, 9]}, r"x\[1\] = 9, outside its bounds"),
        ({"optimizer": "psso"}, 'did you mean "pso"'),
        ({"optimizer": {"use": "pso", "particles": 0}}, "particles"),
        ({"optimizer": {"use": "pso", "speed_limit": [1, 1, 1]}}, "3 values for 2 coordinates"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(vn.InputError, match=message):
        vn.minimize(**{"function": bowl, "bounds": BOX} | arguments)
