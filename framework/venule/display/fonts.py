"""Find installed fonts for the letters that matplotlib's own lacks, such as Chinese ones."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

# Parts of the file names of plain sans-serif fonts for Chinese on Windows, macOS and Linux.
_PREFERRED = ("msyh.", "stheiti", "wqy-microhei", "notosanscjk-regular", "regular")


def cover(texts: Sequence[Text]) -> str:
    """Add fallback fonts to the texts that need them. Return the letters that no font has."""
    lacking = {text: letters for text in texts if (letters := _lacking(text))}
    families, left = _fallbacks(frozenset().union(*lacking.values()))
    for text in lacking:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    return "".join(sorted(left))


def are_truetype(texts: Sequence[Text]) -> bool:
    """Whether all their fonts have TrueType outlines, and none PostScript ones as Noto CJK has."""
    families = {family for text in texts for family in text.get_fontfamily()}
    files = (font_manager.findfont(font_manager.FontProperties(family=[f])) for f in families)
    profiles = (font_manager.get_font(file).get_sfnt_table("maxp") for file in files)
    return all(profile and profile["version"][0] == 1 for profile in profiles)  # or else 0.5


def _lacking(text: Text) -> set[str]:
    if text.get_text().isascii():
        return set()
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    letters = filter(str.isprintable, text.get_text())
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


def _fallbacks(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    families = []
    for file in _installed() if letters else ():
        with suppress(OSError, RuntimeError):  # a damaged font, or one of bitmaps
            font = FT2Font(file)
            found = {letter for letter in letters if font.get_char_index(ord(letter))}
            if found and font.scalable and "LastResort" not in file:  # that one has only boxes
                _register(file)
                families.append(font.family_name)
                letters -= found
        if not letters:
            break
    return families, letters


@functools.cache
def _installed() -> list[str]:
    """The system is asked, since matplotlib's stored list misses a font installed after it."""

    def preference(file: str) -> tuple[list[bool], str]:
        return [part not in Path(file).name.lower() for part in _PREFERRED], file

    return sorted(font_manager.findSystemFonts(), key=preference)


@functools.cache
def _register(file: str) -> None:
    font_manager.fontManager.addfont(file)
