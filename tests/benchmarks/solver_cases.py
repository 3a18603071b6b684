"""The published models on which the solver is timed, with their parameter sets and references.

    case = load("Boehm_JProteomeRes2014")
    solution = case.solve(1e-4)
    error = reference(case).error(case.stacked(solution))

In an SBML model, the values from its PEtab parameter table vary. What the experiment sets (doses,
switches and their times) and the file's other constants, such as volumes, are held. There is no
pre-equilibration. In a CellML model every constant varies but those that `HELD` lists.
"""

import functools
import hashlib
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

import venule as vn

from . import published, solver_peers

SETS, SPREAD, SEED, SAMPLES = 128, 0.2, 2027, 21

# For each PEtab problem, a condition with a stimulus.
CONDITIONS = {
    "Bachmann_MSB2011": "model1_data1",
    "Blasi_CellSystems2016": "control",
    "Boehm_JProteomeRes2014": "model1_data1",
    "Brannmark_JBC2010": "Dose_100",
    "Bruno_JExpBot2016": "model1_data4",
    "Crauste_CellSystems2017": "model1_data1",
    "Fujita_SciSignal2010": "condition_step_01_0",
    "Liu_IFACPapersOnLine2025": "vvDD",
    "Lucarelli_CellSystems2018": "model1_data3",
    "Perelson_Science1996": "condition1",
    "SalazarCavazos_MBoC2020": "EGF25nM",
    "Sneyd_PNAS2002": "Ca_dose_response__1",
    "Weber_BMC2015": "model1_data2",
}
SBML = tuple(CONDITIONS)
CELLML = (*published.CELLS, *published.CIRCULATIONS)
STEADY_SPAN = 10.0  # Blasi is measured at steady state only; this is ten of its time constants
# At Crauste's fitted values the pathogen only just fails to escape, and in half of the sets it
# grows to infinity within the span, at any spread. So more are drawn, and those are left out.
DRAWS = {"Crauste_CellSystems2017": 3 * SETS}

HELD = (
    r"I?stim.*",  # the stimulus
    r"R|F|g|theta_.*",  # constants of nature, and the vessels' angles to gravity
    r"T|T_[av][cr]|t_[av]start",  # temperature; the beat's timing, whose parts must fit together
    r"q_.*",  # initial and unstressed volumes, of which only the small difference counts
    r"M_(st|rg)_.*",  # the share of a valve that opens or leaks, which is 1 or 0
    r"eps_.*|B|v0|[abcd]_vessel",  # numerical guards, and the coefficients of empirical curves
)
# Myokit takes seconds for one set of these, so it runs only the first few.
PEER_SETS = {"3compartment": 16, "neonatal": 4, "simple_physiological": 4, "physiological": 2}


class Case(NamedTuple):
    """``sets`` holds the varied parameters, and ``held`` the others. ``signals`` are the states."""

    name: str
    model: vn.Model
    sets: dict
    held: dict
    signals: list
    times: np.ndarray

    @property
    def peer_sets(self):
        return PEER_SETS.get(self.name, len(next(iter(self.sets.values()))))

    def parameters(self, rows=slice(None)):
        return self.held | {name: values[rows] for name, values in self.sets.items()}

    def solve(self, accuracy, rows=slice(None)):
        return self.model.system.solve(
            self.parameters(rows), signals=self.signals, times=self.times, accuracy=accuracy
        )

    def stacked(self, solution):
        """A solution as (sets, times, states)."""
        return np.stack([solution.signals[name] for name in self.signals], axis=-1)

    def cache_file(self, suffix):
        """A temporary file whose name changes with the sets and times."""
        numbers = np.concatenate([*self.sets.values(), list(self.held.values()), self.times])
        digest = hashlib.sha256(numbers.tobytes() + repr((self.signals, self.peer_sets)).encode())
        return published.CACHE / f"{self.name}-{digest.hexdigest()[:12]}-{suffix}"


class Reference(NamedTuple):
    """The peer's sets as (sets, times, states), and each state's peak as (sets, states)."""

    values: np.ndarray
    peaks: np.ndarray

    def error(self, found):
        """The worst error as a share of the peak, over the sets that both have. NaN stays NaN."""
        rows = min(len(found), len(self.values))
        return np.max(np.abs(found[:rows] - self.values[:rows]) / self.peaks[:rows, None])


@functools.cache
def load(name):
    """The case of a name in `SBML` or `CELLML`."""
    model, nominal, varied, times = (_petab if name in SBML else _cellml)(name)
    generator, draws = np.random.default_rng(SEED), DRAWS.get(name, SETS)
    sets = {key: nominal[key] * generator.uniform(1 - SPREAD, 1 + SPREAD, draws) for key in varied}
    held = {key: value for key, value in nominal.items() if key not in sets}
    case = Case(name, model, sets, held, list(model.system.initial(nominal)), times)
    if draws == SETS:
        return case
    kept = list(filter(peer_of(case).finishes, range(draws)))[:SETS]
    return case._replace(sets={key: values[kept] for key, values in sets.items()})


def _petab(name):
    import yaml

    folder = published.unpacked("petab") / name
    index = yaml.safe_load((folder / f"{name}.yaml").read_text("utf-8"))
    (files,) = index["problems"]
    model = vn.model("sbml", path=folder / files["sbml_files"][0])

    def table(file, key=None):
        return pd.read_csv(folder / np.ravel(file)[0], sep="\t", index_col=key)

    listed = table(index["parameter_file"], "parameterId")["nominalValue"]
    nominal = published.defaults(model)
    from_table = {key: listed[key] for key in nominal if key in listed}
    condition = table(files["condition_files"], "conditionId").loc[CONDITIONS[name]]
    for key, value in condition.drop("conditionName", errors="ignore").items():
        if value in listed:
            from_table[key] = listed[value]
        else:
            nominal[key] = float(value)
    measured = table(files["measurement_files"])["time"]
    finite = measured[np.isfinite(measured)]
    times = np.linspace(0, finite.max() if len(finite) else STEADY_SPAN, SAMPLES)
    return model, nominal | from_table, list(from_table), times


def _cellml(name):
    model = vn.model("cellml", path=published.cellml_file(name, name in published.CIRCULATIONS))
    nominal = published.defaults(model)
    varied = [key for key in nominal if not re.fullmatch("|".join(HELD), key.partition(".")[2])]
    return model, nominal, varied, published.cellml_reference(name).index.to_numpy(float)


def peer_of(case):
    return (solver_peers.RoadRunner if case.name in SBML else solver_peers.Myokit)(case)


def reference(case):
    """The peer's solution at a tight tolerance. It is kept in a temporary folder."""
    file = case.cache_file("reference.npz")
    if not file.exists():
        peer, end = peer_of(case), case.times[-1]
        # A state may peak between the samples, or in a first short transient.
        between = np.concatenate([np.linspace(0, end, 2001), end * np.geomspace(1e-8, 1e-3, 50)])
        apart = np.abs(between[:, None] - case.times).min(axis=1) > 1e-9 * end
        times = np.union1d(case.times, between[apart])
        values = peer.tight(times)
        np.savez(file, values=values[:, np.isin(times, case.times)], peaks=np.abs(values).max(1))
    with np.load(file) as stored:
        values, peaks = stored["values"], stored["peaks"]
    # A state that stays at 0, like a valve that never opens, picks up the others' rounding. It is
    # judged against the smallest peak of the rest.
    moves = peaks > np.finfo(float).eps * peaks.max(axis=1, keepdims=True)
    smallest = peaks.min(axis=1, keepdims=True, where=moves, initial=np.inf)
    return Reference(values, np.where(moves, peaks, smallest))
