"""Matrix products, diagonals, inverses and determinants."""

import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops import compaction, kinds
from fuzzops.ops.arrays import Rearrangement
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.dtypes import FLOAT, INT8, INT32, NUM, DType
from fuzzops.ops.inputs import tensors
from fuzzops.ops.linear_algebra import determinant, inverse
from fuzzops.ops.sharding import Strategy
from fuzzops.ops.validation import Shape, Spec, WrongValue, check_min_rank, check_rank, check_shape

__all__ = ["MatDet", "MatInverse", "MatMul", "MatrixDiag", "MatrixDiagPart", "MatrixSetDiag"]


def product_dtype(dtype: DType) -> DType:
    return INT32 if dtype == INT8 else dtype


def contract(subscripts: str, a: Array, b: Array) -> Array:
    """An einsum at full precision. Narrow integers go through int32, which wraps alike."""
    if a.dtype.itemsize < INT32.itemsize:
        a, b = a.astype(INT32), b.astype(INT32)
    return jnp.einsum(subscripts, a, b, precision=lax.Precision.HIGHEST)


def _diagonal_shape(x: Spec) -> Shape:
    check_min_rank("x", x, 2)
    return (*x.shape[:-2], min(x.shape[-2:]))


def _check_square(x: Spec) -> None:
    check_min_rank("x", x, 2)
    if x.shape[-1] != x.shape[-2]:
        raise WrongValue("x", "square in its last two axes", f"shape {x.shape}")


def _as_stack(x: Array) -> Array:
    """Merge the batch axes into one, since each loop around a kernel adds to its compile time."""
    return compaction.reshaped(x, (-1, *x.shape[-2:]))


def _with_diagonal(x: Array, diagonal: Array) -> Array:
    rows, columns = x.shape[-2:]
    spread = diagonal[..., :, None] if rows <= columns else diagonal[..., None, :]
    return jnp.where(jnp.eye(rows, columns, dtype=bool), spread, x)


class MatMul(Primitive):
    """The product of two matrices, each transposed first if asked. int8 yields int32."""

    transpose_a = Attribute(kinds.BOOL, False)
    transpose_b = Attribute(kinds.BOOL, False)
    inputs = tensors("a b", NUM)

    def infer_outputs(self, a: Spec, b: Spec) -> Spec:
        check_rank("a", a, 2)
        check_rank("b", b, 2)
        rows, a_depth = a.shape[::-1] if self.transpose_a else a.shape
        b_depth, columns = b.shape[::-1] if self.transpose_b else b.shape
        if a_depth != b_depth:
            given = f"{a_depth} in shape {a.shape} and {b_depth} in shape {b.shape}"
            raise WrongValue("the contracted dimensions", "equal", given)
        return Spec((rows, columns), product_dtype(a.dtype))

    def check_strategy(self, a: Spec, b: Spec, *, strategy: Strategy) -> None:
        if strategy[0][0 if self.transpose_a else 1] != strategy[1][1 if self.transpose_b else 0]:
            raise WrongValue("the strategy", "equal on the two contracted axes", strategy)

    def compute(self, a: Array, b: Array) -> Array:
        return contract("mk,kn->mn", a.T if self.transpose_a else a, b.T if self.transpose_b else b)


class MatrixDiag(Rearrangement):
    """Matrices with x's last axis on the diagonal, and zeros elsewhere."""

    inputs = tensors("x", NUM)

    def infer_outputs(self, x: Spec) -> Spec:
        check_min_rank("x", x, 1)
        return x.with_shape(*x.shape, x.shape[-1])

    def compute(self, x: Array) -> Array:
        return _with_diagonal(jnp.zeros((*x.shape, x.shape[-1]), x.dtype), x)


class MatrixDiagPart(Rearrangement):
    """The main diagonal of each matrix."""

    inputs = tensors("x", NUM)

    def infer_outputs(self, x: Spec) -> Spec:
        return x.with_shape(*_diagonal_shape(x))

    def compute(self, x: Array) -> Array:
        steps = jnp.arange(min(x.shape[-2:]))
        return x[..., steps, steps]


class MatrixSetDiag(Rearrangement):
    """x with the main diagonal of each matrix replaced."""

    inputs = tensors("x diagonal", NUM)
    compute = staticmethod(_with_diagonal)

    def infer_outputs(self, x: Spec, diagonal: Spec) -> Spec:
        check_shape("diagonal", diagonal, _diagonal_shape(x))
        return x


class MatInverse(Primitive):
    """The inverse of each matrix, unspecified for a singular one."""

    inputs = tensors("x", FLOAT)

    def infer_outputs(self, x: Spec) -> Spec:
        _check_square(x)
        return x

    def compute(self, x: Array) -> Array:
        return inverse(_as_stack(x))


class MatDet(Primitive):
    """The determinant of each matrix. Its gradient holds for singular matrices too."""

    inputs = tensors("x", FLOAT)

    def infer_outputs(self, x: Spec) -> Spec:
        _check_square(x)
        return x.with_shape(*x.shape[:-2])

    def compute(self, x: Array) -> Array:
        return determinant(_as_stack(x))
