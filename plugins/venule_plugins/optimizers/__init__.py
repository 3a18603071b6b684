"""Optimizers, one to a file."""
