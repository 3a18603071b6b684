"""The Gaussian curve."""

import numpy as np
import pytest

import venule as vn


def test_peaks_add_and_fall_to_one_over_e_at_one_width():
    values = {"a1": 2, "b1": 100, "c1": 20, "a2": 5, "b2": 900, "c2": 50}
    runs = vn.simulate(vn.model("gaussian", peaks=2), values, times=[100, 120, 850, 900])
    np.testing.assert_allclose(runs.signals["y"][0], [2, 2 / np.e, 5 / np.e, 5])


def test_a_width_below_the_lowest_is_refused():
    with pytest.raises(vn.InputError, match=r'"c" is 3.*at least 10'):
        vn.simulate("gaussian", {"c": 3})
    with pytest.raises(vn.InputError, match="lowest width must be above 0"):
        vn.model("gaussian", width=(0, 5))
