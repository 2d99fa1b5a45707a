"""Faults of the functions that only jax.scipy.linalg has, except `expm` and `lu`."""

from typing import Any

import numpy as np
import scipy.linalg

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, INTEGER, UNSIGNED, Array, DType
from fuzzops.oracle.extent import FINITE, NONFINITE
from fuzzops.suites.jax.fault import Fault, Seen, c64, f32, i32, u8
from fuzzops.suites.jax.linalg.references_matrices import conditioned_beyond
from fuzzops.suites.jax.linalg.references_scipy_solves import assumed
from fuzzops.suites.jax.regions import eps, tiny, top

_S = "jax.scipy.linalg."
_SYMMETRIC = f32([[2, 1], [1, 3]])
_LUCKY_SHIFT = 1024  # how much nearer to an eigenvalue than ε |T| a shift may come
_ROUNDINGS = 8
_ONE = i32([[1]])


def _unpromoted(name: str, pinned: Call, saying: str, where: Any = lambda *_: True) -> Seen:
    return Seen(_S + name, "crash", pinned, where, dtypes=INTEGER, saying=saying)


def _has_stray_triangle(a: Array, b: Array, assume_a: str = "gen", lower: bool = False) -> bool:
    return assume_a in ("sym", "her") and bool((assumed(a, assume_a, lower) != a).any())


def _has_two_triangles(*kinds: str) -> Any:
    def where(a: Array, b: Array, assume_a: str = "gen") -> bool:
        return assume_a in kinds and (a.shape[-1] > 1 or np.iscomplexobj(a))

    return where


def _broadcasts(a: Array, b: Array, assume_a: str = "gen") -> bool:
    return assume_a == "pos" and a.shape[:-2] != b.shape[:-2]


def _loses_a_direction(a: Array, dtype: DType, expected: Array, method: str = "qdwh") -> Array:
    """Mark the Gram matrices of the unitary factor, for matrices that are singular to rounding."""
    is_gram = method == "qdwh" and np.isin(expected, (0, 1)).all()
    return np.asarray(is_gram & conditioned_beyond(a, 1 / (8 * eps(dtype)))[..., None, None])


def _has_unsupported_side(a: Array, side: str = "right", method: str = "qdwh") -> bool:
    return method == "qdwh" and (a.shape[-2] >= a.shape[-1]) != (side == "right")


def _iterates_overflow(d: Array, e: Array, dtype: DType, eigvals_only: bool = False) -> bool:
    """Whether the square of an iterate, which is about 1 / (ε |T|) or more, may overflow."""
    norm = np.abs(np.append(d, e)).max()
    return not eigvals_only and bool(norm * eps(dtype) * top(dtype) ** 0.5 < _LUCKY_SHIFT)


def _bisects_at_a_zero_pivot(d: Array, e: Array, dtype: DType) -> bool:
    """Whether d[0] stands alone, in the middle of Gershgorin's interval, where bisection starts."""
    radii = np.abs(np.append(e, 0)) + np.abs(np.append(0, e))
    low, high = (d - radii).min(), (d + radii).max()
    is_central = abs(d[0] - (low + high) / 2) <= _ROUNDINGS * eps(dtype) * max(-low, high)
    return bool(is_central and (eps(dtype) * e[0]) ** 2 < tiny(dtype))


def _parlett_error(a: Array, name: str, dtype: DType) -> float:
    """Bound the relative error of dividing Schur's upper triangle by the eigenvalues' least gap."""
    triangle = scipy.linalg.schur(a, "complex")[0]
    w, coupling = np.diag(triangle), np.abs(np.triu(triangle, 1)).max()
    gap = np.abs(w[:, None] - w)[np.triu_indices(w.size, 1)].min()
    return float(_ROUNDINGS * eps(dtype) * coupling / max(gap, eps(dtype) * np.abs(w).max()))


def _by_convolution(c: Array, r: Any = 0) -> bool:
    return not (np.isfinite(c).all() and np.isfinite(r).all())


