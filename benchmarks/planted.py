"""Kernels for benchmarks/campaign.py: correct ones, wrong ones, and ones that end their process.

Each fatal kernel writes a line to deaths.log first, which the campaign holds the report against.
"""

import ctypes
import os
import signal

import jax
import jax.numpy as jnp
import numpy as np

import fuzzops


def _fatal(name, action, when):
    """Negation, which takes the action at run time on the values that `when` picks."""

    def call(values):
        values = np.asarray(values)
        if when(values):
            with open("deaths.log", "a") as log:
                log.write(f"{name}\n")
            action()
        return -values

    def negate(x):
        return jax.pure_callback(call, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    return fuzzops.Kernel(negate, np.negative, "n", dtypes=["float32"], name=name)


def _softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


_MODEST = fuzzops.Domain(-50, 50)

segfault = _fatal("segfault", lambda: ctypes.string_at(0), lambda x: x.size > 64)
abort = _fatal("abort", os.abort, lambda x: (x == 0).any())
kill = _fatal("kill", lambda: os.kill(os.getpid(), signal.SIGKILL), lambda x: x.size > 256)
hang = _fatal("hang", lambda: ctypes.PyDLL(None).sleep(10**6), lambda x: x.size > 16)
always = _fatal("always", lambda: os._exit(9), lambda x: True)

short_sum = fuzzops.Kernel(lambda x: jnp.sum(x[:16]), np.sum, "n -> ()", name="short_sum")
biased = fuzzops.Kernel(lambda x: jnp.tanh(x) * 1.1, np.tanh, "n", name="biased")

softmax = fuzzops.Kernel(jax.nn.softmax, _softmax, "m n -> m n", domain=_MODEST)
matmul = fuzzops.Kernel(jnp.matmul, np.matmul, "m k, k n -> m n", domain=_MODEST)
