"""libRoadRunner and Myokit, each set up to run many parameter sets with the least overhead.

Both use SUNDIALS' BDF method. Each reads the model's file itself. Loading, compiling and working
out each set's initial values happen once, outside the timing. A peer's absolute tolerance is
scaled to each state's typical peak.
"""

import json
import os
import time
import warnings

import numpy as np

from . import published

LOOSEST, TIGHTEST = -3, -11  # relative tolerances, as powers of ten
ABSOLUTE_SHARES = (1, 1e-2, 1e-4)  # of the relative tolerance times a state's peak


def typical(peaks):
    """A positive size for each state, from its peak in each set."""
    sizes = np.median(peaks, axis=0)
    return np.where(sizes > 0, sizes, sizes.max())


class RoadRunner:
    failure = RuntimeError

    def __init__(self, case):
        # SUNDIALS would print a message for each set that fails while the tolerance is sought.
        os.environ["SUNLOGGER_ERROR_FILENAME"] = os.environ["SUNLOGGER_WARNING_FILENAME"] = (
            os.devnull
        )
        import roadrunner

        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        self.case, self.runner = case, roadrunner.RoadRunner(str(case.model.path))
        for name in set(self.runner.getInitialAssignmentIds()) & set(case.parameters()):
            self.runner.removeInitialAssignment(name)  # a plain number, which a set replaces
        self.model = model = self.runner.model
        self.runner.timeCourseSelections = case.signals
        self.runner.integrator.maximum_num_steps = 1_000_000
        ruled, names = self.runner.getAssignmentRuleIds(), model.getGlobalParameterIds()
        self.indices = np.array([i for i, n in enumerate(names) if n not in ruled], np.int32)
        species = enumerate(model.getFloatingSpeciesIds())
        self.species = np.array([i for i, name in species if name not in ruled], np.int32)
        self.starts = []
        for row in range(case.peer_sets):
            for name, value in case.parameters(row).items():
                if name in names:
                    model[f"init({name})"] = float(value)
            self.runner.resetAll()
            parameters = model.getGlobalParameterValues(self.indices)
            self.starts.append((parameters, model.getFloatingSpeciesAmounts(self.species)))

    def scale(self, sizes):
        self.sizes = dict(zip(self.case.signals, sizes, strict=True))

    def set_tolerance(self, relative, absolute):
        names = map(self.model.getStateVectorId, range(len(self.sizes)))
        sizes = [self.sizes.get(name) or self.sizes[f"[{name}]"] for name in names]
        self.runner.integrator.relative_tolerance = relative
        self.runner.integrator.absolute_tolerance = [float(absolute * size) for size in sizes]

    def run(self, row, times):
        parameters, amounts = self.starts[row]
        self.model.reset()
        self.model.setGlobalParameterValues(self.indices, parameters)
        self.model.setFloatingSpeciesAmounts(self.species, amounts)
        return self.runner.simulate(times=times)

    def finishes(self, row):
        """Whether a set's solution exists up to the last time."""
        self.scale(np.ones(len(self.case.signals)))
        self.set_tolerance(1e-8, 1e-10)
        try:
            return np.isfinite(self.run(row, self.case.times)).all()
        except self.failure:
            return False

    def tight(self, times):
        self.scale(np.ones(len(self.case.signals)))
        self.set_tolerance(1e-8, 1e-16)
        self.scale(typical(np.abs(run_all(self, times)).max(axis=1)))
        self.set_tolerance(1e-12, 1e-16)
        return run_all(self, times)


