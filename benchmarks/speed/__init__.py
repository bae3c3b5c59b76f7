"""Time and memory. `python -m benchmarks.speed` gives the main table."""
