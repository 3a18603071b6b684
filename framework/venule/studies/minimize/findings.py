"""What the result of a search has to say."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from venule.contracts.arrays import Floats
from venule.contracts.findings import Findings, Plot, Section, Table
from venule.figures import BLUE, label, panels
from venule.wording import counted, first_exception, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from venule.studies.minimize.study import Minimum

_MOST_NAMED = 5


def describe(best: "Minimum") -> Findings:
    """The best point, and the progress towards it."""
    answer = (
        f"The lowest value found in {counted(best.evaluations, 'evaluation')} is {best.value:.6g}. "
        "A search cannot prove that there is none lower."
    )
    names = pd.Index([f"x[{index}]" for index in range(len(best.x))], name="coordinate")
    point = pd.DataFrame({"value": best.x, "on a bound": best.on_bound}, names)
    progress = Plot(partial(_draw_progress, best.history), "The lowest value so far.")
    sections = [Section("Best point", [Table(point)]), Section("Convergence", [progress])]
    summary = {name: getattr(best, name) for name in ("x", "value", "evaluations", "failures")}
    cautions = _cautions(best, list(names[best.on_bound]))
    return Findings(answer, cautions, sections, summary, {"point": point})


def _cautions(best: "Minimum", bound: list[str]) -> list[str]:
    cautions = []
    if bound:
        which = listed(bound) if len(bound) <= _MOST_NAMED else counted(len(bound), "coordinate")
        cautions.append(f"The best point is on a bound of {which}; beyond it may lie lower values.")
    if best.failures:
        cause = f" {first_exception(best.cause)}" if best.cause else ""
        cautions.append(f"{counted(best.failures, 'evaluation')} failed.{cause}")
    return cautions


def _draw_progress(history: Floats) -> "Figure":
    lowest = np.minimum.accumulate(history)
    improved = np.flatnonzero(lowest < np.append(np.inf, lowest[:-1]))
    shown = np.append(improved, len(history) - 1)
    figure, (axes,) = panels(1, 1, height=3.0, left=0.9)
    axes.step(shown + 1, lowest[shown], where="post", color=BLUE)
    if lowest[shown[0]] > 100 * lowest[-1] > 0:
        axes.set_yscale("log")
    label(axes, "evaluations", "lowest value")
    return figure
