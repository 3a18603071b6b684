"""What a study's result has to say, in a form that any writer can lay out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

import attrs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@final
@attrs.frozen(eq=False)
class Table:
    """A table to show. Its index is shown as the first columns if it is named."""

    frame: "pd.DataFrame"
    caption: str = ""


@final
@attrs.frozen(eq=False)
class Plot:
    """A figure that is drawn only when it is wanted."""

    draw: Callable[[], "Figure"]
    caption: str


@final
@attrs.frozen(eq=False)
class Section:
    """A heading over paragraphs of plain text, tables and plots."""

    title: str
    blocks: Sequence[str | Table | Plot]


@final
@attrs.frozen(eq=False)
class Findings:
    """The answer in a sentence or two, then what to distrust, then the evidence.

    ``summary`` goes into ``summary.json``, and each of ``tables`` into a CSV file of that name,
    with its index if that is named. Each of ``files`` is written as it is, under its name.
    """

    answer: str
    cautions: Sequence[str]
    sections: Sequence[Section]
    summary: Mapping[str, Any]
    tables: Mapping[str, "pd.DataFrame"]
    files: Mapping[str, bytes] = attrs.field(factory=dict)


class Result(ABC):
    """What a study returns."""

    @abstractmethod
    def findings(self) -> Findings:
        """Describe the result. This runs no model."""

    def exports(self) -> Mapping[str, Any]:
        """The values that a later step may take with ``{ from = "step.name" }``."""
        return {}

    def plot(self) -> list["Figure"]:
        """Draw the figures of the report."""
        blocks = (block for section in self.findings().sections for block in section.blocks)
        return [block.draw() for block in blocks if isinstance(block, Plot)]
