"""The factorizations of jax.scipy.linalg, except `lu`. Adapters return what defines the factors."""

from typing import Any

import jax
import jax.numpy as jnp

from fuzzops.core.dtypes import FLOAT32, FLOAT64
from fuzzops.strategies.calls import DEFAULT, FLAG
from fuzzops.strategies.domain import MODERATE
from fuzzops.strategies.jax import matrix_equations as calls
from fuzzops.strategies.jax import matrix_values
from fuzzops.strategies.jax.matrices import ENTRIES, SCALED_ENTRIES, rectangles, squares
from fuzzops.strategies.jax.matrix_equations import HINTS
from fuzzops.suites.jax.differences import DEGENERATE
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.linalg import references_factorizations as shared
from fuzzops.suites.jax.linalg import references_scipy_factorizations as twin
from fuzzops.suites.jax.linalg.functions_factorizations import LAPACK, SYMMETRIZING, gram, product
from fuzzops.suites.jax.linalg.references_matrices import without_hints


def similar(basis: Any, inner: Any) -> Any:
    return product(product(basis, inner), basis.mT.conj())


def unpivoted(columns: Any, order: Any) -> Any:
    return jnp.take_along_axis(columns, jnp.argsort(order)[..., None, :], -1)


def cho_factor_arrays(a: Any, **options: Any) -> Any:
    factor, lower = jax.scipy.linalg.cho_factor(a, **options)
    return factor, jnp.asarray(lower)


def pencil_properties(a: Any, b: Any = None, **options: Any) -> Any:
    """Return the eigenvalues w, V diag(w + s) Vᴴ and V Vᴴ, which shows how V is normalized.

    With b, the columns of V are not orthogonal, and the shift s keeps their terms from cancelling.
    """
    if options.get("eigvals_only"):
        return jax.scipy.linalg.eigh(a, b, **options)
    w, v = jax.scipy.linalg.eigh(a, b, **options)
    norms = gram(v) if b is None else product(v, v.mT.conj())
    shifted = w if b is None else w + 2 * abs(w).max(-1, keepdims=True, initial=0)
    return w, product(v * shifted[..., None, :], v.mT.conj()), norms


def tridiagonal_properties(d: Any, e: Any, **options: Any) -> Any:
    """Return the eigenvalues, Vᵀ T V and Vᵀ V. The norm of T, added, sets the scale of errors."""
    t = jnp.diag(d) + jnp.diag(e, 1) + jnp.diag(e, -1)
    found, scale = jax.scipy.linalg.eigh_tridiagonal(d, e, **options), 2 * abs(t).sum(0).max()
    if options.get("eigvals_only"):
        return found + scale
    w, v = found
    return w + scale, similar(v.T, t) + scale, gram(v)


def scipy_svd_properties(a: Any, **options: Any) -> Any:
    found = jax.scipy.linalg.svd(a, **options)
    if not options.get("compute_uv", True):
        return found
    (u, s, vh), count = found, min(a.shape[-2:])
    return s, product(u[..., :count] * s[..., None, :], vh[..., :count, :]), gram(u), gram(vh.mT)


def pivoted_qr_properties(a: Any, **options: Any) -> Any:
    """With pivoting, also return |R₀₀|, which must be the norm of the longest column."""
    factors = list(jax.scipy.linalg.qr(a, **options))
    order = factors.pop() if options.get("pivoting") else None
    r = factors.pop()
    shape = [jax.lax.stop_gradient(jnp.tril(r, -1))]
    if order is not None:
        shape.append(abs(r[..., :1, :1]))
        r = unpivoted(r, order)
    if not factors:
        return product(r.mT.conj(), r), *shape
    return product(factors[0], r), gram(factors[0]), *shape


def qr_multiply_properties(a: Any, c: Any, **options: Any) -> Any:
    """Return Rᴴ R, and c Q R. For Q c, return its Gram matrix and the residual Aᴴ Q c - Rᴴ c.

    The sum of the residual's terms is added to it, to set the scale of its rounding error.
    """
    result, r, *order = jax.scipy.linalg.qr_multiply(a, c, **options)
    r = unpivoted(r, order[0]) if order else r
    square = product(r.mT.conj(), r)
    if options.get("conjugate"):
        a, r = a.conj(), r.conj()
    # For a vector c, the results of a whole stack come as one vector.
    if options.get("mode") != "left":
        rows = result.reshape(*r.shape[:-2], 1, r.shape[-2]) if c.ndim == 1 else result
        return square, product(rows, r)
    if c.ndim == 1:
        result, c = result.reshape(*a.shape[:-1], 1), c[:, None]
    residual = product(a.mT.conj(), result) - product(r.mT.conj(), c)
    scale = abs(1.0 * a).sum(-2)[..., None] * abs(1.0 * c).sum(-2, keepdims=True)
    return square, product(result.mT.conj(), result), residual + scale


def lu_factor_product(a: Any, **options: Any) -> Any:
    packed, pivots = jax.scipy.linalg.lu_factor(a, **options)
    rows, inner = a.shape[-2], pivots.shape[-1]
    lower = jnp.tril(packed[..., :inner], -1) + jnp.eye(rows, inner, dtype=packed.dtype)
    order = jax.lax.linalg.lu_pivots_to_permutation(pivots, rows)
    return unpivoted(product(lower, jnp.triu(packed[..., :inner, :])).mT, order).mT


