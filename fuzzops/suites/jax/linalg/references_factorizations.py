"""What the factors of a matrix must multiply to, and where they have no derivative.

Each reference matches an adapter in functions_factorizations.py.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.linalg

from fuzzops.core.dtypes import Array
from fuzzops.suites.jax.linalg.references_matrices import (
    STEEP,
    adjoint,
    conditioned_beyond,
    crowded,
    finite_only,
    floating,
    from_lower,
    hermitian_part,
    identity_like,
    mask_matrices,
    replaced,
    singular_values,
    with_zero,
)


def unless(spoilt: Array, results: Iterable[Array]) -> list[Array]:
    return [mask_matrices(each, spoilt, each.ndim - spoilt.ndim) for each in results]


def _hermitian(a: Array, UPLO: str | None = None, symmetrize_input: bool = True) -> Array:
    if a.shape[-2] != a.shape[-1]:
        raise ValueError("the matrix is not square")
    if symmetrize_input:
        return hermitian_part(a)
    return from_lower(floating(adjoint(a) if UPLO == "U" else a))


def cholesky(a: Array, upper: bool = False, symmetrize_input: bool = True, *, limits: Any) -> Array:
    a, spoilt = finite_only(_hermitian(a, "L", symmetrize_input))
    w = np.linalg.eigvalsh(a)
    spoilt = spoilt | (w <= 64 * float(limits.eps) * w[..., -1:]).any(-1)
    return mask_matrices(np.linalg.cholesky(replaced(a, spoilt), upper=upper), spoilt, 2)


def eigh(a: Array, **options: Any) -> list[Array]:
    a, spoilt = finite_only(_hermitian(a, **options))
    return unless(spoilt, [np.linalg.eigvalsh(a), a, identity_like(a, a.shape[-1])])


def eigvalsh(a: Array, **options: Any) -> Array:
    return eigh(a, **options)[0]


def eigh_degenerates(a: Array, limit: float = STEEP, **options: Any) -> bool:
    return crowded(np.ma.getdata(eigvalsh(a, **options)), limit)


def svdvals(a: Array, hermitian: bool = False) -> Array:
    a, spoilt = finite_only(hermitian_part(a, hermitian))
    return mask_matrices(np.linalg.svdvals(a), spoilt, 1)


def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> list[Array]:
    a, spoilt = finite_only(hermitian_part(a, hermitian))
    sides = a.shape[-2:] if full_matrices else [min(a.shape[-2:])] * 2
    products = [a, *(identity_like(a, side) for side in sides)] if compute_uv else []
    return unless(spoilt, [np.linalg.svdvals(a), *products])


def svd_degenerates(a: Array, compute_uv: bool = True, hermitian: bool = False, **_: Any) -> bool:
    s = singular_values(hermitian_part(a, hermitian))
    return crowded(with_zero(s), STEEP if compute_uv else 1000)


def qr(a: Array, mode: str = "reduced") -> list[Array]:
    a, spoilt = finite_only(a)
    inner = a.shape[-2] if mode == "complete" else min(a.shape[-2:])
    below = np.zeros((*a.shape[:-2], inner, a.shape[-1]), a.dtype)
    products = [adjoint(a) @ a] if mode == "r" else [a, identity_like(a, inner)]
    return unless(spoilt, [*products, below])


def qr_degenerates(a: Array, mode: str = "reduced") -> bool:
    a, (rows, columns) = finite_only(a)[0], a.shape[-2:]
    if mode == "complete" and rows > columns:
        # The columns that complete Q jump where a reflection has nothing to do.
        q = np.linalg.qr(a).Q[..., :columns, :]
        if (singular_values(q - np.eye(columns)) < 1 / STEEP).any():
            return True
    return _leading_columns_fade(a)


def _leading_columns_fade(a: Array) -> bool:
    least = singular_values(a[..., : min(a.shape[-2:])])[..., -1:]
    return bool((least <= singular_values(a)[..., :1] / STEEP).any())


def lu(a: Array, permute_l: bool = False) -> list[Array]:
    a, spoilt = finite_only(a)
    *batch, rows, columns = a.shape
    inner = min(rows, columns)
    results = [a, np.zeros((*batch, inner, columns), a.dtype)]
    if not permute_l:
        above = np.broadcast_to(np.eye(rows, inner, dtype=a.dtype), (*batch, rows, inner))
        results += [above, identity_like(a.real, rows)]
    return unless(spoilt, results)


def lu_degenerates(a: Array, permute_l: bool = False) -> bool:
    return bool(a.size) and _leading_columns_fade(scipy.linalg.lu(finite_only(a)[0])[2])


def eigvals(a: Array) -> Array:
    a, spoilt = finite_only(a)
    w = np.linalg.eigvals(a)
    keys = (np.sort(w.real) + 1j * np.sort(w.imag), np.sort(np.abs(w)))
    return mask_matrices(np.concatenate(keys, -1), spoilt, 1)


def eigvals_degenerates(a: Array) -> bool:
    w, vectors = np.linalg.eig(finite_only(a)[0])
    near = singular_values(a)[..., :1] / 1000
    others = ~np.eye(w.shape[-1], dtype=bool)
    close = (np.abs(w[..., None] - w[..., None, :]) <= 10 * near[..., None]) & others
    # Ties between a real matrix's conjugate eigenvalues survive any perturbation.
    gaps = np.diff(np.sort([w.real, w.imag, np.abs(w)]))
    swapping = (gaps <= near) & ((gaps > 0) | np.iscomplexobj(a))
    kinked = (np.abs(w) <= near).any() or swapping.any() or close.any()
    return bool(kinked or conditioned_beyond(vectors, STEEP).any())


def _badly_balanced(a: Array) -> Array:
    badly = np.zeros(a.shape[:-2], bool)
    for index in np.ndindex(badly.shape) if a.size else ():
        _, (scales, _) = scipy.linalg.matrix_balance(a[index], separate=True)
        badly[index] = scales.max() > 4 * scales.min()
    return badly


def eig(a: Array) -> list[Array]:
    finite, spoilt = finite_only(a)
    rows = np.abs(finite).sum(-1, keepdims=True) + np.zeros(a.shape, complex)
    residuals = mask_matrices(rows, spoilt | _badly_balanced(finite), 2)
    return [eigvals(a), residuals, mask_matrices(np.ones(a.shape[:-1]), spoilt, 1)]
