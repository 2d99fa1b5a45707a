"""Helpers for stating where the faults of elementwise functions occur."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT32, DType, finfo, is_inexact, part_dtype


def jnp(names: str, lax: str = "") -> str:
    """Return the space-separated paths of these functions of jax.numpy and of jax.lax."""
    paths = [f"jax.numpy.{name}" for name in names.split()]
    return " ".join([*paths, *(f"jax.lax.{name}" for name in lax.split())])


POWERS = jnp("power pow float_power", lax="pow")
_ROUNDINGS = 8


def _limits(dtype: DType) -> Any:
    return finfo(part_dtype(dtype) if is_inexact(dtype) else FLOAT32)


def top(dtype: DType) -> float:
    return float(_limits(dtype).max)


def tiny(dtype: DType) -> float:
    return float(_limits(dtype).tiny)


def eps(dtype: DType) -> float:
    return float(_limits(dtype).eps)


def rounding(size: Any, dtype: DType) -> Any:
    """Bound the absolute error of a short sum of rounded terms whose magnitudes total `size`.

    That is also the relative error of the sum's exponential.
    """
    return _ROUNDINGS * eps(dtype) * np.abs(size)


def log_size(x: Any) -> Any:
    """Return log |x|, even where |x| overflows."""
    return np.real(np.log(np.asarray(x, complex)))


def leaves_range(logarithm: Any, dtype: DType, margin: float = 1.01) -> Any:
    """Whether a number with this logarithm, or its reciprocal, comes near to being flushed."""
    return np.abs(logarithm) > -np.log(tiny(dtype) * margin)


def negative_zero(x: Any) -> Any:
    return (x == 0) & np.signbit(x)
