import numpy as np
import pytest

from venule import Batch, Drive, FunctionModel, InputError, Outcome


def test_rows_are_ok_unless_said_otherwise():
    assert Outcome({"y": np.zeros(2)}).status.tolist() == ["ok", "ok"]


def test_plausible_rows_completed_and_break_no_rule():
    status = np.array(["ok", "ok", "collapsed"], dtype=object)
    outcome = Outcome(status=status, violations={"high": np.array([False, True, False])})
    assert outcome.plausible.tolist() == [True, False, False]
    assert outcome.ok.tolist() == [True, True, False]


def test_part_of_a_batch_keeps_its_seeds():
    part = Batch(np.arange(4.0)[:, None], seeds=np.array([5, 6, 7, 8])).rows(slice(1, 3))
    assert (part.values.ravel().tolist(), part.seeds.tolist()) == ([1, 2], [6, 7])


def test_a_misspelt_parameter_gets_the_nearest():
    with pytest.raises(InputError, match='did you mean "volume"'):
        FunctionModel(lambda volume: volume, {"volume": (0, 1)}).parameter("volum")


@pytest.mark.parametrize(
    ("times", "values", "words"),
    [
        ([0, 1], [1], "a value for each"),
        ([0, 0], [1, 2], "must increase"),
        ([0, 1], [1, np.nan], "missing"),
        ([0, 1], ["a", 2], "numbers only"),
    ],
)
def test_a_bad_drive_is_refused(times, values, words):
    with pytest.raises(InputError, match=words):
        Drive(times, values)
