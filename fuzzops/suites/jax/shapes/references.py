"""References for functions that move elements, where NumPy's own will not do as it is."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, DType, is_inexact
from fuzzops.reference.masks import masked


def of_kind(values: Any, dtype: DType | None) -> Array:
    """Cast to `dtype`, but keep floats in double precision so that they are not rounded."""
    if dtype is None:
        return np.asarray(values)
    wide = np.result_type(dtype, FLOAT64) if is_inexact(dtype) else dtype
    return np.asarray(values).astype(wide)


def joining(join: Callable[..., Any]) -> Callable[..., Array]:
    def reference(arrays: Any, dtype: DType | None = None, **options: Any) -> Array:
        joined: Array = join([of_kind(each, dtype) for each in arrays], **options)
        return joined

    return reference


def splitting(split: Callable[..., Any]) -> Callable[..., Any]:
    def reference(x: Array, cuts: Any, axis: int = 0) -> Any:
        if isinstance(cuts, list):
            places = [slice(cut).indices(x.shape[axis])[1] for cut in cuts]
            if any(first > second for first, second in pairwise(places)):
                raise ValueError("the pieces overlap")
        return split(x, cuts, axis)

    return reference


def lax_reshape(x: Array, shape: Sequence[int], dimensions: Sequence[int] | None = None) -> Array:
    if min(shape, default=0) < 0:
        raise ValueError("a size is negative")
    return (x if dimensions is None else x.transpose(dimensions)).reshape(shape)


def broadcast_in_dim(x: Array, shape: Sequence[int], dimensions: Sequence[int]) -> Array:
    padded = x.reshape(x.shape + (1,) * (len(shape) - x.ndim))
    return np.broadcast_to(np.moveaxis(padded, range(x.ndim), dimensions), shape)


def repeat(
    x: Array, repeats: Any, axis: int | None = None, total_repeat_length: int | None = None
) -> Array:
    """Compute repeat. `total_repeat_length` truncates the result, or pads it with x's last item."""
    if total_repeat_length is None:
        if isinstance(repeats, np.ndarray):
            raise ValueError("traced counts need a stated length")
        return np.repeat(x, repeats, axis)
    length = x.size if axis is None else x.shape[axis]
    sources = np.repeat(np.arange(length), np.asarray(repeats).astype(np.intp))
    filled = np.append(sources, np.full(total_repeat_length, length - 1))
    return np.take(x, filled[:total_repeat_length], axis)


def _index(places: Any) -> Any:
    if isinstance(places, tuple):
        return slice(*places)
    return places.astype(np.intp) if isinstance(places, np.ndarray) else places


def insert(x: Array, places: Any, values: Array, axis: int | None = None) -> Array:
    length = x.size if axis is None else x.shape[axis]
    index = _index(places)
    if not isinstance(index, slice):
        index = np.clip(index, -length, length)
    return np.insert(x, index, values, axis)


def delete(
    x: Array, places: Any, axis: int | None = None, assume_unique_indices: bool = False
) -> Array:
    rest = np.delete(x, _index(places), axis)
    if not isinstance(places, np.ndarray):
        return rest
    if not assume_unique_indices:
        raise ValueError("traced indices must be promised to differ")
    due = np.delete(x, np.arange(places.size), axis)
    return rest if rest.shape == due.shape else masked(due, True)


def unpackbits(x: Array, axis: int | None = None, **options: Any) -> Array:
    bits = np.unpackbits(x, axis, **options)
    # NumPy leaves the padding of an empty array uninitialised.
    return bits if x.size else np.zeros_like(bits)
