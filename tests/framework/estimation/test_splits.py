import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import venule as vn
from venule.estimation import splits


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(1, 6), min_size=5, max_size=40), st.integers(2, 5), st.booleans())
def test_every_row_is_held_out_once_and_no_patient_is_parted(sizes, count, has_classes):
    generator = np.random.default_rng(0)
    groups = generator.permutation(np.repeat([f"p{i}" for i in range(len(sizes))], sizes))
    rows = len(groups)
    classes = generator.integers(3, size=rows) if has_classes else None
    folds = splits.folds(rows, count, generator, groups, classes)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(rows))
    for training, held in [*folds, splits.hold_out(rows, 0.25, generator, groups, classes)]:
        assert 0 < len(held) == rows - len(training) < rows
        assert not set(groups[training]) & set(groups[held])


def test_a_rare_class_is_spread_evenly():
    classes = np.array(["ill"] * 10 + ["well"] * 90)
    generator = np.random.default_rng(1)
    parts = splits.folds(100, 5, generator, classes=classes)
    parts.append(splits.hold_out(100, 0.2, generator, classes=classes))
    assert [(len(held), sum(classes[held] == "ill")) for _, held in parts] == [(20, 2)] * 6


def test_the_seed_decides():
    first, again, other = (splits.folds(30, 3, np.random.default_rng(s))[0][1] for s in (0, 0, 1))
    assert list(first) == list(again) != list(other)


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 1, 2, 2], "needs 3 patients, not 2"), ([1, None, 2, 3], "row 2"), ([1], "1 patient ids")],
)
def test_refuses_unusable_patients(groups, message):
    with pytest.raises(vn.InputError, match=message):
        splits.folds(4, 3, np.random.default_rng(0), groups)
