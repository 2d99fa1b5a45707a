"""Every declared function of JAX, gathered from the `functions*.py` of each family."""

from fuzzops.suites.jax.families import modules_named
from fuzzops.suites.jax.function import Function

FUNCTIONS: list[Function] = [
    function for module in modules_named("functions") for function in module.FUNCTIONS
]
