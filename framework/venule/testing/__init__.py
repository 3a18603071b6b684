"""Check that a model, surrogate, optimizer or estimator keeps its contract.

In a test, ``venule.testing.assert_conforms(venule.model("my-model"))`` does what
``venule check my-model`` does.
"""

from venule.testing.checks import Verdict
from venule.testing.running import assert_conforms, run_checks

__all__ = ["Verdict", "assert_conforms", "run_checks"]
