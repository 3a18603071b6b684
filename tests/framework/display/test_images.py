import io
import string
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.image import imread

from venule import figures
from venule.display import fonts
from venule.errors import VenuleWarning

NAMES = ["血压", "_hidden", "<i>$x$</i>", "=a\\b", "a\\$b", "$\\frac$"]


def chart(names=("a",), points=3):
    figure, (axes,) = figures.panels(1, 1, legend=1)
    x, y = np.random.default_rng(0).normal(size=(2, points))
    figures.add_legend(figure, [axes.plot(x, y, ".")[0] for _ in names], names)
    return figure


def saved(figure, kind, **options):
    file = io.BytesIO()
    figure.savefig(file, format=kind, **options)
    return file.getvalue()


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_names_stay_text_in_svg_whatever_fonts_are_installed(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    with warnings.catch_warnings(action="error"):
        found = texts(saved(chart([*NAMES, "tab\x0bbed"]), "svg"))
    assert {*NAMES, "tab bed"} <= set(found)


def test_letters_without_a_font_give_one_warning_with_the_remedy(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    with pytest.warns(VenuleWarning, match="apt install") as raised:
        saved(chart(["血压"]), "pdf")
    assert [warning.filename for warning in raised] == [__file__]


def test_a_font_that_matplotlib_has_not_listed_is_found_and_embedded(tmp_path, monkeypatch):
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "blood"])
    builder.setupCharacterMap({ord("血"): "blood"})
    builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in (".notdef", "blood")})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "blood": (1000, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable(
        {"familyName": "OneLetter", "styleName": "Regular", "psName": "OneLetter"}
    )
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "one.ttf")
    (tmp_path / "broken.ttf").write_bytes(b"no font")
    monkeypatch.setattr(fonts, "_installed", lambda: sorted(map(str, tmp_path.iterdir())))
    with warnings.catch_warnings(action="error", category=UserWarning):
        pdf = saved(chart(["a 血"]), "pdf")
    assert b"OneLetter" in pdf
    assert b"/Type3" not in pdf


def test_text_that_sticks_out_is_not_cut_off():
    figure = chart([string.ascii_letters * 2])
    figure.axes[0].set_yticks([0], [string.ascii_letters])
    image = imread(io.BytesIO(saved(figure, "png", dpi=150)))
    assert image.shape[1] > 150 * figure.get_figwidth()
    assert image[:, [0, -1]].min() == 1


def test_a_crowd_of_points_becomes_an_image_and_a_few_stay_marks():
    crowd = chart(points=50_000)
    svg = saved(crowd, "svg")
    assert len(svg) < 500_000
    assert "a" in texts(svg)
    assert not crowd.axes[0].lines[0].get_rasterized()
    assert b"<image" not in saved(chart(points=1000), "svg")


@pytest.mark.parametrize("kind", ["svg", "pdf"])
def test_equal_figures_give_equal_files(kind):
    assert saved(chart(), kind) == saved(chart(), kind)


def test_a_chinese_name_is_cut_to_the_same_room():
    assert figures.short("血" * 16) == "血" * 16
    assert figures.short("血" * 17) == "血" * 15 + "…"
    assert figures.short("a" * 33) == "a" * 31 + "…"
