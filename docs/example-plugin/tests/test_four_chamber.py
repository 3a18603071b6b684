import numpy as np
import pytest

import venule as vn
from venule import testing

# Resting adults, in mmHg, mL and mL/s.
NORMAL = {
    "p_sa_max": (100, 140),
    "p_sa_min": (60, 90),
    "p_pa_max": (15, 30),
    "p_pa_min": (4, 12),
    "p_pa_mean": (9, 19),
    "p_la_mean": (4, 12),
    "p_ra_mean": (2, 6),
    "v_lv_max": (90, 160),
    "v_rv_max": (90, 170),
    "q_sa_mean": (67, 133),
    "ejection_fraction": (0.55, 0.7),
}


@pytest.fixture(scope="module")
def heart():
    return vn.model("four-chamber")


def test_it_keeps_the_contract(heart):
    testing.assert_conforms(heart)


def test_the_defaults_are_a_healthy_adult(heart):
    found = vn.simulate(heart, {"HR": [70]}).features.iloc[0]
    assert [name for name, (low, high) in NORMAL.items() if not low < found[name] < high] == []


def test_blood_is_conserved_and_both_sides_pump_alike(heart):
    generator = np.random.default_rng(0)
    sets = {p.name: p.distribution.quantile(generator.random(200)) for p in heart.parameters}
    volumes = tuple(name for name in heart.signals if name.startswith("v_"))
    outcome = heart.run(vn.Batch(np.column_stack(list(sets.values())), volumes))
    assert outcome.ok.all()
    np.testing.assert_allclose(sum(outcome.signals.values()) / sets["volume"][:, None], 1, 1e-6)
    np.testing.assert_allclose(outcome.features["q_sa_mean"], outcome.features["q_pa_mean"], 1e-3)
