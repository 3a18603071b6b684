"""Save figures with their text as text, nothing cut off, and a file size that stays small."""

import base64
import io
import os
import warnings
from pathlib import Path
from typing import Any, final

import matplotlib
from matplotlib.artist import Artist
from matplotlib.collections import Collection, PathCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from venule.display import fonts
from venule.errors import VenuleWarning

PIXELS_PER_INCH = 100  # on a page
_PRINT_DPI, _SCREEN_DPI = 300, 200
_EDITABLE: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "venule"}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # so that a rerun is equal
_MOST_BYTES = 500_000  # of SVG for a figure's data, beyond which the data become an image
_BYTES_PER_MARK, _BYTES_PER_VERTEX = 130, 23
_MARGIN = 0.03  # inches


@final
class Chart(Figure):
    """A figure that shows in a notebook without pyplot, and is saved ready for a paper."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Like `matplotlib.figure.Figure.savefig`, with the defaults of `save`."""
        save(self, fname, **options)

    def _ipython_display_(self) -> None:
        show(self)


def save(figure: Figure, target: Any, **options: Any) -> None:
    """Write to a path or a binary file. ``options`` are those of ``savefig``.

    It warns if a letter will be a box. In SVG none is, because the viewer brings the font.
    """
    suffix = Path(target).suffix[1:] if isinstance(target, str | os.PathLike) else None
    kind = (options.get("format") or suffix or "").lower()
    if cover(figure) and kind != "svg":
        warn_of_boxes()
    _rasterise_crowds(figure)
    with matplotlib.rc_context(_EDITABLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing|Matplotlib currently does not")
        defaults = {
            "dpi": _PRINT_DPI,
            "bbox_inches": _whole(figure),
            "metadata": _UNDATED.get(kind),
        }
        Figure.savefig(figure, target, **{**defaults, **options})


def as_bytes(figure: Figure, kind: str, **options: Any) -> bytes:
    """The content of a file of this kind, such as "svg"."""
    file = io.BytesIO()
    save(figure, file, format=kind, **options)
    return file.getvalue()


def cover(figure: Figure) -> str:
    """Give the figure's texts the fonts that they need. Return the letters that no font has."""
    return fonts.cover(figure.findobj(Text))


def warn_of_boxes() -> None:
    """Say what to do about letters that no installed font has."""
    warnings.warn(
        "No font on this machine has all the letters in a figure, so some show as boxes here. "
        "For Chinese, Japanese or Korean, install Noto Sans CJK (apt install fonts-noto-cjk). "
        "An SVG file or a report is legible wherever its reader has such a font.",
        VenuleWarning,
        stacklevel=4,
    )


def show(figure: Figure) -> None:
    """Display a figure in a notebook: as PNG, or as SVG if only the browser may have its font."""
    from IPython.display import display

    bundle = {"text/plain": repr(figure)}
    if cover(figure):
        bundle["image/svg+xml"] = as_bytes(figure, "svg", dpi=_SCREEN_DPI).decode()
    else:
        bundle["image/png"] = base64.b64encode(as_bytes(figure, "png", dpi=_SCREEN_DPI)).decode()
    size = {"image/png": {"width": round(figure.get_figwidth() * PIXELS_PER_INCH)}}
    display(bundle, metadata=size, raw=True)  # type: ignore[no-untyped-call,unused-ignore]


def _whole(figure: Figure) -> Bbox:
    """The figure's own area in inches, grown to take in any text that sticks out."""
    return Bbox.union([figure.bbox_inches, figure.get_tightbbox().padded(_MARGIN)])


def _rasterise_crowds(figure: Figure) -> None:
    """Turn the data of the heaviest panels into images, until the rest is light enough."""
    panels = [[*axes.lines, *axes.collections] for axes in figure.axes]
    weighed = sorted(((sum(map(_weight, data)), data) for data in panels), key=lambda p: p[0])
    total = 0
    for weight, data in weighed:
        total += weight
        if total > _MOST_BYTES:
            for artist in data:
                artist.set_rasterized(True)


def _weight(artist: Artist) -> int:
    """Roughly the bytes that it takes in SVG."""
    if isinstance(artist, Line2D):
        marked = artist.get_marker() not in ("None", "none", "", " ")
        each = _BYTES_PER_MARK if marked else _BYTES_PER_VERTEX
        return _BYTES_PER_MARK + each * len(artist.get_path())
    if isinstance(artist, PathCollection):
        return _BYTES_PER_MARK * len(artist.get_offsets())  # type: ignore[arg-type]
    paths = artist.get_paths() if isinstance(artist, Collection) else []
    return sum(_BYTES_PER_MARK + _BYTES_PER_VERTEX * len(path) for path in paths)
