"""Estimators that sort rows into groups."""
