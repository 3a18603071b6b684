"""Starting Python and the command, with no work to do."""

from importlib import import_module

from ..case import Case, Peer


def importing(module):
    return lambda problem: import_module(module).__name__


CASE = Case(
    work="`import venule`, and `venule list`, against importing a peer. Venule puts off its other "
    "imports until first use, so the cold times of the other cases are the fairer ones",
    ours=importing("venule"),
    repeatable=False,
    command=("list",),
    peers=(Peer("SALib", "SALib", importing("SALib.analyze.sobol")),),
)
