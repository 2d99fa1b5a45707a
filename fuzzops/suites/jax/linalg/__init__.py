"""Factorizations, solves, determinants and norms."""
