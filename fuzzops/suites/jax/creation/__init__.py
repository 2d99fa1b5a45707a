"""Functions that create arrays and ranges."""
