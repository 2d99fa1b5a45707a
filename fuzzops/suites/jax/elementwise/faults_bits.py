"""Faults of the functions of jax.lax that work on bits, and of casts."""

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import INT8, UINT32, Array, DType
from fuzzops.suites.jax.fault import Fault, Seen, f32, i32, u8, u16


def _saturates(x: Array, new: DType) -> Array:
    if x.dtype.kind not in "fc" or new.kind not in "iu":
        return np.zeros((), bool)
    whole, info = np.trunc(x.real), np.iinfo(new)
    return np.asarray(~((whole >= info.min) & (whole < float(info.max + 1))))


def _batched_bitcast(pieces: Array, saying: str) -> Seen:
    return Seen(
        "jax.lax.bitcast_convert_type",
        "crash",
        Call(pieces, UINT32),
        lambda x, new, dtype: new.itemsize > dtype.itemsize,
        saying=saying,
        during="vmap",
    )


def _cast_by_numpy(x: Array, new: DType) -> Array:
    return np.asarray(x.real.astype(new))


FAULTS = [
    Fault(
        "JAX casts a constant with NumPy, which does not saturate as the same cast of an argument "
        "does. Its manual leaves such casts to the implementation",
        Seen(
            "jax.numpy.astype jax.lax.convert_element_type",
            "jit",
            Call(f32(300), INT8),
            lambda x, new: _saturates(x, new) & (x.ndim == 0),
            gives=_cast_by_numpy,
        ),
        Seen(
            "jax.lax.convert_element_type",
            "jit",
            Call(f32([300]), INT8),
            _saturates,
            gives=_cast_by_numpy,
            jax=">0.10.2",
        ),
    ),
    Fault(
        "XLA folds clz of a negative constant as if it had 64 bits, and counts fewer than none",
        Seen(
            "jax.lax.clz",
            "jit",
            Call(i32(-1)),
            lambda x: (x < 0) & (x.itemsize < 8),
            gives=lambda x: 8 * x.itemsize - 64,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA's CPU backend cannot compile a signed mulhi that is fused with a transpose",
        Seen(
            "jax.lax.mulhi",
            "crash",
            Call(i32([1, 2, 3]), i32([1, 2, 3])),
            lambda x, y: x.dtype.kind == "i",
            saying="Unsupported elementwise operation",
            during="vmap",
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "vmap of a bitcast to a wider dtype takes a last batch axis for the pieces of an element",
        _batched_bitcast(u16([1, 2]), "tuple index out of range"),
        _batched_bitcast(u8([[1, 2, 3, 4]] * 2), "Attempting to convert array of shape"),
    ),
]
