"""The caches on disk that a cold start relies on: Python's bytecode and numba's machine code."""

import contextlib
import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

FEW_MODULES = 8  # these compile within the noise, and a case's own model is always new

# What the peers import, and what Venule's dependencies put off until first use. Leaving one out
# only costs a repeated run.
OTHERS = (
    *("SALib.analyze.sobol", "SALib.sample.sobol", "cma", "diffrax", "openturns", "pints"),
    *("sklearn.compose", "sklearn.impute", "sklearn.kernel_approximation", "statsmodels.api"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg", "skops.io"),
    *("numba.np.arraymath", "numba.np.linalg", "numba.typed", "scipy.signal"),
)


def keep_bytecode(folder):
    """Have every later process read its bytecode from ``folder``, and fill that.

    pip compiles a package as it installs it, but uv and PYTHONDONTWRITEBYTECODE do not. Every
    import would then take about three times as long, for the peers too.
    """
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
    subprocess.run([sys.executable, "-m", __name__], check=True)


class Cache:
    """A folder for numba's cache, which shows whether a run compiled anything."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._first = None

    def settled(self, run):
        """The result of ``run(**environment)``, which is run again if it had to compile."""
        before, modules = self._files(), _modules_kept()
        result = run(NUMBA_CACHE_DIR=str(self.folder))
        compiled = self._files() != before
        if not compiled and _modules_kept() <= modules + FEW_MODULES:
            return result
        if compiled and not before:
            self._first = result
        return run(NUMBA_CACHE_DIR=str(self.folder))

    def take_first(self):
        """Once, the result of the run that found the folder empty and compiled. Otherwise None."""
        first, self._first = self._first, None
        return first

    def _files(self):
        return {file: file.stat().st_mtime_ns for file in self.folder.rglob("*.nbc")}


def _modules_kept():
    return sum(1 for _ in Path(os.environ["PYTHONPYCACHEPREFIX"]).rglob("*.pyc"))


def _import_everything():
    names = list(OTHERS)
    for package in map(importlib.import_module, ("venule", "venule_plugins")):
        found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        names += [module.name for module in found if not module.name.endswith("__main__")]
    for name in names:
        with contextlib.suppress(ImportError):  # a peer or an extra that is not installed
            importlib.import_module(name)


if __name__ == "__main__":
    _import_everything()
