"""Lay out what studies found: a report, a summary, tables, and the experiment that repeats them."""

from venule.report.folder import OutputFolder
from venule.report.from_python import write_report
from venule.report.writer import cautions, write

__all__ = ["OutputFolder", "cautions", "write", "write_report"]
