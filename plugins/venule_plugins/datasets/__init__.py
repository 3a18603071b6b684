"""Built-in datasets: readers of particular files, and simulated cohorts."""
