"""Benchmarks of fuzzops. Not part of the installed package."""