FAULTS = [
    Fault(
        "The derivative of qr with pivoting permutes the columns of a batch along the wrong axes",
        Seen(
            f"{_S}qr",
            "crash",
            Call(f32([[[1]]]), pivoting=True),
            lambda a, pivoting=False: pivoting and a.ndim > 2,
            saying="batch dimensions",
            during="grad",
            jax="<0.12.2",
        ),
    ),
    Fault(
        "solve reads both triangles of a symmetric or Hermitian matrix, though one is documented",
        Seen(
            f"{_S}solve",
            "output",
            Call(f32([[2, 1], [0, 3]]), f32([1, 2]), assume_a="sym"),
            _has_stray_triangle,
            extent=NONFINITE,
            gives=lambda a, b: Call(a, b, assume_a="gen"),
            # The matrix that it solves may be singular, though the documented one is not.
            error=lambda a, b, dtype: conditioned_beyond(a, eps(dtype) ** -0.5).any(),
        ),
        Seen(
            f"{_S}solve",
            "grad",
            Call(_SYMMETRIC, f32([1, 2]), assume_a="sym"),
            _has_two_triangles("sym", "her"),
            extent=FINITE,
        ),
    ),
    Fault(
        "solve takes a positive definite matrix as symmetric, so complex gradients are wrong",
        Seen(
            f"{_S}solve",
            "grad",
            Call(c64([[2, 1j], [-1j, 3]]), c64([1, 2]), assume_a="pos"),
            lambda a, b, assume_a="gen": assume_a == "pos" and bool(a.imag.any()),
            extent=FINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "The derivative of a positive definite solve reads both triangles, and its value one",
        Seen(
            f"{_S}solve",
            "grad",
            Call(_SYMMETRIC, f32([1, 2]), assume_a="pos"),
            _has_two_triangles("pos"),
            extent=FINITE,
        ),
    ),
    Fault(
        "solve broadcasts its stacks, but not if it is told that the matrix is positive definite",
        Seen(
            f"{_S}solve",
            "crash",
            Call(f32([[1]]), f32(np.ones((2, 1, 1))), assume_a="pos"),
            _broadcasts,
            saying="shapes",
        ),
    ),
    Fault(
        "Several functions of jax.scipy.linalg do not promote integers, as the others do",
        _unpromoted("schur", Call(_ONE), "not accept", lambda a, output="real": output == "real"),
        _unpromoted("hessenberg", Call(_ONE), "not accept"),
        _unpromoted("funm", Call(_ONE, "exp"), "not accept"),
        _unpromoted("polar", Call(_ONE), "data type"),
        _unpromoted("polar", Call(_ONE, method="svd"), "not accept"),
        _unpromoted("expm_frechet", Call(_ONE, _ONE), "primal and tangent"),
    ),
    Fault(
        "polar's iteration leaves a singular value of 0 as it is, so its factor is not unitary",
        Seen(
            f"{_S}polar", "output", Call(f32([[1, 0], [0, 0]])), _loses_a_direction, extent=FINITE
        ),
    ),
    Fault(
        "polar's default method is not implemented for one of the two sides of each matrix",
        Seen(
            f"{_S}polar",
            "crash",
            Call(f32([[1]]), side="left"),
            _has_unsupported_side,
            saying="NotImplementedError",
            jax="<0.12.2",
        ),
    ),
    Fault(
        "hessenberg returns an empty matrix of integers as it is, and not as floats",
        Seen(
            f"{_S}hessenberg",
            "output",
            Call(i32(np.zeros((0, 0)))),
            lambda a: a.size == 0 and a.dtype.kind in "biu",
            saying="expected",
        ),
    ),
    Fault(
        "eigh is not implemented for a generalized problem",
        Seen(
            f"{_S}eigh",
            "crash",
            Call(f32([[1]]), f32([[1]])),
            lambda a, b=None: b is not None,
            saying="NotImplementedError",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "eigh_tridiagonal is differentiated through its bisection, which gives wrong slopes",
        Seen(
            f"{_S}eigh_tridiagonal",
            "jvp",
            Call(f32([0, 8]), f32([1]), eigvals_only=True),
            lambda d, e: d.size > 1,
            extent=FINITE,
        ),
    ),
    Fault(
        "eigh_tridiagonal's inverse iteration overflows for a tiny matrix, so its vectors are NaN",
        Seen(
            f"{_S}eigh_tridiagonal",
            "output",
            Call(f32([1e-14, 2e-14]), f32([1e-14])),
            _iterates_overflow,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "eigh_tridiagonal's Sturm count divides 0 by 0 if e[0] is 0, and misses eigenvalues",
        Seen(
            f"{_S}eigh_tridiagonal",
            "output",
            Call(f32([0, 0, 0]), f32([0, 1]), eigvals_only=True),
            _bisects_at_a_zero_pivot,
            extent=FINITE,
        ),
    ),
    Fault(
        "funm divides by the gap between equal eigenvalues, even if diagonalizable, as in SciPy",
        Seen(
            f"{_S}funm",
            "output",
            Call(f32([[0, 1, 1], [0, 1, 1], [0, 0, 0]]), "cos"),
            lambda a, name, dtype: _parlett_error(a, name, dtype) > eps(dtype) ** 0.5,
            error=_parlett_error,
        ),
    ),
    Fault(
        "fiedler takes the absolute value of an unsigned difference that has wrapped, as in SciPy",
        Seen(
            f"{_S}fiedler",
            "output",
            Call(u8([0, 1])),
            lambda a: a[..., None] < a[..., None, :],
            gives=lambda a: a[..., None] - a[..., None, :],
            dtypes=UNSIGNED,
        ),
    ),
    Fault(
        "expm_frechet checks that a stack is square by its second axis, and not by its last",
        Seen(
            f"{_S}expm_frechet",
            "crash",
            Call(*[f32(np.ones((1, 2, 1, 1)))] * 2),
            lambda a, e: a.shape[1] != a.shape[-1],
            saying="square",
            jax="<0.12.2",
        ),
    ),
    Fault(
        "toeplitz and hankel copy elements by a convolution, so an infinity or NaN spreads",
        Seen(
            f"{_S}toeplitz {_S}hankel",
            "output",
            Call(f32([np.inf, 1])),
            _by_convolution,
            extent=NONFINITE,
            jax="<0.12.1",
        ),
        Seen(
            f"{_S}convolution_matrix",
            "output",
            Call(f32([np.inf]), 2),
            _by_convolution,
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
]
