"""Matrix products, diagonals, inverses and determinants."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, DType
from fuzzops.reference.builders import define, movement
from fuzzops.reference.conversion import as_factor, product_dtype
from fuzzops.reference.elimination import Elimination
from fuzzops.reference.masks import masked
from fuzzops.reference.precision import accumulates, wide_range
from fuzzops.reference.shapes import require, require_shape


@accumulates
def _matmul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    require(a.ndim == b.ndim == 2, "a and b must have rank 2")
    return as_factor(a.T if transpose_a else a) @ as_factor(b.T if transpose_b else b)


def _matmul_vjp(
    dout: Array, a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False
) -> tuple[Array, Array]:
    da = _matmul(dout, b, transpose_b=not transpose_b)
    db = _matmul(a, dout, transpose_a=not transpose_a)
    return da.T if transpose_a else da, db.T if transpose_b else db


def _diag_part(x: Array) -> Array:
    require(x.ndim >= 2, "x must hold matrices")
    index = np.arange(min(x.shape[-2:]))
    return x[..., index, index]


def _set_diag(x: Array, diagonal: Array) -> Array:
    require_shape(diagonal, _diag_part(x).shape)
    index, result = np.arange(diagonal.shape[-1]), x.copy()
    result[..., index, index] = diagonal
    return result


def _set_diag_vjp(dout: Array, x: Array, diagonal: Array) -> tuple[Array, Array]:
    return _set_diag(dout, np.zeros_like(diagonal)), _diag_part(dout)


def _diag(x: Array) -> Array:
    require(x.ndim >= 1, "x must have an axis")
    return _set_diag(np.zeros((*x.shape, x.shape[-1]), x.dtype), x)


def _eliminate(x: Array) -> tuple[Elimination, Any]:
    """Return x's Elimination, and flags shaped (..., 1, 1) for the non-finite matrices left out."""
    require(x.ndim >= 2 and x.shape[-1] == x.shape[-2], "x must hold square matrices")
    left_out = ~np.isfinite(x).all((-2, -1), keepdims=True)
    finite = np.where(left_out, np.eye(x.shape[-1], dtype=x.dtype), x)
    return Elimination(finite.reshape(-1, *x.shape[-2:])), left_out


def _inverse_and_mask(x: Array, working: DType) -> tuple[Array, Array]:
    elimination, left_out = _eliminate(x)
    singular = elimination.singular(working).reshape(left_out.shape)
    return elimination.inverse().reshape(x.shape), left_out | singular


@wide_range
def _inverse(x: Array, *, working: DType = FLOAT64) -> Array:
    inverse, unspecified = _inverse_and_mask(x, working)
    return masked(inverse.astype(x.dtype), unspecified)


@wide_range
def _inverse_vjp(dout: Array, x: Array, *, working: DType = FLOAT64) -> tuple[Array]:
    inverse, unspecified = _inverse_and_mask(x, working)
    return (masked((-inverse.mT @ dout @ inverse.mT).astype(x.dtype), unspecified),)


@wide_range
def _determinant(x: Array) -> Array:
    elimination, left_out = _eliminate(x)
    values = elimination.determinant().astype(x.dtype).reshape(x.shape[:-2])
    has_nan = np.isnan(x).any((-2, -1))
    return masked(np.where(has_nan, np.nan, values), left_out[..., 0, 0] & ~has_nan)


@wide_range
def _determinant_vjp(dout: Array, x: Array) -> tuple[Array]:
    elimination, left_out = _eliminate(x)
    dx = np.expand_dims(dout, (-2, -1)) * elimination.cofactors().reshape(x.shape)
    return (masked(dx.astype(x.dtype), left_out),)


REFERENCES = {
    "MatMul": define(_matmul, _matmul_vjp, dtypes=product_dtype),
    "MatrixDiag": movement(_diag),
    "MatrixDiagPart": movement(_diag_part),
    "MatrixSetDiag": define(_set_diag, _set_diag_vjp, exact=True),
    "MatInverse": define(_inverse, _inverse_vjp, takes_precision=True),
    "MatDet": define(_determinant, _determinant_vjp),
}
