"""What the factors of jax.scipy.linalg must multiply to, and where they have no derivative.

Each reference matches an adapter in functions_scipy_factorizations.py, and ignores SciPy's hints.
"""

from typing import Any

import numpy as np
import scipy.linalg

from fuzzops.core.dtypes import FLOAT64, Array, finfo
from fuzzops.suites.jax.linalg import references_factorizations as shared
from fuzzops.suites.jax.linalg.references_factorizations import unless
from fuzzops.suites.jax.linalg.references_matrices import (
    STEEP,
    adjoint,
    conditioned_beyond,
    crowded,
    finite_only,
    floating,
    hermitian_part,
    identity_like,
    mask_matrices,
    replaced,
)


def itself(a: Array, **_: Any) -> Array:
    return mask_matrices(*finite_only(a), 2)


def cholesky(a: Array, lower: bool = False, *, limits: Any, **_: Any) -> Array:
    return shared.cholesky(a if lower else adjoint(a), not lower, False, limits=limits)


def cho_factor(a: Array, lower: bool = False, **options: Any) -> tuple[Array, bool]:
    return cholesky(a, lower, **options), lower


def _pencil(a: Array, b: Array, kind: int, limits: Any) -> list[Array]:
    """Return what `pencil_properties` does for a generalized problem, by the square root of b."""
    (a, spoilt), (b, unfit) = (finite_only(hermitian_part(x)) for x in np.broadcast_arrays(a, b))
    unfit = unfit | np.ma.getmaskarray(shared.cholesky(b, limits=limits)).any((-2, -1))
    b = replaced(b, unfit)
    sizes, axes = np.linalg.eigh(b)
    root = (axes * sizes[..., None, :] ** (-0.5 if kind == 1 else 0.5)) @ adjoint(axes)
    norms = b if kind == 3 else np.linalg.inv(b)
    w = np.linalg.eigvalsh(root @ a @ root)
    shift = 2 * np.abs(w).max(-1, initial=0)[..., None, None]
    rebuilt = (a if kind == 2 else norms @ a @ norms) + shift * norms
    return unless(spoilt | unfit, [w, rebuilt, norms])


def eigh(
    a: Array, b: Any = None, eigvals_only: bool = False, type: int = 1, *, limits: Any, **_: Any
) -> list[Array]:
    results = shared.eigh(a) if b is None else _pencil(a, b, type, limits)
    return results[:1] if eigvals_only else results


def eigh_degenerates(a: Array, b: Any = None, eigvals_only: bool = False, **options: Any) -> bool:
    w = np.ma.getdata(eigh(a, b, **options, limits=finfo(FLOAT64))[0])
    return crowded(w, 1000 if eigvals_only else STEEP)


def eigh_tridiagonal(
    d: Array, e: Array, eigvals_only: bool = False, select_range: Any = None, **_: Any
) -> list[Array]:
    t, spoilt = finite_only(np.diag(d) + np.diag(e, 1) + np.diag(e, -1))
    first, last = select_range or (0, d.size - 1)
    if last >= d.size:
        raise ValueError("the range of eigenvalues is past the last")
    w, scale = np.linalg.eigvalsh(t)[first : last + 1], 2 * np.linalg.norm(t, 1)
    vectors = [] if eigvals_only else [np.diag(w) + scale, np.eye(w.size)]
    return unless(spoilt, [w + scale, *vectors])


def qr(a: Array, mode: str = "full", pivoting: bool = False, **_: Any) -> list[Array]:
    finite, spoilt = finite_only(a)
    *results, below = shared.qr(a, "reduced" if mode == "economic" else "complete")
    if mode == "r":
        results = shared.qr(a, "r")[:1]
    longest = np.linalg.norm(finite, axis=-2, keepdims=True).max(-1, keepdims=True, initial=0)
    first = mask_matrices(longest[..., : a.shape[-2], : a.shape[-1]], spoilt, 2)
    return [*results, below, *[first] * pivoting]


def qr_degenerates(a: Array, mode: str = "full", pivoting: bool = False, **_: Any) -> bool:
    a = finite_only(a)[0]
    if pivoting and a.size:
        order = scipy.linalg.qr(a, mode="r", pivoting=True)[1]
        a = np.take_along_axis(a, order[..., None, :], -1)
    return shared.qr_degenerates(a, "reduced" if mode == "economic" else "complete")


def qr_multiply(
    a: Array, c: Array, mode: str = "right", conjugate: bool = False, **_: Any
) -> list[Array]:
    if c.ndim == 1:
        c = c[:, None] if mode == "left" else c[None]
    batch = np.broadcast_shapes(a.shape[:-2], c.shape[:-2])
    a, c = (np.broadcast_to(floating(x), batch + x.shape[-2:]) for x in (a, c))
    a, spoilt = finite_only(a)
    if mode == "right":
        return unless(spoilt, [adjoint(a) @ a, c @ (a.conj() if conjugate else a)])
    if c.shape[-2] != min(a.shape[-2:]):
        raise ValueError("c does not have a row for each column of Q")
    scale = np.abs(a).sum(-2)[..., None] * np.abs(c).sum(-2, keepdims=True)
    return unless(spoilt, [adjoint(a) @ a, adjoint(c) @ c, scale.astype(a.dtype)])


def qr_multiply_degenerates(a: Array, c: Array, pivoting: bool = False, **_: Any) -> bool:
    return qr_degenerates(a, "full", pivoting)


def schur(a: Array, output: str = "real") -> list[Array]:
    a, spoilt = finite_only(a + 0j if output == "complex" else a)
    overlaps = np.zeros((*a.shape[:-2], max(a.shape[-1] - 2, 0)), bool)
    return unless(spoilt, [a, identity_like(a, a.shape[-1]), np.zeros_like(a), overlaps])


def rsf2csf(t: Array, z: Array, **_: Any) -> list[Array]:
    t, z = np.broadcast_arrays(t + 0j, z + 0j)
    below = np.diagonal(t, -1, -2, -1) != 0
    unfit = np.tril(t, -2).any((-2, -1)) | (below[..., 1:] & below[..., :-1]).any(-1)
    results = [z @ t @ adjoint(z), z @ adjoint(z), np.zeros_like(t)]
    return unless(np.asarray(unfit | finite_only(t)[1]), results)


def hessenberg(a: Array, calc_q: bool = False, **_: Any) -> list[Array]:
    a, spoilt = finite_only(a)
    if calc_q:
        return unless(spoilt, [np.zeros_like(a), a, identity_like(a, a.shape[-1])])
    traces = (np.linalg.trace(each) for each in (a, a @ a, adjoint(a) @ a))
    return unless(spoilt, [np.zeros_like(a), *traces])


def polar(a: Array, side: str = "right", **_: Any) -> list[Array]:
    a, spoilt = finite_only(a)
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    axes = u if side == "left" else adjoint(vh)
    stretch = (axes * s[..., None, :]) @ adjoint(axes)
    return unless(spoilt, [a, stretch, identity_like(a, s.shape[-1])])


def polar_degenerates(a: Array, method: str = "qdwh", **_: Any) -> bool:
    return (
        shared.svd_degenerates(a) if method == "svd" else bool(conditioned_beyond(a, STEEP).any())
    )
