"""A kernel that reads far outside its operand if that is long, and a sound one to run after it."""

import ctypes

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

import fuzzops
from fuzzops.execution.devices import current_platform

LONGEST_SAFE = 16
_FAR = 2**30  # elements


def _negate_from_afar(x_ref, start_ref, out_ref):
    out_ref[...] = -x_ref[pl.ds(start_ref[0], x_ref.shape[0])]


def overrun(x):
    if len(x) <= LONGEST_SAFE:
        return -x
    result = jax.ShapeDtypeStruct(x.shape, x.dtype)
    if current_platform() == "cpu":  # Pallas would clamp the index there.
        return jax.pure_callback(lambda _: ctypes.string_at(0), result, x)
    return pl.pallas_call(_negate_from_afar, result)(x, jnp.full(1, _FAR))


_DECLARED = {"dims": {"n": [8, LONGEST_SAFE, 32, 256]}, "dtypes": ["float32"]}
first = fuzzops.Kernel(overrun, np.negative, "n", name="a: overrun", **_DECLARED)
second = fuzzops.Kernel(jnp.negative, np.negative, "n", name="b: sound", **_DECLARED)
