"""Convolutions and windowed reductions."""