def schur_properties(a: Any, **options: Any) -> Any:
    """Also return what must be 0. A real form may have blocks of side 2, which do not overlap."""
    t, z = jax.scipy.linalg.schur(a, **options)
    below = jnp.diagonal(t, -1, -2, -1) != 0
    stray = jnp.tril(t, -1 if jnp.iscomplexobj(t) else -2)
    return similar(z, t), gram(z), stray, below[..., 1:] & below[..., :-1]


def rsf2csf_properties(t: Any, z: Any, **options: Any) -> Any:
    t, z = jax.scipy.linalg.rsf2csf(t, z, **options)
    return similar(z, t), product(z, z.mT.conj()), jnp.tril(t, -1)


def hessenberg_properties(a: Any, **options: Any) -> Any:
    """Without Q, return what a unitary similarity keeps: the traces of H, H² and Hᴴ H."""
    if options.get("calc_q"):
        h, q = jax.scipy.linalg.hessenberg(a, **options)
        return jnp.tril(h, -2), similar(q, h), gram(q)
    h = jax.scipy.linalg.hessenberg(a, **options)
    terms = (h * jnp.eye(h.shape[-1], dtype=h.dtype), h * h.mT, h * h.conj())
    return jnp.tril(h, -2), *(each.sum((-2, -1)) for each in terms)


def polar_properties(a: Any, **options: Any) -> Any:
    u, p = jax.scipy.linalg.polar(a, **options)
    whole = product(p, u) if options.get("side") == "left" else product(u, p)
    return whole, p, gram(u if u.shape[-2] >= u.shape[-1] else u.mT)


factor = family(
    "jax.scipy.linalg", dtypes=LAPACK, domain=SCALED_ENTRIES, shaping=matrix_values.mostly_finite
)
_DEFINITE = {"shaping": matrix_values.definite_triangle, "limited": True}
_triangle = squares(lower=(DEFAULT, False, True, True), **HINTS)

FUNCTIONS = [
    *factor("cholesky", _triangle, reference=twin.cholesky, **_DEFINITE),
    *factor(
        "cho_factor", _triangle, reference=twin.cho_factor, adapter=cho_factor_arrays, **_DEFINITE
    ),
    *factor(
        "eigh",
        calls.pencil,
        reference=twin.eigh,
        adapter=pencil_properties,
        domain=[SCALED_ENTRIES, ENTRIES],
        shaping=matrix_values.definite_pencil,
        limited=True,
        differs=[SYMMETRIZING, DEGENERATE.where(twin.eigh_degenerates)],
    ),
    *factor(
        "eigh_tridiagonal",
        calls.tridiagonal,
        (FLOAT32, FLOAT64),
        twin.eigh_tridiagonal,
        adapter=tridiagonal_properties,
        shaping=None,
    ),
    *factor(
        "svd",
        rectangles(
            full_matrices=(DEFAULT, False),
            compute_uv=(DEFAULT, DEFAULT, False),
            lapack_driver=(DEFAULT, DEFAULT, "gesvd"),
            **HINTS,
        ),
        reference=without_hints(shared.svd),
        adapter=scipy_svd_properties,
        shaping=matrix_values.often_singular,
        differs=[DEGENERATE.where(shared.svd_degenerates)],
    ),
    *factor(
        "qr",
        rectangles(
            mode=(DEFAULT, "full", "economic", "economic", "r"),
            pivoting=FLAG,
            lwork=(DEFAULT, DEFAULT, -1),
            **HINTS,
        ),
        reference=twin.qr,
        adapter=pivoted_qr_properties,
        differs=[DEGENERATE.where(twin.qr_degenerates)],
    ),
    *factor(
        "qr_multiply",
        calls.qr_product,
        reference=twin.qr_multiply,
        adapter=qr_multiply_properties,
        domain=[SCALED_ENTRIES, MODERATE],
        differs=[DEGENERATE.where(twin.qr_multiply_degenerates)],
    ),
    *factor(
        "lu_factor",
        rectangles(**HINTS),
        reference=twin.itself,
        adapter=lu_factor_product,
        differs=[DEGENERATE.where(without_hints(shared.lu_degenerates))],
    ),
    *factor(
        "schur",
        squares(output=(DEFAULT, "real", "complex")),
        reference=twin.schur,
        adapter=schur_properties,
    ),
    *factor(
        "rsf2csf",
        calls.schur_pair,
        (FLOAT32, FLOAT64),
        twin.rsf2csf,
        adapter=rsf2csf_properties,
        domain=[SCALED_ENTRIES, MODERATE],
        shaping=matrix_values.real_schur_form,
        # Hardly any change of T leaves it a Schur form.
        nondiff=[0],
    ),
    *factor(
        "hessenberg",
        squares(calc_q=(DEFAULT, True, True), **HINTS),
        reference=twin.hessenberg,
        adapter=hessenberg_properties,
    ),
    *factor(
        "polar",
        rectangles(
            side=(DEFAULT, "right", "left", "left"),
            method=(DEFAULT, "qdwh", "svd"),
            eps=(DEFAULT, DEFAULT, DEFAULT, 2.0**-52),
            max_iterations=(DEFAULT, DEFAULT, DEFAULT, 20),
        ),
        reference=twin.polar,
        adapter=polar_properties,
        shaping=matrix_values.any_rank,
        differs=[DEGENERATE.where(twin.polar_degenerates)],
    ),
]
