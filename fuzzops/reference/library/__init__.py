"""References of JAX's own functions, where NumPy or SciPy has no twin that means the same."""
