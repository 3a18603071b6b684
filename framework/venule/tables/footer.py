"""Tell notes and totals at the foot of a table from its last rows of data."""

import re
from collections.abc import Sequence

import numpy as np

from venule.tables.cells import is_missing
from venule.tables.grid import Grid, Row, is_value, is_word
from venule.tables.layout import shape

_MOST_ROWS = 50
_TOTAL = re.compile(
    r"(?i)((grand )?total[se]?|sum|summe|gesamt|totaal|合计|总计|總計|合計)( ?\(.*\))?[:：]?"
)
_STATISTIC = re.compile(
    r"(?i)(mean|average|avg|median|sd|sem|std|std\.? ?dev|standard deviation|min(imum)?|max(imum)?"
    r"|count|n|mittelwert|moyenne|平均值?|均值|标准差)[.:：]?"
)
_NOTE = re.compile(
    r"(?i)```|[*†‡]+ ?[^\W\d]+ |# |//|\(\d+ rows?|(备注|注|说明)[:：]"
    r"|(notes?|sources?|exported|generated|printed|created|end of)[ :]"
)
_SENTENCE = re.compile(r"(\S+\s+){3}\S|[\u4e00-\u9fff]{8}")


def split_footer(grid: Grid) -> tuple[Grid, list[Row]]:
    """The rows of data, and the notes and totals that follow them."""
    end = len(grid.lines)
    if end < 2 or not is_word(grid.row(end - 1).first):
        return grid, []
    top = [grid.row(at) for at in range(min(end, _MOST_ROWS))]
    top = [row for row in top if any(map(is_value, row.cells.values()))] or top
    top = [r for r in top if not (_is_summary_label(r.first) or _NOTE.match(r.first))]
    footer: list[Row] = []
    while end > 1 and len(footer) < _MOST_ROWS:
        row = grid.row(end - 1)
        data = [other for other in top if other.line < row.line]
        gaps = np.diff(grid.lines[max(end - _MOST_ROWS, 0) : end]) > 1
        apart = bool(gaps.any() and not gaps[:-1].all()) or gaps.tolist() == [True]
        if not data or not is_word(row.first):
            break
        labels = grid.columns[min(row.cells)][: end - 1]
        if not (_is_summary(row, data, labels.tolist(), apart) or _is_note(row, data, apart)):
            break
        footer.insert(0, row)
        end -= 1
    return grid.take(slice(end)), footer


def _is_summary_label(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label))


def _is_summary(row: Row, data: Sequence[Row], labels: Sequence[object], apart: bool) -> bool:
    """Among labels such as "systolic" and "diastolic", or where it recurs, "mean" is data."""
    label, *others = row.cells.values()
    if not _is_summary_label(label) or label in labels or not others or any(map(is_word, others)):
        return False
    at = min(row.cells)
    numbered = all("9" in shape(other.cells.get(at, "9")) for other in data)
    return numbered or apart or bool(_TOTAL.fullmatch(label))


def _is_note(row: Row, data: Sequence[Row], apart: bool) -> bool:
    fits = [_fits(cell, [o.cells.get(i, "") for o in data]) for i, cell in row.cells.items()]
    if fits[0]:
        return False
    if _NOTE.match(row.first):
        return True
    width = max(len(other.cells) for other in data)
    sentence = bool(_SENTENCE.search(row.first))
    if any(fits):
        return apart and sentence and len(row.cells) < width
    above = [other.cells.get(min(row.cells), "") for other in data]
    if not all("9" in shape(cell) for cell in above):  # among names, only a long line stands out
        return sentence and len(row.cells) < width and (apart or len(row.text.split()) > 5)
    unnumbered = "9" not in shape(row.first)
    return (apart or width > 1) and (unnumbered or bool(_SENTENCE.search(row.text)))


def _fits(cell: str, column: Sequence[str]) -> bool:
    """Whether a cell looks like one of those above it."""
    if is_value(cell):
        return any(map(is_value, column))
    return is_missing(cell) or shape(cell) in map(shape, column)
