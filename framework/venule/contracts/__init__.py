"""The four contracts (model, surrogate, optimizer, estimator) and their value types."""
