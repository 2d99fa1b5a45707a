"""Facts about each matrix of a stack, from which references make their masks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.reference.masks import masked

# Beyond this ratio of a matrix to a gap in its spectrum, rounding swamps a derivative.
STEEP = 30
_HINTS = ("overwrite_a", "check_finite", "lapack_driver")


def floating(a: Any) -> Array:
    array = np.asarray(a)
    return array if array.dtype.kind in "fc" else array.astype(FLOAT64)


def adjoint(a: Array) -> Array:
    return a.mT.conj()


def identity_like(a: Array, side: int) -> Array:
    return np.broadcast_to(np.eye(side, dtype=a.dtype), (*a.shape[:-2], side, side))


def replaced(a: Array, unwanted: Array) -> Array:
    """Replace the `unwanted` matrices with identities, so that LAPACK neither raises nor hangs."""
    if not unwanted.any():
        return a
    return np.where(unwanted[..., None, None], np.eye(*a.shape[-2:], dtype=a.dtype), a)


def finite_only(a: Any) -> tuple[Array, Array]:
    """Return the stack with identities for its non-finite matrices, and a mask of those."""
    a = floating(a)
    spoilt = np.asarray(~np.isfinite(a).all((-2, -1)))
    return replaced(a, spoilt), spoilt


def hermitian_part(a: Any, wanted: bool = True) -> Array:
    a = floating(a)
    return np.asarray((a + adjoint(a)) / 2 if wanted else a)


def from_lower(a: Array) -> Array:
    below = np.tril(a, -1)
    return np.where(np.eye(a.shape[-1], dtype=bool), a.real, below + adjoint(below))


def singular_values(a: Any) -> Array:
    return np.linalg.svdvals(finite_only(a)[0])


def conditioned_beyond(a: Any, limit: float) -> Array:
    s = singular_values(a)
    return np.asarray(s.min(-1, initial=np.inf) <= s.max(-1, initial=0) / limit)


def invertible_only(a: Any, limits: Any) -> tuple[Array, Array]:
    """Like `finite_only`, but also replace the matrices that rounding might make singular."""
    a, spoilt = finite_only(a)
    spoilt = spoilt | conditioned_beyond(a, 1 / (64 * float(limits.eps)))
    return replaced(a, spoilt), spoilt


def mask_matrices(values: Any, spoilt: Array, axes: int) -> Array:
    """Mask the results of the `spoilt` matrices. `axes` is the rank of one matrix's result."""
    return masked(values, np.expand_dims(spoilt, tuple(range(-axes, 0))))


def crowded(values: Array, limit: float = STEEP, gaps: slice = slice(None)) -> bool:
    """Whether any neighbours among sorted values are close, relative to the largest value."""
    scale = np.abs(values).max(-1, keepdims=True, initial=0)
    return bool((np.abs(np.diff(values))[..., gaps] <= scale / limit).any())


def with_zero(values: Array) -> Array:
    """Append a 0 to the singular values, since the smallest has a kink there."""
    return np.concatenate([values, np.zeros((*values.shape[:-1], 1))], -1)


def without_hints(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a reference so that it ignores the options that only tune SciPy's way to a result."""
    return lambda *args, **options: reference(
        *args, **{name: value for name, value in options.items() if name not in _HINTS}
    )
