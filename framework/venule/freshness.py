"""Count the studies that have begun, so that each traces a model's equations afresh.

Equations may read globals and helpers that change between studies, as they do in a notebook.
"""

_studies = 0


def begin_study() -> None:
    global _studies
    _studies += 1


def studies_begun() -> int:
    return _studies
