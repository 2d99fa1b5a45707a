"""Faults of the factorizations, and of the functions that rest on them."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX64, FLOAT32, Array, DType, finfo, is_inexact, part_dtype
from fuzzops.oracle.extent import ANY, FINITE, NONZERO, ZERO
from fuzzops.suites.jax.fault import Fault, Seen, f32
from fuzzops.suites.jax.linalg.references_matrices import (
    crowded,
    hermitian_part,
    singular_values,
    with_zero,
)

_L = "jax.numpy.linalg."
_S = "jax.scipy.linalg."
_CPU = ("cpu",)
_INFINITE = f32([[np.inf, 1, 1], [1, 1, 1], [1, 1, 1]])
_SYMMETRIC = f32([[2, 1], [1, 3]])


def working(dtype: DType) -> DType:
    return part_dtype(dtype) if is_inexact(dtype) else FLOAT32


def _never_converges(a: Array, hermitian: bool = False) -> bool:
    """Whether LAPACK's SVD loops for ever on a matrix with an infinity.

    LAPACK scales the infinity to a NaN, which has to reach the start of the bidiagonal form.
    """
    rows, columns = a.shape[-2:]
    if hermitian or not 3 <= min(rows, columns) <= 25:
        return False
    first = np.isinf(a[..., 0]).any(-1) | (np.isinf(a[..., 0, :]).any(-1) & (rows < columns))
    return bool((first & ~np.isnan(a).any((-2, -1))).any())


def _norm_never_converges(x: Array, ord: Any = None, axis: Any = (-2, -1)) -> bool:
    spectral = ord in (2, -2, "nuc") and np.size(axis) == 2 and x.ndim > 1
    return spectral and _never_converges(np.moveaxis(x, axis, (-2, -1)))


def _hang(targets: str, pinned: Call, where: Any, during: str = "output") -> Seen:
    return Seen(targets, "hang", pinned, where, during=during, jax="<0.12.2", devices=_CPU)


def _is_rescaled(a: Array, dtype: DType) -> bool:
    info = finfo(working(dtype))
    least, size = float(info.tiny) ** 0.5 / float(info.eps), np.abs(a).max((-2, -1), initial=0)
    return bool(((size > 1 / least) | ((size > 0) & (size < least))).any())


def _absorbs_one(a: Array, dtype: DType) -> bool:
    """Whether 1 + w rounds for an eigenvalue w: it is large, or the sum passes a power of two."""
    sizes = singular_values(hermitian_part(a))
    carried = (sizes > 4) & (np.frexp(sizes + 1)[1] != np.frexp(sizes)[1])
    return bool((carried | (sizes > 0.99 / float(finfo(working(dtype)).eps))).any())


def _has_zero_eigenvalue(a: Array, dtype: DType) -> bool:
    s = singular_values(hermitian_part(a))
    return bool((s <= 64 * float(finfo(working(dtype)).eps) * s[..., :1]).any())


def _is_large(a: Array, compute_uv: bool = True, hermitian: bool = False) -> bool:
    return compute_uv and not hermitian and bool((singular_values(a) > 8).any())


def _has_crowded_values(x: Array, ord: Any = None, axis: Any = None) -> bool:
    axis = axis or (-2, -1)
    spectral = ord in (2, -2) and np.size(axis) == 2 and x.ndim > 1
    return spectral and crowded(with_zero(singular_values(np.moveaxis(x, axis, (-2, -1)))), 1000)


def _unsymmetrized(a: Array, symmetrize_input: bool = True) -> bool:
    return not symmetrize_input


FAULTS = [
    Fault(
        "Singular vectors of a small matrix with an infinity never come, as LAPACK loops on a NaN",
        _hang(f"{_L}svd {_S}svd", Call(_INFINITE), _never_converges),
        _hang(f"{_L}pinv", Call(_INFINITE), _never_converges),
        _hang(
            f"{_S}polar",
            Call(_INFINITE, method="svd"),
            lambda a, method="qdwh": method == "svd" and _never_converges(a),
        ),
        _hang(f"{_L}lstsq", Call(_INFINITE, f32([1, 1, 1])), lambda a, b: _never_converges(a)),
        _hang(f"{_L}svdvals", Call(_INFINITE), _never_converges, "grad"),
        _hang(f"{_L}norm {_L}matrix_norm", Call(_INFINITE, ord=2), _norm_never_converges, "grad"),
        _hang(
            f"{_L}cond",
            Call(_INFINITE),
            lambda x, p=None: _norm_never_converges(x, p or 2),
            "grad",
        ),
    ),
    Fault(
        "The LAPACK of SciPy 1.17 rescales a huge or tiny matrix for eig, and never scales back",
        Seen(
            f"{_L}eig {_L}eigvals",
            "output",
            Call(f32([[1e13, 2e13], [3e13, 4e13]])),
            _is_rescaled,
            extent=ANY,
            jax="<0.12.1",
            devices=_CPU,
        ),
    ),
    Fault(
        "The derivative of eigenvectors takes 1 + w - w for 1, which it is not after rounding",
        Seen(
            f"{_L}eigh {_S}eigh",
            "grad",
            Call(_SYMMETRIC * 2**30),
            _absorbs_one,
            extent=ANY,
            jax="<0.12.1",
        ),
        Seen(
            f"{_L}svd",
            "grad",
            Call(_SYMMETRIC * 2**30, hermitian=True),
            lambda a, dtype, hermitian=False: hermitian and _absorbs_one(a, dtype),
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "The second derivative of singular vectors, in reverse mode, has terms of size s³ that "
        "cancel and absorb the others",
        Seen(
            f"{_L}svd {_S}svd",
            "grad2",
            Call(f32([[50, 0, -40], [-20, -10, 30]]), full_matrices=False),
            _is_large,
            extent=FINITE,
            dtypes=[FLOAT32, COMPLEX64],
        ),
    ),
    Fault(
        "The second derivative of an extreme singular value goes through all singular vectors, "
        "which have no slope where the other values tie or vanish",
        Seen(
            f"{_L}matrix_norm {_L}norm",
            "grad2",
            Call(f32([[0, 0, 0], [0, 0, 1]]), ord=2),
            _has_crowded_values,
            extent=ANY,
        ),
    ),
    Fault(
        "The derivative of eigh reads both triangles, though without symmetrize_input it has one",
        Seen(
            f"{_L}eigh {_L}eigvalsh",
            "grad",
            Call(_SYMMETRIC, symmetrize_input=False),
            _unsymmetrized,
            extent=NONZERO,
            # An eigenvalue's gradient splits evenly between the triangles; a vector's does not.
            gives=lambda a, expected: expected / 2,
            # Of a matrix that is not Hermitian, it is the derivative at another one.
            error=lambda a, target: (
                (target.endswith("eigh") & ~np.eye(a.shape[-1], dtype=bool))
                | (a != a.conj().mT).any((-2, -1), keepdims=True)
            ),
        ),
    ),
    Fault(
        "The derivative of cholesky reads both triangles of a tangent that was not symmetrized",
        Seen(
            f"{_L}cholesky",
            "grad",
            Call(_SYMMETRIC, symmetrize_input=False),
            _unsymmetrized,
            extent=FINITE,
            jax="<0.12.1",
        ),
        Seen(
            f"{_S}cholesky {_S}cho_factor",
            "grad",
            Call(_SYMMETRIC),
            lambda a: a.shape[-1] > 1 or np.iscomplexobj(a),
            extent=FINITE,
            jax="<0.12.1",
        ),
        Seen(
            "jax.scipy.stats.gaussian_kde.integrate_gaussian",
            "grad",
            Call(f32([[0, 1, 3], [1, 0, 1]]), f32([0, 0]), _SYMMETRIC),
            lambda data, mean, cov, got: got.shape == cov.shape and cov.size > 1,
            extent=FINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "A Hermitian svd multiplies a singular vector by the sign of its eigenvalue, even if 0",
        Seen(
            f"{_L}svd",
            "output",
            Call(f32([[0]]), hermitian=True),
            lambda a, dtype, got, hermitian=False: (
                hermitian and _has_zero_eigenvalue(a, dtype) and got == 0
            ),
            extent=ZERO,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "lu unpacks the shape of its argument into two sizes, though it is documented for stacks",
        Seen(
            "jax.scipy.linalg.lu",
            "crash",
            Call(f32([[[1]]])),
            lambda a: a.ndim > 2,
            saying="too many values to unpack",
            jax="<0.12.1",
        ),
    ),
]
