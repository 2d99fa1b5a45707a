"""Norms of vectors and matrices. `limits` is the `finfo` of the working precision."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.linalg.references_matrices import (
    finite_only,
    floating,
)

# For each norm of the singular values, the gaps between them at which it has a kink.
_KINKS = {2: slice(1), -2: slice(-2, None), "nuc": slice(-1, None)}


def vector_norm(
    x: Array, axis: Any = None, keepdims: bool = False, ord: float = 2, *, limits: Any
) -> Array:
    sizes, along = np.abs(floating(x)), {"axis": axis, "keepdims": keepdims}
    if np.isinf(ord):
        return np.asarray(sizes.max(**along, initial=0) if ord > 0 else sizes.min(**along))
    if ord == 0:
        return np.asarray((sizes != 0).sum(**along, dtype=sizes.dtype))
    total = np.asarray((sizes**ord).sum(**along))
    least = float(limits.tiny) * (x.size / float(limits.eps) if limits.tiny < 1e-30 else 1)
    beyond = (total > float(limits.max) / 2) & (total < np.inf)
    return masked(total ** (1 / ord), beyond | ((total > 0) & (total < least)))


def _axes(x: Array, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim) if axis is None else np.atleast_1d(axis).tolist())


def norm(
    x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False, *, limits: Any
) -> Array:
    axes = _axes(x, axis)
    if len(axes) != 1 and not (len(axes) == 2 or ord is axis is None):
        raise ValueError("a norm is along one axis or two")
    if ord is None or (ord == "fro" and len(axes) == 2):
        return vector_norm(x, axes, keepdims, limits=limits)
    if len(axes) == 1:
        return vector_norm(x, axes, keepdims, ord, limits=limits)
    a = np.moveaxis(floating(x), axes, (-2, -1))
    a, spoilt = finite_only(a) if ord in _KINKS else (a, np.asarray(False))
    norms = masked(np.linalg.norm(a, ord, (-2, -1)), spoilt)
    return np.expand_dims(norms, axes) if keepdims else norms


def matrix_norm(x: Array, keepdims: bool = False, ord: Any = "fro", *, limits: Any) -> Array:
    return norm(x, ord, (-2, -1), keepdims, limits=limits)
