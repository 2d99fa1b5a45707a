"""Gathers, scatters and slices."""
