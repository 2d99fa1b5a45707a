"""jax.scipy.stats: probability distributions, kernel density estimates, and three statistics."""
