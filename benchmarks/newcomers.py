"""First tries: JAX's own functions against NumPy and SciPy, with default settings."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

import fuzzops


def _gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def _last_axis(function):
    return partial(function, axis=-1)


FIRST_TRIES = {
    "softmax": (jax.nn.softmax, _last_axis(special.softmax), "... n -> ... n"),
    "gelu": (jax.nn.gelu, _gelu, "... -> ..."),
    "matmul": (jnp.matmul, np.matmul, "m k, k n -> m n"),
    "cumsum": (jnp.cumsum, np.cumsum, "n -> n"),
    "var": (jnp.var, np.var, "m n -> ()"),
    "log_softmax": (jax.nn.log_softmax, _last_axis(special.log_softmax), "m n"),
    "logsumexp": (_last_axis(jax.nn.logsumexp), _last_axis(special.logsumexp), "m n"),
    "sigmoid": (jax.nn.sigmoid, special.expit, "n"),
    "silu": (jax.nn.silu, lambda x: x * special.expit(x), "n"),
    "softplus": (jax.nn.softplus, lambda x: np.logaddexp(x, 0), "n"),
    "tanh": (jnp.tanh, np.tanh, "n"),
    "relu": (jax.nn.relu, lambda x: np.maximum(x, 0), "n"),
    "maximum": (jnp.maximum, np.maximum, "m n, #m n"),
    "max": (_last_axis(jnp.max), _last_axis(np.max), "m n"),
    "sort": (jnp.sort, np.sort, "m n"),
    "median": (jnp.median, np.median, "n"),
    "mean": (jnp.mean, np.mean, "m n"),
    "norm": (jnp.linalg.norm, np.linalg.norm, "n"),
}


def first_try(name: str, dtype: str, error: float = 0) -> fuzzops.Kernel:
    """With `error`, every output is too large by that share."""
    function, reference, shapes = FIRST_TRIES[name]

    def scaled(*arrays):
        result = function(*arrays)
        return (result.astype(jnp.float32) * (1 + error)).astype(result.dtype)

    return fuzzops.Kernel(scaled if error else function, reference, shapes, dtypes=dtype, name=name)
