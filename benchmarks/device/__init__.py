"""A trial of one device. `python -m benchmarks.device` runs it."""
