"""Units as clinicians spell them, and the factors between them.

Pint does the arithmetic, and is imported only when two units differ. The vocabulary is ours, since
Pint's own would take "ML" for megalitres and "rpm" for 2π/min.
"""

import functools
import re
import unicodedata
from typing import Any

from venule.errors import InputError

# Pint's expression for each group of spellings.
_VOCABULARY = {
    "Pa": "Pa pascal",
    "hPa": "hPa mbar",
    "kPa": "kPa kilopascal",
    "mPa": "mPa",
    "MPa": "MPa",
    "bar": "bar",
    "atm": "atm",
    "psi": "psi",
    "torr": "Torr",
    "mmHg": "mmHg",
    "cmHg": "cmHg",
    "cmH2O": "cmH2O",
    "cmH2O/10": "mmH2O",
    "mmHg*min/L": "WU Wood",
    "us": "μs us usec microsecond",
    "ms": "ms msec millisecond 毫秒",
    "s": "s sec second 秒",
    "min": "min minute 分 分钟",
    "hour": "h hr hour 小时",
    "day": "d day 天",
    "week": "wk week 周",
    "month": "mo month",
    "year": "y yr year 岁",
    "Hz": "Hz hertz",
    "kHz": "kHz",
    "1/min": "bpm rpm",
    "L": "L liter litre 升",
    "dL": "dL",
    "cL": "cL",
    "mL": "mL cc milliliter millilitre 毫升",
    "uL": "μL uL microliter microlitre",
    "fL": "fL",
    "L/min": "lpm",
    "m": "m meter metre 米",
    "dm": "dm",
    "cm": "cm centimeter centimetre 厘米",
    "mm": "mm MM millimeter millimetre 毫米",
    "um": "μm um micron micrometer micrometre",
    "nm": "nm",
    "inch": "inch inches",
    "kg": "kg kilogram 千克 公斤",
    "g": "g gram",
    "mg": "mg milligram",
    "ug": "μg ug mcg microgram",
    "ng": "ng",
    "pg": "pg",
    "lb": "lb",
    "mol": "mol",
    "mmol": "mmol",
    "umol": "μmol umol",
    "nmol": "nmol",
    "pmol": "pmol",
    "mmol/L": "mM",
    "umol/L": "μM uM",
    "nmol/L": "nM",
    "N": "N",
    "mN": "mN",
    "dyne": "dyn dyne",
    "J": "J",
    "mJ": "mJ",
    "W": "W",
    "mW": "mW",
    "V": "V",
    "mV": "mV",
    "uV": "μV uV",
    "1": "r rev beat cycle breath cell count fraction ratio dimensionless 次",
    "1/(2*pi)": "rad",
    "1/100": "% percent pct",
}
# Recognised in a header, but no factor leads from them to another unit.
_UNCONVERTED = ("°c", "°f", "degc", "hu", "a.u.", "au", "u/l", "iu/l", "iu/ml", "miu/l", "meq/l")
_NO_UNIT = ("", "-", "–", "—", "1")

_MEANINGS = {word: meaning for meaning, words in _VOCABULARY.items() for word in words.split()}
_NAME = r"(?:[cm]mh2o|[^\W\d_]+|%)"
_TERM = re.compile(
    rf"(?P<join>[*./]?) ?(?P<open>\(*)(?P<size>[1-9]\d{{0,3}}(?:\.\d+)?)? ?(?P<name>{_NAME})?"
    r"(?P<power>(?:\^|\*\*)?-?[1-9]|\^\(-?[1-9]\))?(?P<close>\)*) ?",
    re.IGNORECASE,
)
_LONGEST = 60


def factor(from_unit: str, to_unit: str) -> float:
    """What to multiply a value in ``from_unit`` by to get it in ``to_unit``.

    An empty unit is a plain fraction. Beats and turns are counts, so 60 bpm and 60 r/min are 1 Hz.
    Products and quotients are read from left to right.
    """
    if _tidy(from_unit) == _tidy(to_unit):
        return 1.0
    source, target = _expression(from_unit), _expression(to_unit)
    for unit, expression in (from_unit, source), (to_unit, target):
        if expression is None:
            raise InputError(
                f'cannot convert "{from_unit}" to "{to_unit}": the unit "{unit}" is unknown; '
                "write it as in mmHg, kPa, ms, mL/s, 1/min, % or kPa·ms/mL"
            )
    if source == target:
        return 1.0
    ratio = _registry().Quantity(f"({source})/({target})").to_base_units()
    if not ratio.dimensionless:
        names = [f'"{unit}"' if unit.strip() else "a plain number" for unit in (from_unit, to_unit)]
        raise InputError(f"cannot convert {names[0]} to {names[1]}: they measure different things")
    return float(f"{ratio.magnitude:.15g}")  # so that L to mL is exactly 1000


def is_unit(text: str) -> bool:
    """Whether this spells a unit, as opposed to a remark such as "baseline" or "1 = male"."""
    tidy = _tidy(text)
    named = re.search(_NAME, tidy) and not re.match(r"\d(?!/)", tidy)
    return tidy.casefold() in _UNCONVERTED or bool(named and _expression(text))


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _tidy(unit: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", unit).replace("−", "-").split())
    text = re.sub(r"(?i)\b([cm]m) (hg|h2o)", r"\1\2", text)
    text = re.sub(r"(?i)\bwood units?\b", "Wood", text)
    return re.sub(r"(?i)\bper ", "/", re.sub("[·⋅∙•×]", "*", text))


def _expression(unit: str) -> str | None:
    """The unit in Pint's words, or None if it is not one."""
    text = _tidy(unit)
    if text in _NO_UNIT:
        return "1"
    if len(text) > _LONGEST or not re.fullmatch(r"[^()]*(\([^()]+\)[^()]*)*", text):
        return None
    expression, position = "1", 0
    while position < len(text):
        term = _TERM.match(text, position)
        if not term or not (term["size"] or term["name"]):
            return None
        meaning = _meaning(term["name"]) if term["name"] else "1"
        if meaning is None or (term["power"] and not term["name"]):
            return None
        power = (term["power"] or "1").strip("^*()")
        join = "/" if term["join"] == "/" else "*"
        expression += f"{join}{term['open']}({term['size'] or 1}*({meaning})**{power})"
        expression += term["close"]
        position = term.end()
    return expression


def _meaning(word: str) -> str | None:
    """Letter case counts only where it tells two units apart, and in one-letter capitals."""
    if word in _MEANINGS:
        return _MEANINGS[word]
    if word in ("M", "n", "w", "j", "v"):  # molar, or a code as in "y/n"
        return None
    folded = word.casefold()
    forms = (folded, folded.removesuffix("s")) if len(word) > 2 else (folded,)
    for form in forms:
        found = {meaning for known, meaning in _MEANINGS.items() if known.casefold() == form}
        if found:
            return found.pop() if len(found) == 1 else None
    return None
