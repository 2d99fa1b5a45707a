"""Factorizations. Few have unique factors, so adapters return what defines them."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from fuzzops.core.dtypes import COMPLEX, FLOAT32, FLOAT64, INT32
from fuzzops.strategies.calls import DEFAULT, FLAG
from fuzzops.strategies.jax import matrix_values
from fuzzops.strategies.jax.matrices import SCALED_ENTRIES, rectangles, squares
from fuzzops.suites.jax.differences import DEGENERATE, Difference
from fuzzops.suites.jax.function import ALL, family
from fuzzops.suites.jax.linalg import references_factorizations as twin

SYMMETRIZING = Difference(
    "A matrix that should be Hermitian is averaged with its adjoint, and not read from a triangle.",
    "That makes its gradient Hermitian. Without it, `cholesky` always reads the lower triangle.",
)
BALANCING = Difference(
    "The eigenvectors of a badly scaled matrix may leave a large residual.",
    "LAPACK balances the matrix first, and bounds the error for the balanced one, as in NumPy.",
)
LAPACK = (FLOAT32, FLOAT64, *COMPLEX, INT32)


def product(a: Any, b: Any) -> Any:
    return jnp.matmul(a, b, precision="highest")


def gram(columns: Any) -> Any:
    """Return the columns' Gram matrix, with its gradient stopped.

    The derivative would be 0 except for rounding error, which grows as the matrix gets smaller.
    """
    return jax.lax.stop_gradient(product(columns.mT.conj(), columns))


def eigh_properties(a: Any, **options: Any) -> Any:
    w, v = jnp.linalg.eigh(a, **options)
    return w, product(v * w[..., None, :], v.mT.conj()), gram(v)


def svd_properties(a: Any, **options: Any) -> Any:
    if not options.get("compute_uv", True):
        return jnp.linalg.svd(a, **options)
    u, s, vh = jnp.linalg.svd(a, **options)
    count = s.shape[-1]
    return s, product(u[..., :count] * s[..., None, :], vh[..., :count, :]), gram(u), gram(vh.mT)


def qr_properties(a: Any, mode: str = "reduced") -> Any:
    if mode == "r":
        r = jnp.linalg.qr(a, mode="r")
        return product(r.mT.conj(), r), jnp.tril(r, -1)
    q, r = jnp.linalg.qr(a, mode=mode)
    if mode == "raw":
        packed, count = q.mT, r.shape[-1]
        q = jax.lax.linalg.householder_product(packed[..., :count], r)
        r = jnp.triu(packed[..., :count, :])
    return product(q, r), gram(q), jax.lax.stop_gradient(jnp.tril(r, -1))


def lu_properties(a: Any, permute_l: bool = False) -> Any:
    if permute_l:
        permuted, upper = jax.scipy.linalg.lu(a, permute_l=True)
        return product(permuted, upper), jnp.tril(upper, -1)
    p, lower, upper = jax.scipy.linalg.lu(a)
    return product(p, product(lower, upper)), jnp.tril(upper, -1), jnp.triu(lower), gram(p)


def in_order(w: Any) -> Any:
    """Sort the real parts, the imaginary parts and the moduli, each separately.

    No order of complex numbers survives rounding.
    """
    parts = jax.lax.complex(jnp.sort(w.real), jnp.sort(w.imag))
    return jnp.concatenate([parts, jnp.sort(abs(w))], axis=-1)


def eigvals_in_order(a: Any) -> Any:
    return in_order(jnp.linalg.eigvals(a))


def eig_properties(a: Any) -> Any:
    """Return the sorted eigenvalues, the residual A v - v w, and the vectors' squared norms.

    The 1-norms of the rows are added to the residual, to set the scale of its rounding error.
    """
    w, v = jnp.linalg.eig(a)
    residual = product(a, v) - v * w[..., None, :]
    return (
        in_order(w),
        residual + abs(a.astype(v.dtype)).sum(-1, keepdims=True),
        (abs(v) ** 2).sum(-2),
    )


_SHARED = {
    "domain": SCALED_ENTRIES,
    "shaping": matrix_values.mostly_finite,
}
general = family("jax.numpy.linalg", **_SHARED)
hermitian = partial(general, shaping=matrix_values.hermitian, differs=[SYMMETRIZING])
_UNSYMMETRIZED = (DEFAULT, DEFAULT, False)
_eigen = squares(UPLO=(DEFAULT, "L", "U", "U"), symmetrize_input=_UNSYMMETRIZED)

FUNCTIONS = [
    *hermitian(
        "cholesky",
        squares(upper=FLAG, symmetrize_input=_UNSYMMETRIZED),
        LAPACK,
        twin.cholesky,
        shaping=matrix_values.positive_definite,
        limited=True,
    ),
    *hermitian(
        "eigh",
        _eigen,
        LAPACK,
        twin.eigh,
        adapter=eigh_properties,
        differs=[SYMMETRIZING, DEGENERATE.where(twin.eigh_degenerates)],
    ),
    *hermitian("eigvalsh", _eigen, LAPACK, twin.eigvalsh),
    *general(
        "svd",
        rectangles(
            full_matrices=(DEFAULT, False),
            compute_uv=(DEFAULT, DEFAULT, DEFAULT, False),
            hermitian=(DEFAULT, DEFAULT, True),
        ),
        LAPACK,
        twin.svd,
        adapter=svd_properties,
        shaping=matrix_values.often_singular,
        differs=[SYMMETRIZING, DEGENERATE.where(twin.svd_degenerates)],
        share=2,
    ),
    *general(
        "svdvals",
        rectangles(),
        LAPACK,
        twin.svdvals,
    ),
    *general(
        "qr",
        rectangles(mode=(DEFAULT, "complete", "complete", "r", "raw")),
        LAPACK,
        twin.qr,
        adapter=qr_properties,
        differs=[DEGENERATE.where(twin.qr_degenerates)],
    ),
    *general(
        "eigvals",
        squares(),
        LAPACK,
        twin.eigvals,
        adapter=eigvals_in_order,
        differs=[DEGENERATE.where(twin.eigvals_degenerates)],
    ),
    *general(
        "eig", squares(), LAPACK, twin.eig, adapter=eig_properties, nondiff=ALL, differs=[BALANCING]
    ),
    *family("jax.scipy.linalg", **_SHARED)(
        "lu",
        rectangles(permute_l=FLAG),
        LAPACK,
        twin.lu,
        adapter=lu_properties,
        differs=[DEGENERATE.where(twin.lu_degenerates)],
    ),
]
