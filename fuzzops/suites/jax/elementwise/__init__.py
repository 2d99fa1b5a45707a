"""Elementwise functions of jax.numpy and jax.lax."""