class Myokit:
    """Myokit has one absolute tolerance, so the states are divided by their sizes."""

    def __init__(self, case):
        import myokit.formats
        import myokit.lib.guess

        self.case, self.failure = case, myokit.SimulationError
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about metadata and units
            self.model = myokit.formats.importer("cellml").model(str(case.model.path))
        # As a protocol, the stimulus has the integrator stop at its edges.
        is_cell = case.name in published.CELLS
        self.protocol = myokit.lib.guess.remove_embedded_protocol(self.model) if is_cell else None
        assert self.protocol or not is_cell
        self.starts = []
        for row in range(case.peer_sets):
            values = {name: float(column[row]) for name, column in case.sets.items()}
            for name, value in values.items():
                self.model.get(name).set_rhs(value)
            states = [self.model.get(name).initial_value(as_float=True) for name in case.signals]
            self.starts.append((values, np.array(states)))

    def scale(self, sizes):
        import myokit

        model, self.sizes, self.logged = self.model.clone(), sizes, []
        rates = {}
        for name, size in zip(self.case.signals, sizes, strict=True):
            state = model.get(name)
            scaled = state.parent().add_variable_allow_renaming(f"{state.name()}_scaled")
            scaled.promote(0)
            scaled.set_rhs(myokit.Divide(state.rhs(), myokit.Number(size)))
            rates[state.lhs()] = myokit.Multiply(scaled.lhs(), myokit.Number(size))
            self.logged.append(scaled.qname())
        for variable in model.variables(deep=True):
            variable.set_rhs(variable.rhs().clone(subst=rates))
        for name, scaled, size in zip(self.case.signals, self.logged, sizes, strict=True):
            model.get(name).demote()
            model.get(name).set_rhs(f"{scaled} * {float(size)!r}")
        self.simulation = myokit.Simulation(model, self.protocol)

    def set_tolerance(self, relative, absolute):
        self.simulation.set_tolerance(absolute, relative)

    def run(self, row, times):
        values, states = self.starts[row]
        self.simulation.set_time(0)
        self.simulation.set_state(states / self.sizes)
        for name, value in values.items():
            self.simulation.set_constant(name, value)
        # Myokit leaves out a sample at the very end.
        with warnings.catch_warnings(action="ignore"):  # about tiny steps at a switch
            log = self.simulation.run(times[-1] * (1 + 1e-9), log=self.logged, log_times=times)
        return np.column_stack([log[name] for name in self.logged]) * self.sizes

    def tight(self, times):
        peaks = published.cellml_reference(self.case.name)[self.case.signals].abs().max()
        self.scale(typical([peaks]))
        self.set_tolerance(1e-12, 1e-13)
        return run_all(self, times)


def run_all(peer, times):
    """Every set of the peer's share, as (sets, times, states)."""
    return np.array([np.array(peer.run(row, times)) for row in range(peer.case.peer_sets)])


def tune(peer, reference, accuracy):
    """Give the peer the loosest tolerances that meet the accuracy, and return them.

    Each ratio of absolute to relative tolerance has its loosest pair, and the quickest of those
    is taken. The choice is kept in a temporary folder.
    """
    peer.scale(typical(reference.peaks))
    file = peer.case.cache_file(f"tolerance-{accuracy:g}.json")
    if not file.exists():
        found = (_loosest(peer, share, reference, accuracy) for share in ABSOLUTE_SHARES)
        passing = [timed for timed in found if timed]
        assert passing, f"the peer does not reach {accuracy:g} on {peer.case.name}"
        file.write_text(json.dumps(min(passing)[1]))
    tolerances = json.loads(file.read_text())
    peer.set_tolerance(*tolerances)
    return tolerances


def _loosest(peer, share, reference, accuracy):
    """The seconds and the tolerances of the first pair that passes, or None.

    The steps are a quarter of a decade, or a whole one while the error is 100 times too large.
    """
    power = LOOSEST
    while power >= TIGHTEST:
        tolerances = 10.0**power, share * 10.0**power
        peer.set_tolerance(*tolerances)
        start = time.process_time()
        error = _first_excess(peer, reference, accuracy)
        if error is None:
            return time.process_time() - start, tolerances
        power -= 0.25 if error < 100 * accuracy else 1
    return None


def _first_excess(peer, reference, accuracy):
    """The error of the first set that misses the accuracy, or None."""
    for row, (values, peaks) in enumerate(zip(*reference, strict=True)):
        try:
            error = np.max(np.abs(peer.run(row, peer.case.times) - values) / peaks)
        except peer.failure:
            return np.inf
        if not error <= accuracy:
            return error
    return None
