"""Studies: functions from components to typed results."""
