"""jax.nn: activations, softmaxes and attention."""
