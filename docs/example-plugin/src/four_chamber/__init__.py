"""What this package offers. Every venule command imports this file, so it loads no NumPy."""

from pathlib import Path

from venule import Entry, hookimpl


@hookimpl
def venule_models() -> dict[str, Entry]:
    summary = "Four heart chambers in a closed systemic and pulmonary loop"
    return {"four-chamber": Entry("four_chamber.model:FourChamber", summary)}


@hookimpl
def venule_examples() -> dict[str, Path]:
    return {"four-chamber": Path(__file__).with_name("four-chamber.toml")}
