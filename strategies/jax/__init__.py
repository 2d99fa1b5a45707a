"""Calls of JAX's own functions, one file per family."""
