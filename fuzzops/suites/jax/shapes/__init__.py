"""Functions that move, join or pad data."""
