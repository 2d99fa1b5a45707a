"""Complex arrays as their real and imaginary parts, which is how the checks see them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT8, FLOAT16, Array, finfo, is_complex, is_inexact, part_dtype
from fuzzops.core.trees import Tensor


def owners(tensors: Sequence[Any]) -> list[int]:
    """List, for each part, the position of the tensor that it comes from."""
    return [at for at, x in enumerate(tensors) for _ in range(2 if is_complex(x.dtype) else 1)]


def partners(tensors: Sequence[Any]) -> dict[int, int]:
    """Map the position of each part of a complex tensor to that of its other part."""
    sources = owners(tensors)
    seconds = [at for at in range(1, len(sources)) if sources[at - 1] == sources[at]]
    return {at - 1: at for at in seconds} | {at: at - 1 for at in seconds}


def split(arrays: Iterable[Any]) -> list[Any]:
    """Replace each complex array with its real and imaginary parts. Real arrays are kept."""
    return [part for each in arrays for part in _parts(each)]


def _parts(array: Any) -> tuple[Any, ...]:
    if not is_complex(array.dtype):
        return (array,)
    if isinstance(array, Tensor):
        return (Tensor(array.shape, part_dtype(array.dtype)),) * 2
    if isinstance(array, np.ndarray):
        return np.asanyarray(array.real.copy()), np.asanyarray(array.imag.copy())
    return array.real, array.imag


def complex_of(real: Array, imaginary: Array) -> Array:
    """Build a complex array. `real + 1j * imaginary` would lose signed zeros and infinities."""
    whole = np.empty(real.shape, np.result_type(real.dtype, np.complex64))
    whole.real, whole.imag = real, imaginary
    return whole


def joined(parts: Iterable[Any], like: Sequence[Any], join: Any = complex_of) -> list[Any]:
    rest = iter(parts)
    return [join(next(rest), next(rest)) if is_complex(x.dtype) else next(rest) for x in like]


def names(whole: Sequence[str], tensors: Sequence[Any]) -> list[str]:
    return [
        name + suffix
        for name, each in zip(whole, tensors)
        for suffix in ((".real", ".imag") if is_complex(each.dtype) else ("",))
    ]


def flushed(array: Array) -> Array:
    """Replace with zeros the subnormal numbers that XLA flushes: those that are so in float32."""
    if not is_inexact(array.dtype) or array.dtype in (FLOAT16, *FLOAT8):
        return array
    least = finfo(part_dtype(array.dtype)).tiny
    kept = (
        np.where(np.abs(x) < least, np.copysign(0, x), x).astype(x.dtype) for x in _parts(array)
    )
    return np.asarray(joined(kept, [array])[0])
