"""The determinant and the inverse, for badly scaled and singular matrices too."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fuzzops.dtypes import finfo
from fuzzops.ops.floats import exponent_of, power_of_two, times_power_of_two

# Minors give each cofactor its own relative accuracy, but cost n**5.
_LARGEST_FOR_MINORS = 12
_DWARFED, _ABSENT = 32, 2**16  # differences of exponents


def _matmul(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def _nan_if_any(matrix: Array, result: Array) -> Array:
    """Elimination can skip a NaN that lies behind a zero."""
    return jnp.where(jnp.any(jnp.isnan(matrix), (-2, -1), keepdims=True), jnp.nan, result)


def _rebalancing(exponents: Array, present: Array) -> tuple[Array, Array]:
    """Changes to the scales of rows and columns, given the exponents of the scaled entries.

    Where one column dwarfs several rows, all but one of those must take their pivots from entries
    that could underflow. The column is scaled down until the second such row has another choice.
    """
    exponents = jnp.where(present, exponents, -_ABSENT)
    largest = exponents == 0
    gaps = -jnp.max(jnp.where(largest, -_ABSENT, exponents), -1, keepdims=True)
    claims = jnp.where(largest & (jnp.sum(largest, -1, keepdims=True) == 1), gaps, 0)
    strongest = claims == jnp.max(claims, -2, keepdims=True)
    alone = strongest & (jnp.sum(strongest, -2, keepdims=True) == 1)
    second = jnp.max(jnp.where(alone, 0, claims), -2, keepdims=True)
    columns = jnp.where((second > _DWARFED) & (second < _ABSENT), second, 0)
    rows = jnp.max(exponents - columns, -1, keepdims=True)
    return jnp.where(rows > -_ABSENT, rows, 0), columns


class _Factors:
    """The LU factors of a matrix whose rows and columns were scaled by powers of two to about 1."""

    def __init__(self, matrix: Array) -> None:
        exponents = exponent_of(matrix)
        self.row_exponents = jnp.max(exponents, -1, keepdims=True)
        lowest = 2 * finfo(matrix.dtype).minexp
        relative = jnp.where(matrix == 0, lowest, exponents - self.row_exponents)
        self.column_exponents = jnp.max(relative, -2, keepdims=True)
        scaled, present = relative - self.column_exponents, matrix != 0
        rows, columns = _rebalancing(scaled, present)
        more_columns, more_rows = _rebalancing((scaled - rows - columns).mT, present.mT)
        self.row_exponents += rows + more_rows.mT
        self.column_exponents += columns + more_columns.mT
        self.entry_exponents = self.row_exponents + self.column_exponents
        self.scaled = times_power_of_two(matrix, -self.entry_exponents)
        self.lu, self.swaps, self.permutation = lax.linalg.lu(self.scaled)

    def lower_inverse(self) -> Array:
        """The inverse of L, times the permutation."""
        permuted = jax.nn.one_hot(self.permutation, self.lu.shape[-1], dtype=self.lu.dtype)
        return lax.linalg.triangular_solve(
            self.lu, permuted, left_side=True, lower=True, unit_diagonal=True
        )


class _Pivots(_Factors):
    """The determinant is sign * prod(mantissas) * 2**exponent."""

    def __init__(self, matrix: Array) -> None:
        super().__init__(matrix)
        # Mantissas lie around 1 on both sides, so that their product does not drift out of range.
        steps = jnp.arange(matrix.shape[-1], dtype=jnp.int32)
        pivots = jnp.sum(jnp.where(steps[:, None] == steps, self.lu, 0), -1, keepdims=True)
        self.pivot_exponents = jnp.where(pivots == 0, 0, exponent_of(pivots * 2**0.5))
        self.mantissas = pivots * power_of_two(-self.pivot_exponents, matrix)
        signs = jnp.where(self.swaps == steps, 1, -1).astype(matrix.dtype)
        self.sign = jnp.prod(signs, -1)[..., None, None]
        parts = self.pivot_exponents + self.row_exponents + self.column_exponents.mT
        self.exponent = jnp.sum(parts, -2, jnp.int32, keepdims=True)


@jax.custom_jvp
def inverse(matrix: Array) -> Array:
    factors, identity = _Factors(matrix), np.eye(matrix.shape[-1], dtype=matrix.dtype)
    estimate = lax.linalg.triangular_solve(factors.lu, factors.lower_inverse(), left_side=True)
    # Refinement makes small entries accurate, not only the matrix as a whole.
    for _ in range(2):
        correction = _matmul(estimate, identity - _matmul(factors.scaled, estimate))
        estimate += jnp.where(jnp.isfinite(correction), correction, 0)
    return _nan_if_any(matrix, times_power_of_two(estimate, -factors.entry_exponents.mT))


inverse.defjvps(lambda tangent, result, _: -_matmul(_matmul(result, tangent), result))


@jax.custom_jvp
def determinant(matrix: Array) -> Array:
    if matrix.shape[-1] == 1:
        return matrix[..., 0, 0]
    factors = _Pivots(matrix)
    mantissa = factors.sign * jnp.prod(factors.mantissas, -2, keepdims=True)
    return _nan_if_any(matrix, times_power_of_two(mantissa, factors.exponent))[..., 0, 0]


determinant.defjvps(lambda tangent, _, matrix: jnp.sum(_cofactors(matrix) * tangent, (-2, -1)))


def _cofactors(matrix: Array) -> Array:
    size = matrix.shape[-1]
    if size == 1:
        return jnp.ones_like(matrix)
    return (_cofactors_by_minors if size <= _LARGEST_FOR_MINORS else _cofactors_by_lu)(matrix)


def _cofactors_by_minors(matrix: Array) -> Array:
    lines = np.arange(matrix.shape[-1])
    kept = lines[:-1] + (lines[:-1] >= lines[:, None])
    minors = matrix[..., kept[:, None, :, None], kept[None, :, None, :]]
    signs = (-1.0) ** (lines[:, None] + lines)
    return determinant(minors) * signs.astype(matrix.dtype)


def _triangular_adjugate(upper: Array) -> Array:
    """Grows the adjugate by one row and column at a time. It never divides, so pivots may be 0."""
    lines = jnp.arange(upper.shape[-1], dtype=jnp.int32)

    def grow(state: tuple[Array, Array], k: Array) -> tuple[tuple[Array, Array], None]:
        adjugate, leading_minor = state
        column = lax.dynamic_slice_in_dim(upper, k, 1, -1)
        pivot = lax.dynamic_slice_in_dim(column, k, 1, -2)
        border = jnp.where(lines[:, None] == k, leading_minor, -_matmul(adjugate, column))
        return (jnp.where(lines == k, border, adjugate * pivot), leading_minor * pivot), None

    start = jnp.zeros_like(upper), jnp.ones_like(upper[..., :1, :1])
    return lax.scan(grow, start, lines)[0][0]


def _with_small_entries_refined(adjugate: Array, factors: _Pivots) -> Array:
    """The inverse's refinement, for entries lost in rounding. It would harm a near-singular one."""
    identity = np.eye(adjugate.shape[-1], dtype=adjugate.dtype)
    product = jnp.prod(factors.mantissas, -2, keepdims=True)
    residual = identity - _matmul(factors.scaled, adjugate) / product
    limit = 1024 * float(finfo(adjugate.dtype).eps)
    is_regular = jnp.all(jnp.abs(residual) < limit, (-2, -1), keepdims=True)
    correction = _matmul(adjugate, residual)
    is_lost = jnp.abs(correction) > limit * jnp.abs(adjugate)
    return jnp.where(is_regular & is_lost, adjugate + correction, adjugate)


@jax.custom_jvp
def _cofactors_by_lu(matrix: Array) -> Array:
    factors = _Pivots(matrix)
    row_scales = power_of_two(-factors.pivot_exponents, matrix)
    upper_adjugate = _triangular_adjugate(jnp.triu(factors.lu) * row_scales)
    adjugate = _matmul(upper_adjugate, row_scales * factors.lower_inverse())
    adjugate = _with_small_entries_refined(adjugate, factors)
    exponents = factors.exponent - factors.entry_exponents
    return _nan_if_any(matrix, times_power_of_two(factors.sign * adjugate.mT, exponents))


# The LU factors have no derivative at a singular matrix, but the minors do.
_cofactors_by_lu.defjvps(
    lambda tangent, _, matrix: jax.jvp(_cofactors_by_minors, (matrix,), (tangent,))[1]
)
