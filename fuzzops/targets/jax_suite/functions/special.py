"""jax.scipy.special."""

import mpmath as mp

from fuzzops.targets.jax_suite.function import family

special = family("jax.scipy.special", elementwise=True)

FUNCTIONS = [
    *special("erfcx", mpmath=lambda x: mp.exp(x * x) * mp.erfc(x)),
    *special("digamma", mpmath=mp.digamma),
]
