"""The solvers and matrix functions of jax.scipy.linalg. Each ignores SciPy's hints."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from fuzzops.core.dtypes import Array
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.linalg import references_solves as solves
from fuzzops.suites.jax.linalg.references_matrices import (
    STEEP,
    adjoint,
    conditioned_beyond,
    finite_only,
    floating,
    from_lower,
    invertible_only,
    mask_matrices,
    replaced,
    singular_values,
)

_ROUNDINGS = 64  # by which an eigenvalue or a singular value may be off

MATRIX_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "exp": solves.exponential,
    "cos": lambda a: (solves.exponential(1j * a) + solves.exponential(-1j * a)) / 2,
    "square": lambda a: a @ a,
}


def assumed(a: Array, assume_a: str, lower: bool) -> Array:
    """Return the matrix that `solve` is documented to read."""
    if assume_a == "gen":
        return a
    if assume_a == "sym":
        return np.where(np.tri(a.shape[-1], dtype=bool) == lower, a, a.mT)
    return from_lower(floating(a if lower else adjoint(a)))


def solve(
    a: Array, b: Array, lower: bool = False, assume_a: str = "gen", *, limits: Any, **_: Any
) -> Array:
    a = floating(assumed(a, assume_a, lower))
    if assume_a == "pos":
        indefinite = np.asarray((np.linalg.eigvalsh(finite_only(a)[0]) <= 0).any(-1))
        a = np.where(indefinite[..., None, None], np.nan, a)
    return solves.solve(a, b, limits=limits)


def lu_solve(
    lu_and_piv: tuple[Array, Array], b: Array, trans: int = 0, *, limits: Any, **_: Any
) -> Array:
    packed, pivots = lu_and_piv[0], np.rint(lu_and_piv[1]).astype(int)
    side = packed.shape[-1]
    if pivots.shape != packed.shape[:-1] or ((pivots < np.arange(side)) | (pivots >= side)).any():
        raise ValueError("these are no pivots of the factors")
    if b.ndim == 1:
        return lu_solve(lu_and_piv, b[:, None], trans, limits=limits)[..., 0]
    rough = solves.solve((np.tril(packed, -1) + np.eye(side)) @ np.triu(packed), b, limits=limits)
    if not rough.size:
        return rough
    # The product of the factors shows where there is a solution, but its rounding costs digits.
    each = np.vectorize(
        lambda *given: scipy.linalg.lu_solve(given[:2], given[2], trans, check_finite=False),
        signature="(n,n),(n),(n,k)->(n,k)",
    )
    return masked(each(floating(packed), pivots, floating(b)), np.ma.getmaskarray(rough))


def _nearly_defective(a: Array) -> Array:
    return conditioned_beyond(np.linalg.eig(a).eigenvectors, STEEP)


def solve_sylvester(
    a: Array, b: Array, c: Array, method: str = "schur", tol: float = 1e-8, *, limits: Any
) -> Array:
    """Solve A X + X B = C as one linear system in all the elements of X."""
    (a, b, c), (rows, columns) = map(floating, (a, b, c)), c.shape[-2:]
    system = np.kron(a, np.eye(columns)) + np.kron(np.eye(rows), b.mT)
    noise = (
        _ROUNDINGS * float(limits.eps) * (singular_values(a)[..., 0] + singular_values(b)[..., 0])
    )
    sums = np.linalg.eigvals(a)[..., None] + np.linalg.eigvals(b)[..., None, :]
    least = np.abs(sums).min((-2, -1))
    spoilt = (singular_values(system)[..., -1] <= noise) | (np.abs(least - tol) <= STEEP * noise)
    if method == "eigen":
        spoilt = spoilt | _nearly_defective(a) | _nearly_defective(b)
    x = np.linalg.solve(replaced(system, np.asarray(spoilt)), c.reshape(*c.shape[:-2], -1, 1))
    x = x.reshape(*x.shape[:-2], rows, columns)
    return mask_matrices(np.where((least < tol)[..., None, None], np.nan, x), spoilt, 2)


def expm_frechet(
    a: Array, e: Array, compute_expm: bool = True, method: Any = None, *, limits: Any
) -> list[Array]:
    """Read the derivative from a corner of the exponential of [[A, E], [0, A]]."""
    side, size = a.shape[-1], np.abs(e).max((-2, -1), keepdims=True)
    size = np.where(size > 0, size, 1.0)
    top = solves.exponential(np.block([[a, e / size], [np.zeros_like(a), a]]))[..., :side, :]
    value = solves.expm(a, limits=limits)
    slope = masked(top[..., side:] * size, np.ma.getmaskarray(value))
    return [value, slope] if compute_expm else [slope]


def sqrtm(a: Array, blocksize: int = 1, *, limits: Any) -> list[Array]:
    """Return the principal root and its square, which is judged on the branch cut too."""
    a, spoilt = invertible_only(a + 0j, limits)
    w, vectors = np.linalg.eig(a)
    largest = singular_values(a)[0]
    noise = _ROUNDINGS * float(limits.eps) * largest / singular_values(vectors)[-1].clip(limits.eps)
    on_cut = (w.real < 0) & (np.abs(w.imag) <= noise)
    root = scipy.linalg.sqrtm(a)
    # Close eigenvalues may fall on both sides of the cut, and then the root is huge.
    straddling = (np.abs(w[on_cut, None] - w[on_cut]) <= largest / STEEP).sum() > on_cut.sum()
    swamped = straddling or not np.abs(root).max() ** 2 <= STEEP * largest
    return [masked(root, spoilt | on_cut.any()), masked(a, spoilt | swamped)]


def funm(a: Array, name: str, disp: bool = True, *, limits: Any) -> Array:
    result = MATRIX_FUNCTIONS[name](a + 0j)
    in_range = np.abs(result).max() < float(limits.max) * float(limits.eps)
    return masked(result, _nearly_defective(a) | ~in_range)
