"""Faults of the functions of jax.lax that work on bits."""

from fuzzops.case import Call
from fuzzops.dtypes import UINT32, Array
from fuzzops.targets.jax_suite.fault import Fault, Seen, i32, u8, u16


def _batched_bitcast(pieces: Array, saying: str) -> Seen:
    return Seen(
        "jax.lax.bitcast_convert_type",
        "crash",
        Call(pieces, UINT32),
        lambda x, new, dtype: new.itemsize > dtype.itemsize,
        saying=saying,
        during="vmap",
    )


FAULTS = [
    Fault(
        "XLA folds clz of a negative constant as if it had 64 bits, and counts fewer than none",
        Seen(
            "jax.lax.clz", "jit", Call(i32(-1)), lambda x: (x < 0) & (x.itemsize < 8), jax="<0.12.1"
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
