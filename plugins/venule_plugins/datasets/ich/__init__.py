"""Intracerebral haemorrhage: the 2023 modelling contest's workbooks, or a simulated cohort."""

from venule_plugins.datasets.ich.datasets import ich_patients, ich_scans

__all__ = ["ich_patients", "ich_scans"]
