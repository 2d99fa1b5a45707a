"""The determinant and the inverse, for badly scaled and singular matrices too.

LAPACK factors a scaled matrix, which serves for the determinant. No one scaling keeps all entries
of a sparse inverse in range, so an inverse whose residual shows a loss is computed again, with an
exponent for each entry.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fuzzops.ops.cofactor_slopes import cofactor_slopes
from fuzzops.ops.dtypes import finfo
from fuzzops.ops.extended_range import Extended, extended
from fuzzops.ops.floats import exponent_of, power_of_two, times_power_of_two
from fuzzops.ops.matching import (
    ABSENT,
    Matching,
    best_matching,
    inverse_exponents,
    inverse_permutation,
)

# Cofactors computed from minors are each accurate relative to themselves, but cost n**5.
_LARGEST_FOR_MINORS = 12
_MOST_ENTRIES_OF_MINORS = 2**22
_REFINEMENTS = 2
# The rounding error allowed in an entry of a residual, relative to its terms, in eps * sqrt(n).
_RESIDUAL_LIMIT = 2

# An elimination's state: the entries, the product of the pivots, and the rows used as pivots.
_State = tuple[Extended, Extended, Array]


def _matmul(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def _nan_if_any(matrix: Array, result: Array) -> Array:
    """Make the result NaN for each matrix with a NaN, which elimination can skip behind a zero."""
    return jnp.where(jnp.any(jnp.isnan(matrix), (-2, -1), keepdims=True), jnp.nan, result)


def _eliminate(matrix: Array, matching: Matching) -> tuple[Extended, Extended]:
    """The inverse and the determinant of one matrix, by Gauss-Jordan elimination in place.

    The products of a column's entries with their transposed entries in the inverse sum to 1, and
    the pivot is the entry with the largest product. That choice does not depend on any scaling, and
    adds no term to an entry of the inverse that is far larger than those it has already.
    """
    lines = jnp.arange(len(matrix), dtype=jnp.int32)
    estimates = inverse_exponents(matching)
    one, zero = extended(jnp.ones_like(matrix[0, 0])), extended(jnp.zeros_like(matrix[0, 0]))
    # This replaces a zero pivot, and cancels from the adjugate (determinant times inverse).
    infinitesimal = extended(one.mantissa, ABSENT)

    def step(state: _State, k: Array) -> tuple[_State, Array]:
        entries, product, used = state
        column = entries.take(np.s_[:, k])
        merits = jnp.where(used, np.iinfo(np.int32).min, column.exponent + estimates[k])
        is_best = merits == jnp.max(merits)
        chosen = lax.argmax(jnp.where(is_best, jnp.abs(column.mantissa), -1), 0, jnp.int32)
        pivot = column.take(chosen)
        pivot = pivot.replaced(pivot.mantissa == 0, infinitesimal)
        row = entries.take(chosen).replaced(lines == k, one).over(pivot)
        others = entries.replaced(lines == k, zero).minus(column.take(np.s_[:, None]).times(row))
        entries = others.replaced(lines[:, None] == chosen, row)
        return (entries, product.times(pivot), used | (lines == chosen)), chosen

    start = extended(matrix), one, jnp.zeros_like(matrix[0], bool)
    (entries, product, _), order = lax.scan(step, start, lines)
    inversions = jnp.sum(jnp.triu(order[:, None] > order))
    signed = product._replace(mantissa=jnp.where(inversions % 2, -1, 1) * product.mantissa)
    return entries.take(order).take(np.s_[:, inverse_permutation(order)]), signed


def _extended_inverse(matrix: Array, matching: Matching) -> Array:
    return _eliminate(matrix, matching)[0].rounded()


def _extended_adjugate(matrix: Array, matching: Matching) -> Array:
    return Extended.times(*_eliminate(matrix, matching)).rounded()


class _Factors:
    """The LU factors of a stack of matrices, scaled by powers of two.

    No scaled entry is much above 1 and those of the determinant's largest term are about 1, so
    the determinant does not depend on one that underflows.
    """

    def __init__(self, stack: Array) -> None:
        self.stack, self.matching = stack, jax.vmap(best_matching)(stack)
        self.row_exponents = self.matching.row_exponents[:, :, None]
        self.column_exponents = self.matching.column_exponents[:, None, :]
        self.entry_exponents = self.row_exponents + self.column_exponents
        self.scaled = times_power_of_two(stack, -self.entry_exponents)
        self.lu, self.swaps, self.permutation = lax.linalg.lu(self.scaled)

    def determinant(self) -> tuple[Array, Array]:
        """The mantissa and the exponent of each determinant, shaped (count, 1, 1)."""
        steps = jnp.arange(self.lu.shape[-1], dtype=jnp.int32)
        pivots = jnp.sum(jnp.where(steps[:, None] == steps, self.lu, 0), -1, keepdims=True)
        # Mantissas lie around 1 on both sides, so that their product does not drift out of range.
        exponents = jnp.where(pivots == 0, 0, exponent_of(pivots * 2**0.5))
        signed = jnp.where((self.swaps == steps)[..., None], pivots, -pivots)
        mantissa = jnp.prod(signed * power_of_two(-exponents, pivots), -2, keepdims=True)
        parts = exponents + self.row_exponents + self.column_exponents.mT
        return mantissa, jnp.sum(parts, -2, jnp.int32, keepdims=True)

    def scaled_inverse(self) -> Array:
        permuted = jax.nn.one_hot(self.permutation, self.lu.shape[-1], dtype=self.lu.dtype)
        lower_inverse = lax.linalg.triangular_solve(
            self.lu, permuted, left_side=True, lower=True, unit_diagonal=True
        )
        return lax.linalg.triangular_solve(self.lu, lower_inverse, left_side=True)

    def residual(self, estimate: Array) -> Array:
        identity = np.eye(estimate.shape[-1], dtype=estimate.dtype)
        residual: Array = identity - _matmul(self.scaled, estimate)
        return residual

    def is_accurate(self, estimate: Array) -> Array:
        """Whether each entry of a scaled inverse is as accurate as its condition allows."""
        info = finfo(estimate.dtype)
        limit = _RESIDUAL_LIMIT * float(info.eps) * estimate.shape[-1] ** 0.5
        bound = limit * _matmul(jnp.abs(self.scaled), jnp.abs(estimate))
        is_small = jnp.isfinite(bound) & (jnp.abs(self.residual(estimate)) <= bound)
        # The residual proves nothing where underflow, of an entry or a product, could outweigh it.
        lost = float(info.smallest_normal) * jnp.sum(1 + jnp.abs(estimate), -2, keepdims=True)
        terms = _matmul(*((x != 0).astype(x.dtype) for x in (self.stack, estimate)))
        in_range = (bound >= lost) | (terms == 0)
        return jnp.all(is_small & in_range, (-2, -1), keepdims=True)

    def checked(
        self, result: Array, estimate: Array, recompute: Callable[[Array, Matching], Array]
    ) -> Array:
        """Return `result`, recomputed for each finite matrix whose `estimate` is inaccurate.

        `estimate` is the scaled inverse that `result` was computed from.
        """
        is_finite = jnp.all(jnp.isfinite(self.stack), (-2, -1), keepdims=True)

        def repair(state: tuple[Array, Array]) -> tuple[Array, Array]:
            result, is_off = state
            again = jax.vmap(recompute)(self.stack, self.matching)
            return jnp.where(is_off, again, result), jnp.zeros_like(is_off)

        # The loop runs once at most. Under vmap, a `cond` would always run its slow branch.
        start = result, is_finite & ~self.is_accurate(estimate)
        repaired, _ = lax.while_loop(lambda state: jnp.any(state[1]), repair, start)
        return _nan_if_any(self.stack, repaired)


@jax.custom_jvp
def inverse(stack: Array) -> Array:
    """The inverses of matrices shaped (count, n, n)."""
    factors = _Factors(stack)

    def refined(_: Array, estimate: Array) -> Array:
        correction = _matmul(estimate, factors.residual(estimate))
        return estimate + jnp.where(jnp.isfinite(correction), correction, 0)

    # Refinement makes small entries accurate, not only the matrix as a whole.
    estimate = lax.fori_loop(0, _REFINEMENTS, refined, factors.scaled_inverse())
    result = times_power_of_two(estimate, -factors.entry_exponents.mT)
    return factors.checked(result, estimate, _extended_inverse)


inverse.defjvps(lambda tangent, result, _: -_matmul(_matmul(result, tangent), result))


@jax.custom_jvp
def determinant(matrix: Array) -> Array:
    if matrix.shape[-1] == 1:
        return matrix[..., 0, 0]
    stack = matrix.reshape(-1, *matrix.shape[-2:])
    result = times_power_of_two(*_Factors(stack).determinant())
    return _nan_if_any(stack, result).reshape(matrix.shape[:-2])


determinant.defjvps(lambda tangent, _, matrix: jnp.sum(_cofactors(matrix) * tangent, (-2, -1)))


def _cofactors(matrix: Array) -> Array:
    size = matrix.shape[-1]
    if size == 1:
        return jnp.ones_like(matrix)
    by_minors = size <= _LARGEST_FOR_MINORS and _minors_fit(matrix)
    return (_cofactors_by_minors if by_minors else _cofactors_by_lu)(matrix)


def _minors_fit(matrix: Array) -> bool:
    return matrix.size * (matrix.shape[-1] - 1) ** 2 <= _MOST_ENTRIES_OF_MINORS


def _cofactors_by_minors(matrix: Array) -> Array:
    lines = np.arange(matrix.shape[-1])
    kept = lines[:-1] + (lines[:-1] >= lines[:, None])
    minors = matrix[..., kept[:, None, :, None], kept[None, :, None, :]]
    signs = (-1.0) ** (lines[:, None] + lines)
    return determinant(minors) * signs.astype(matrix.dtype)


@jax.custom_jvp
def _cofactors_by_lu(matrix: Array) -> Array:
    factors = _Factors(matrix.reshape(-1, *matrix.shape[-2:]))
    # The inverse is left unrefined, so that a tiny pivot's error cancels against the determinant's.
    estimate, (mantissa, exponent) = factors.scaled_inverse(), factors.determinant()
    adjugate = times_power_of_two(mantissa * estimate, exponent - factors.entry_exponents.mT)
    return factors.checked(adjugate, estimate, _extended_adjugate).mT.reshape(matrix.shape)


def _slopes_of_cofactors(tangent: Array, _: Array, matrix: Array) -> Array:
    """Return the cofactors' JVP, by minors or an SVD: LU has no derivative at a singular matrix."""
    if not _minors_fit(matrix):
        return cofactor_slopes(matrix, tangent)
    slopes: Array = jax.jvp(_cofactors_by_minors, (matrix,), (tangent,))[1]
    return slopes


_cofactors_by_lu.defjvps(_slopes_of_cofactors)
