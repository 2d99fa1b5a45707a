"""Inverses, solutions, determinants and ranks. `limits` is the `finfo` of the working precision."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array, is_inexact
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.linalg.references_matrices import (
    STEEP,
    adjoint,
    conditioned_beyond,
    finite_only,
    floating,
    hermitian_part,
    invertible_only,
    mask_matrices,
    replaced,
    singular_values,
)

_TAYLOR_TERMS = 22  # 1 / 22! is below the rounding of a long double.

_GROWTH = 256  # The growth to allow an element in Gaussian elimination, per row.


def inv(a: Array, *, limits: Any) -> Array:
    a, spoilt = invertible_only(a, limits)
    return mask_matrices(np.linalg.inv(a), spoilt, 2)


def solve(a: Array, b: Array, *, limits: Any) -> Array:
    if b.ndim == 1:
        return solve(a, b[:, None], limits=limits)[..., 0]
    a, spoilt = invertible_only(a, limits)
    unsolved = spoilt[..., None, None] | ~np.isfinite(b).all(-2, keepdims=True)
    return masked(np.linalg.solve(a, b), unsolved)


def solve_triangular(
    a: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    limits: Any,
) -> Array:
    a = np.tril(a) if lower else np.triu(a)
    if unit_diagonal:
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a)
    forms = {0: a, "N": a, 1: a.mT, "T": a.mT, 2: adjoint(a), "C": adjoint(a)}
    return _substituted(forms[trans], b, lower == (trans in (0, "N")), limits)


def _substituted(a: Array, b: Array, lower: bool, limits: Any) -> Array:
    """Solve a triangular system as an upper one, in which elimination swaps no rows."""
    if not lower:
        return solve(a, b, limits=limits)
    rows = -min(b.ndim, 2)
    return np.flip(solve(np.flip(a, (-2, -1)), np.flip(b, rows), limits=limits), rows)


def cho_solve(c_and_lower: tuple[Array, bool], b: Array, *, limits: Any) -> Array:
    c, lower = c_and_lower
    factor, columns = np.tril(c) if lower else adjoint(np.triu(c)), b[:, None] if b.ndim == 1 else b
    halfway = _substituted(factor, columns, True, limits)
    x = _substituted(adjoint(factor), np.ma.getdata(halfway), False, limits)
    x = masked(x, np.ma.getmask(halfway))
    return x[..., 0] if b.ndim == 1 else x


def tensorinv(a: Array, ind: int = 2, *, limits: Any) -> Array:
    matrix = a.reshape(math.prod(a.shape[:ind]), -1)
    return inv(matrix, limits=limits).reshape(a.shape[ind:] + a.shape[:ind])


def tensorsolve(a: Array, b: Array, axes: tuple[int, ...] = (), *, limits: Any) -> Array:
    a = np.moveaxis(a, axes, range(-len(axes), 0))
    if a.shape[: b.ndim] != b.shape:
        raise ValueError("the leading axes of a are not those of b")
    return solve(a.reshape(b.size, -1), b.ravel(), limits=limits).reshape(a.shape[b.ndim :])


def matrix_power(a: Array, n: int, *, limits: Any) -> Array:
    if a.dtype.kind in "biu" and n >= 0:
        return np.linalg.matrix_power(a, n)
    a, spoilt = invertible_only(a, limits) if n < 0 else finite_only(a)
    # Intermediate powers may overflow although the last does not.
    base = np.abs(np.linalg.inv(a) if n < 0 else a)
    bound = np.linalg.matrix_power(base, abs(n)).max((-2, -1), initial=0)
    return mask_matrices(np.linalg.matrix_power(a, n), spoilt | ~(bound < float(limits.max)), 2)


def multi_dot(arrays: Sequence[Array], *, limits: Any) -> Array:
    """Mask the product if that of some neighbouring factors overflows, as it does in some order."""
    result = np.asarray(np.linalg.multi_dot(arrays))
    if not is_inexact(result.dtype):
        return result
    parts = (arrays[start:stop] for start, stop in combinations(range(len(arrays) + 1), 2))
    products = (reduce(np.dot, each) for each in parts if 1 < len(each) < len(arrays))
    return masked(result, any((np.abs(x) > float(limits.max)).any() for x in products))


def det(a: Array) -> Array:
    a, spoilt = finite_only(a)
    return masked(np.linalg.det(a), spoilt)


def slogdet(a: Array, method: str | None = None, *, limits: Any) -> list[Array]:
    a, spoilt = finite_only(a)
    s, side = singular_values(a), max(a.shape[-1], 1)
    huge = s > float(limits.max) / (_GROWTH * side)
    extreme = huge | (s < float(limits.tiny) * side / float(limits.eps))
    # Every method finds that a column of zeros makes a matrix singular.
    plainly_singular = (a == 0).all(-2).any(-1) & ~huge.any(-1)
    spoilt = spoilt | ((extreme.any(-1) | invertible_only(a, limits)[1]) & ~plainly_singular)
    return [masked(each, spoilt) for each in np.linalg.slogdet(a)]


def _kept(s: Array, cutoff: Array, noise: float) -> tuple[Array, Array]:
    """Mark the singular values above a cutoff, and the matrices for which rounding decides that."""
    return s > cutoff, np.asarray((np.abs(s - cutoff) < noise * s[..., :1]).any(-1))


def _noise(a: Array, limits: Any) -> float:
    """Return the error of a singular value, relative to the largest."""
    return float((4 + max(a.shape[-2:]) / 2) * float(limits.eps))


def matrix_rank(
    a: Array, rtol: Any = None, hermitian: bool = False, tol: Any = None, *, limits: Any
) -> Array:
    a, spoilt = finite_only(hermitian_part(a, hermitian))
    s = singular_values(a)
    share = max(a.shape[-2:]) * float(limits.eps) if rtol is None else rtol
    cutoff = share * s.max(-1) if tol is None else np.broadcast_to(tol, spoilt.shape)
    kept, doubtful = _kept(s, cutoff[..., None], _noise(a, limits))
    return masked(kept.sum(-1), spoilt | doubtful)


def _truncated_inverse(a: Array, share: Any, limits: Any) -> tuple[Array, Array, Array]:
    """Return the pseudo-inverses, the singular values kept, and a mask of unspecified matrices."""
    a, spoilt = finite_only(a)
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    kept, doubtful = _kept(s, np.asarray(share)[..., None] * s[..., :1], _noise(a, limits))
    swamped = (kept & (s < 64 * float(limits.eps) * s[..., :1])).any(-1)
    inverse = adjoint(vh) @ (adjoint(u) / np.where(kept, s, np.inf)[..., None])
    return inverse, s * kept, spoilt | doubtful | swamped


def pinv(
    a: Array, rtol: Any = None, hermitian: bool = False, rcond: Any = None, *, limits: Any
) -> Array:
    default = 10 * max(a.shape[-2:]) * float(limits.eps)
    share = next(each for each in (rtol, rcond, default) if each is not None)
    inverse, _, spoilt = _truncated_inverse(hermitian_part(a, hermitian), share, limits)
    return mask_matrices(inverse, spoilt, 2)


def pinv_degenerates(
    a: Array, rtol: Any = None, hermitian: bool = False, rcond: Any = None
) -> bool:
    """Whether a singular value is near the cutoff, or is kept but small beside the largest.

    pinv jumps where a singular value crosses the cutoff, which by default is next to 0.
    """
    s = singular_values(hermitian_part(a, hermitian))
    share = np.asarray(next(each for each in (rtol, rcond, 0) if each is not None))[..., None]
    cutoff = np.maximum(share, 0) * s[..., :1]
    swamped = (s > cutoff) & (s <= s[..., :1] / STEEP)
    return bool((swamped | (np.abs(s - cutoff) <= cutoff / 4)).any())


def lstsq(a: Array, b: Array, rcond: float | None = None, *, limits: Any) -> list[Array]:
    """Return the solution, |residual|² + |b|², the rank, and the nuclear norm."""
    if a.ndim != 2 or b.ndim > 2:
        raise ValueError("lstsq takes no stack")
    eps = float(limits.eps)
    share = eps * max(a.shape) if rcond is None else eps if rcond < 0 else rcond
    inverse, kept, spoilt = _truncated_inverse(a, share, limits)
    spoilt = spoilt | ~np.isfinite(b).all()
    x = inverse @ b
    squares = (np.abs(b - a @ x) ** 2 + np.abs(b) ** 2).sum(0).reshape(-1)
    noisy = ((kept > 0) & (kept < math.sqrt(eps) * kept[:1])).any()
    results = (x, masked(squares, noisy), np.count_nonzero(kept), singular_values(a).sum())
    return [masked(each, spoilt) for each in results]


def lstsq_degenerates(a: Array, b: Array, rcond: float | None = None) -> bool:
    return pinv_degenerates(a, rcond) or bool(conditioned_beyond(a, 1000))


def cond(x: Array, p: Any = None, *, limits: Any) -> Array:
    a, spoilt = finite_only(x) if p == -2 else invertible_only(x, limits)
    zero = (x == 0).all((-2, -1))
    return masked(np.where(zero, np.inf, np.linalg.cond(a, p)), spoilt & ~zero)


def exponential(a: Array) -> Array:
    """Compute the matrix exponential from its Taylor series, by scaling and squaring.

    SciPy's `expm` is at times off by thousands of ulps.
    """
    norms = np.abs(a).sum(-2, keepdims=True).max(-1, keepdims=True, initial=0)
    squarings = np.maximum(np.frexp(norms)[1], 0)
    small = a.astype(np.result_type(a, np.longdouble)) * np.ldexp(1.0, -squarings)
    result = identity = np.eye(a.shape[-1], dtype=small.dtype)
    for order in range(_TAYLOR_TERMS, 0, -1):
        result = identity + small @ result / order
    with np.errstate(all="ignore"):
        for done in range(squarings.max(initial=0)):
            result = np.where(done < squarings, result @ result, result)
        return result.astype(a.dtype)


def expm(
    a: Array, upper_triangular: bool = False, max_squarings: int = 16, *, limits: Any
) -> Array:
    a, spoilt = finite_only(np.triu(floating(a)) if upper_triangular else a)
    unsquared = 2 ** (2.42 if limits.bits == 64 else 1.97)
    spoilt = spoilt | (np.abs(a).sum(-2).max(-1, initial=0) > unsquared * 2.0**max_squarings)
    result = exponential(replaced(a, spoilt))
    in_range = (np.abs(result) < float(limits.max) * float(limits.eps)).all((-2, -1))
    return mask_matrices(result, spoilt | ~in_range, 2)
