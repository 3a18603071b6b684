import gc

import pytest

from venule.garbage import rare_collections


def test_the_thresholds_come_back_after_an_error():
    usual = gc.get_threshold()
    with pytest.raises(KeyError), rare_collections():
        raise KeyError
    assert gc.get_threshold() == usual


def test_they_come_back_when_uses_overlap_as_in_two_threads():
    usual, first, second = gc.get_threshold(), rare_collections(), rare_collections()
    first.__enter__()
    assert gc.get_threshold()[0] > usual[0]
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == usual
