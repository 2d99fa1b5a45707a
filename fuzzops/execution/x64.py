"""Keeps apart what JAX traces with 64 bits and without.

JAX converts a NumPy constant once, and reuses the result for as long as any trace holds it. Under
the other setting it has the wrong dtype, and a sound function raises.
"""

import jax

_was_wide = False


def switch_to(wide: bool) -> None:
    """Call it before tracing, with the setting for 64 bits that will be in force."""
    global _was_wide
    if wide != _was_wide:
        jax.clear_caches()
    _was_wide = wide
