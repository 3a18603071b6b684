"""A table as LaTeX source."""

import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from venule.display.cells import hold_numbers, rounded


def _greek(letter: str) -> str:
    return unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")


# pdfLaTeX stops at these symbols, or sets other signs for them.
_MATHEMATICS = {
    **{sign: sign for sign in "<>|"},
    **{"−": "-", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "≠": r"\neq", "∞": r"\infty"},
    **{"√": r"\surd", "⁻": "^-"},
    **{raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{lowered: f"_{digit}" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{letter: f"\\{_greek(letter).lower()}" for letter in "αβγδεζηθικλμνξπρστυφχψω"},
    **{letter: f"\\{_greek(letter).title()}" for letter in "ΓΔΘΛΞΠΣΦΨΩ"},
}
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        **{sign: f"{{{sign}}}" for sign in "[*"},  # at the start of a row, they belong to its \\
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
        **{sign: f"${command}$" for sign, command in _MATHEMATICS.items()},
    }
)
_LONG = 40  # characters, beyond which a column wraps


def as_latex(frame: pd.DataFrame, caption: str) -> str:
    """A ``table`` environment with rounded numbers. It needs the packages booktabs and graphicx.

    `pandas.DataFrame.to_latex` is not used, because it escapes no symbol such as ≥ or <.
    """
    table = rounded(frame)
    columns = (
        "r" if number else "p{5cm}" if any(len(text) > _LONG for text in texts) else "l"
        for number, (_, texts) in zip(hold_numbers(frame), table.items(), strict=True)
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        *([rf"\caption{{{_escaped(caption)}}}"] if caption else []),
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",  # shrink, if too wide
        rf"\begin{{tabular}}{{{''.join(columns)}}}",
        r"\toprule",
        _row(table.columns),
        r"\midrule",
        *map(_row, table.to_numpy()),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "".join(f"{line}\n" for line in lines)


def _row(texts: Iterable[str]) -> str:
    return " & ".join(map(_escaped, texts)) + r" \\"


def _escaped(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text).translate(_ESCAPES)
