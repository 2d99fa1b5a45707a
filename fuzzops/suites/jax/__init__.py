"""The suite `jax`: JAX's own functions under their public names, one folder for each family."""
