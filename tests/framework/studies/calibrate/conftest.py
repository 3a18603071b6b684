"""A decay with an offset, and tables of patients who follow it."""

import numpy as np
import pandas as pd
import pytest

import venule as vn

RANGES = {"a": (1, 5), "k": (0.3, 2), "c": (-1, 1)}


def curve(t, a, k, c):
    return a * np.exp(-k * t) + c


@pytest.fixture
def decay():
    return vn.CurveModel(curve, RANGES, vectorized=True)


@pytest.fixture
def cohort():
    def make(patients, points=20, sd=0.02, seed=0):
        """The true values, and a table with irregular times."""
        generator = np.random.default_rng(seed)
        shares = generator.uniform(0.1, 0.9, (3, patients))
        truth = pd.DataFrame(
            {
                name: low + s * (high - low)
                for (name, (low, high)), s in zip(RANGES.items(), shares, strict=True)
            }
        )
        times = 5 * (np.arange(points) + generator.random((patients, points))) / points
        y = curve(times, *truth.to_numpy().T[:, :, None]) + generator.normal(0, sd, times.shape)
        ids = np.arange(patients).repeat(points)
        return truth, pd.DataFrame({"id": ids, "time": times.ravel(), "y": y.ravel()})

    return make
