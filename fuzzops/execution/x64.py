"""Keeps apart what JAX traces with 64 bits and without.

JAX converts a NumPy constant once, and reuses the result for as long as any trace holds it. Under
the other setting it has the wrong dtype, and a sound function raises.
"""

import jax

_had_x64 = False


def switch_to(x64: bool) -> None:
    """Clear JAX's caches if the next trace has another setting for 64 bits than the last."""
    global _had_x64
    if x64 != _had_x64:
        jax.clear_caches()
    _had_x64 = x64
