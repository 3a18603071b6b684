"""Test functions for optimizers."""
