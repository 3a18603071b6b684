"""The units of an SBML model, written with the SI's symbols."""

from typing import Any

import libsbml

_PREFIXES = {-15: "f", -12: "p", -9: "n", -6: "µ", -3: "m", -2: "c", -1: "d", 0: "", 3: "k"}
_SYMBOLS = {"mole": "mol", "litre": "L", "second": "s", "metre": "m", "gram": "g", "kilogram": "kg"}
_SECONDS = {60: "min", 3600: "h", 86400: "d"}
_LEVEL_2 = {"substance": "mol", "volume": "L", "area": "m^2", "length": "m", "time": "s"}
_EXTENTS = {1: "length", 2: "area", 3: "volume"}


def named(model: Any, unit: str) -> str:
    """The unit with this id, or "" if there is none."""
    definition = model.getUnitDefinition(unit)
    if definition is None:
        return _LEVEL_2.get(unit) or _symbol(unit)
    above: list[str] = []
    below: list[str] = []
    for part in definition.getListOfUnits():
        exponent = part.getExponentAsDouble()
        if factor := _factor(part):
            power = factor if abs(exponent) == 1 else f"{factor}^{abs(exponent):g}"
            (above if exponent > 0 else below).append(power)
    return "/".join(["·".join(above) or "1", *below]) if below else "·".join(above)


def default(model: Any, quantity: str) -> str:
    """The model's unit of time, substance, extent, length, area or volume."""
    if model.getLevel() == 2:
        return named(model, "substance" if quantity == "extent" else quantity)
    return named(model, getattr(model, f"get{quantity.title()}Units")())


def of_size(model: Any, compartment: Any) -> str:
    if compartment.isSetUnits():
        return named(model, compartment.getUnits())
    extent = _EXTENTS.get(compartment.getSpatialDimensionsAsDouble())
    return default(model, extent) if extent else ""


def of_amount(model: Any, species: Any) -> str:
    if species.isSetSubstanceUnits():
        return named(model, species.getSubstanceUnits())
    return default(model, "substance")


def ratio(above: str, below: str) -> str:
    """One unit over another, or "" if either is not stated."""
    if not (above and below):
        return ""
    return f"{above}/({below})" if "/" in below or "·" in below else f"{above}/{below}"


def _symbol(kind: str) -> str:
    return "" if kind == "dimensionless" else _SYMBOLS.get(kind, kind)


def _factor(part: Any) -> str:
    symbol = _symbol(libsbml.UnitKind_toString(part.getKind()))
    size = part.getMultiplier() * 10.0 ** part.getScale()
    if size == 1:
        return symbol
    if symbol == "s" and size in _SECONDS:
        return _SECONDS[size]
    if part.getMultiplier() == 1 and part.getScale() in _PREFIXES and symbol not in ("", "kg"):
        return _PREFIXES[part.getScale()] + symbol
    return f"({size:g} {symbol})" if symbol else f"{size:g}"
