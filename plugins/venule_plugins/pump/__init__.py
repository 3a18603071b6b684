"""The pump-speed study's own parts: its simulated cohort, and the loop that a predictor closes."""
