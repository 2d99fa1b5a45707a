"""Arrays so large that each pass over one takes noticeable time, and each copy memory."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array

LARGE = 2**20  # elements
_BLOCK = 2**15  # elements, so that a block's temporaries stay in the processor's cache


def are_large(tensors: Iterable[Any]) -> bool:
    return sum(each.size for each in tensors) > LARGE


def thinned(array: Array) -> Array:
    """Return the elements in one row: of a large array, an evenly spread sample."""
    flat = array.reshape(-1)
    return flat if flat.size <= LARGE else flat[:: flat.size // _BLOCK | 1].copy()


def blockwise(function: Callable[..., Array], *arrays: Array) -> Array:
    """Apply an elementwise function to arrays of one shape, without large temporaries."""
    if (size := arrays[0].size) <= LARGE:
        return function(*arrays)
    flat = [each.reshape(-1) for each in arrays]
    result = np.empty(size, function(*(each[:1] for each in flat)).dtype)
    for start in range(0, size, _BLOCK):
        result[start : start + _BLOCK] = function(*(each[start : start + _BLOCK] for each in flat))
    return result.reshape(arrays[0].shape)
