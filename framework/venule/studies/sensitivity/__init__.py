"""Find which parameters matter, and the smallest subset that stands in for them all."""

from venule.studies.sensitivity.options import Reference, SubsetRequest
from venule.studies.sensitivity.result import Sensitivity
from venule.studies.sensitivity.study import sensitivity
from venule.studies.sensitivity.subset_check import SubsetCheck

__all__ = ["Reference", "Sensitivity", "SubsetCheck", "SubsetRequest", "sensitivity"]
