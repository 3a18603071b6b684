"""The simulated kidney clinic resembles a real one."""

import numpy as np

import venule as vn


def test_it_is_seeded_labelled_and_mostly_ill():
    clinic = vn.dataset("kidney-clinic")
    assert clinic.equals(vn.dataset("kidney-clinic"))
    assert not clinic.equals(vn.dataset("kidney-clinic", seed=1))
    assert clinic.attrs["simulated"]
    assert (clinic.select_dtypes("number") > 0).all(axis=None)
    assert 0.55 < (clinic.gfr < 60).mean() < 0.75


def test_an_equation_that_it_does_not_use_does_about_as_well_as_in_real_clinics():
    clinic = vn.dataset("kidney-clinic")
    ratio = vn.estimator("ekfc").fit(clinic, clinic.gfr).predict(clinic) / clinic.gfr
    assert 0.8 < np.median(ratio) < 1.2
    assert 0.6 < (abs(ratio - 1) < 0.3).mean() < 0.9
