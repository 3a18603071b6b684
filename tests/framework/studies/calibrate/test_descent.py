"""Steps of the local descent."""

import numpy as np

from venule.studies.calibrate.losses import choose_loss
from venule.studies.calibrate.planes import Planes


def test_slopes_that_nearly_underflow_give_no_step():
    start, slopes = np.zeros((1, 2)), np.full((1, 2, 3), 1e-161)
    local = Planes(choose_loss("squared"), start, np.ones((1, 3)), slopes, start > 0)
    np.testing.assert_allclose(local.step(np.array([1e-6]))[0], start, atol=1e-12)
