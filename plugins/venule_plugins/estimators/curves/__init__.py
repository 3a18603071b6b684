"""Estimators of a value from one input, such as time."""
