"""What every study's published values begin with."""

import attrs


@attrs.frozen
class Published:
    """The base of a study's ``Reference``.

    Attributes:
        source: What to call the values, such as "the paper".
        note: What a reader should know about the comparison.
    """

    source: str = "the reference"
    note: str = ""
