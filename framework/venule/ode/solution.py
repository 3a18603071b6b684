"""What the solver returns."""

from collections.abc import Mapping
from typing import final

import attrs

from venule.contracts.arrays import Floats, Ints, Texts


@final
@attrs.frozen(eq=False)
class Solution:
    """A row for each parameter set, NaN where its status is not "ok".

    ``signals`` and ``times`` are (n, points). ``span`` is the period, or the length of the time
    course. ``steps`` counts the steps tried, over all passes.
    """

    status: Texts
    measures: Mapping[str, Floats]
    signals: Mapping[str, Floats]
    times: Floats
    span: Floats
    steps: Ints
