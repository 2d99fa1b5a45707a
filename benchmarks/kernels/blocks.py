"""Building blocks shared by the kernels."""

from functools import partial

import jax.numpy as jnp
from jax import Array, lax

# Accelerators multiply float32 at lower precision by default.
einsum = partial(jnp.einsum, precision="highest", preferred_element_type=jnp.float32)


def widen(*arrays: Array) -> list[Array]:
    return [x.astype(jnp.float32) for x in arrays]


def pad_to_multiple(x: Array, multiple: int, axis: int = 0, fill: float = 0) -> Array:
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, -x.shape[axis] % multiple)
    return jnp.pad(x, widths, constant_values=fill)


def split_blocks(x: Array, size: int, axis: int = 0, fill: float = 0) -> Array:
    """Cut `axis` into padded blocks of `size`, stacked on a new leading axis for `lax.scan`."""
    axis %= x.ndim
    x = pad_to_multiple(x, size, axis, fill)
    return jnp.moveaxis(x.reshape(*x.shape[:axis], -1, size, *x.shape[axis + 1 :]), axis, 0)


def join_blocks(blocks: Array, length: int, axis: int = 0) -> Array:
    """Undo `split_blocks`, for a non-negative `axis`."""
    x = jnp.moveaxis(blocks, 0, axis)
    x = x.reshape(*x.shape[:axis], -1, *x.shape[axis + 2 :])
    return lax.slice_in_dim(x, 0, length, axis=axis)


def block_positions(length: int, size: int) -> Array:
    """The index of every element of `split_blocks`, running on into the padding."""
    return jnp.arange(length + -length % size, dtype=jnp.int32).reshape(-1, size)


def stored_as(x: Array, dtype: jnp.dtype) -> Array:
    """Round as a store to `dtype` would. XLA may optimise a pair of casts away."""
    info = jnp.finfo(dtype)
    return lax.reduce_precision(x, info.nexp, info.nmant)
