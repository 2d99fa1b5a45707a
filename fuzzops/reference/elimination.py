"""Inverses, determinants and cofactors of a stack of finite matrices, in long double.

`np.linalg` would not do: it has no long double, and takes determinants through logarithms.
"""

import math
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, DType

# The condition number past which float64 elimination is doubtful.
_DOUBTFUL = 1e4

# The cost limits of one call, since the oracle makes up to a hundred calls for a case.
_EXACT_MICROSECONDS = 2_000
_MINOR_OPERATIONS = 100_000

# Stands for the exponent of 0, and is below that of any product of entries.
_NO_ENTRY = -(2**24)
# The lowest exponent of a pivot's weight, so that any entry is a better pivot than 0.
_LEAST_WEIGHT = np.finfo(np.longdouble).minexp // 2


def _equilibrated(exponents: Array) -> tuple[Array, Array]:
    """Return the exponents that scale each row's largest entry to 1, and then each column's."""
    rows = exponents.max(-1, keepdims=True)
    rows = np.where(rows == _NO_ENTRY, 0, rows)
    columns = (exponents - rows).max(-2, keepdims=True)
    return rows, np.where((exponents == _NO_ENTRY).all(-2, keepdims=True), 0, columns)


def _scaling(matrices: Array) -> tuple[Array, Array, Array, Array]:
    """Return row and column exponents that scale the determinant's largest term to 1.

    Also gives the exponent of the largest term in each entry of the scaled inverse, and flags the
    matrices whose determinant has any term without a zero.
    """
    # Imported late, since it takes longer than all the references together.
    from scipy.optimize import linear_sum_assignment

    count, n, _ = matrices.shape
    exponents = np.where(matrices == 0, _NO_ENTRY, np.frexp(matrices)[1].astype(np.int64))
    rows, columns = _equilibrated(exponents)
    weights = np.where(matrices == 0, _NO_ENTRY, exponents - rows - columns)
    partners = [linear_sum_assignment(each, maximize=True)[1] for each in weights]
    # With its columns in this order, a matrix has that term on its diagonal.
    order = np.array(partners, int).reshape(count, 1, n)
    ordered = np.take_along_axis(weights, order, -1)
    diagonal = ordered.diagonal(0, -2, -1)[:, :, None]
    has_term = (diagonal > _NO_ENTRY).all((1, 2), keepdims=True)
    paths = ordered - diagonal
    for k in range(n):
        paths = np.maximum(paths, paths[:, :, k, None] + paths[:, None, k])
    heaviest = paths.max(-2, keepdims=True)
    original = order.argsort(-1)
    rows = rows + (diagonal - heaviest.mT) * has_term
    columns = columns + np.take_along_axis(heaviest, original, -1) * has_term
    largest_terms = np.take_along_axis(paths + heaviest.mT - heaviest, original.mT, -2)
    return rows, columns, largest_terms * has_term, np.asarray(has_term)[:, 0, 0]


def _gauss_jordan(matrices: Array, largest_terms: Array) -> tuple[Array, Array]:
    """The inverses, and the pivots, signed so that their product is the determinant.

    Each candidate for a pivot is weighted by the size of its transposed entry in the inverse, so
    that the small entries of a sparse inverse never come from the cancellation of large terms.
    """
    count, n, _ = matrices.shape
    identity = np.broadcast_to(np.eye(n, dtype=matrices.dtype), matrices.shape)
    rows = np.concatenate([matrices, identity], -1)
    pivots = np.empty((count, n), matrices.dtype)
    each = np.arange(count)
    weights = np.ldexp(np.ones_like(matrices), np.maximum(largest_terms.mT, _LEAST_WEIGHT))
    for k in range(n):
        best = k + np.abs(rows[:, k:, k] * weights[:, k:, k]).argmax(-1)
        weights[each, best] = weights[:, k]
        chosen = rows[each, best]
        rows[each, best] = rows[:, k]
        pivot = chosen[:, k, None]
        pivots[:, k] = np.where(best == k, pivot[:, 0], -pivot[:, 0])
        pivot = np.where(pivot == 0, 1, pivot)
        rows[:, :, k:] -= (rows[:, :, k] / pivot)[:, :, None] * chosen[:, None, k:]
        rows[:, k] = chosen / pivot
    return rows[:, :, n:], pivots


def _exact_determinant(matrix: Array) -> Any:
    """Compute the determinant exactly by Bareiss's elimination, which stays within the integers."""
    ratios = [[value.as_integer_ratio() for value in row] for row in matrix.astype(float).tolist()]
    scales = [max(bottom for _, bottom in row) for row in ratios]
    rows = [[top * (scale // bottom) for top, bottom in row] for row, scale in zip(ratios, scales)]
    sign, previous = 1, 1
    while rows:
        index = next((index for index, row in enumerate(rows) if row[0]), None)
        if index is None:
            return 0
        pivot, *tail = rows.pop(index)
        rows = [
            [(pivot * a - row[0] * b) // previous for a, b in zip(row[1:], tail)] for row in rows
        ]
        sign, previous = sign * (-1) ** index, pivot
    dropped = max(previous.bit_length() - 63, 0)
    exponent = dropped - (math.prod(scales).bit_length() - 1)
    return sign * np.ldexp(np.longdouble(previous >> dropped), exponent)


def _exact_microseconds(matrices: Array) -> Any:
    """Estimate the time of `_exact_determinant`, whose integers grow with each row's range."""
    n, exponents = matrices.shape[-1], np.frexp(matrices)[1]
    bits = (53 + exponents.max(-1) - np.minimum(exponents.min(-1), 53)).sum(-1)
    return 15 + n * n + n**3 / 10 * (1 + (bits / 600) ** 2)


class Elimination:
    """Gauss-Jordan elimination of a stack shaped (count, n, n), and the results derived from it."""

    def __init__(self, matrices: Array) -> None:
        self._matrices = matrices
        # Scaling by powers of two is exact, and keeps bad scales from passing as singularity.
        self._row_powers, self._column_powers, largest_terms, has_term = _scaling(matrices)
        # No scaling keeps all entries of a sparse inverse within the range of float64.
        matrices = matrices.astype(np.longdouble)
        self._scaled = np.ldexp(matrices, -self._row_powers - self._column_powers)
        self._power = self._row_powers.sum((1, 2)) + self._column_powers.sum((1, 2))
        self._inverse, self._pivots = _gauss_jordan(self._scaled, largest_terms)
        self._pivots[~has_term] = 0
        skeel = (abs(self._inverse) @ abs(self._scaled).sum(-1, keepdims=True)).max((1, 2))
        self._condition = np.where(self._pivots.all(-1) & ~np.isnan(skeel), skeel, np.inf)

    def singular(self, working: DType) -> Any:
        """Flags the matrices that a few roundings in `working` can leave without an inverse."""
        limit = 2.0**48 if working == FLOAT64 else 2.0**22
        return self._condition >= limit

    def inverse(self) -> Any:
        inverse = self._inverse
        # A Newton step makes the small entries accurate too.
        identity = np.eye(inverse.shape[-1], dtype=inverse.dtype)
        inverse = inverse + inverse @ (identity - self._scaled @ inverse)
        return np.ldexp(inverse, -self._column_powers.mT - self._row_powers.mT)

    def determinant(self) -> Any:
        """Return the determinants, in long double for its range."""
        values = np.ldexp(self._pivots.prod(-1, dtype=np.longdouble), self._power)
        doubtful = np.flatnonzero(self._condition > _DOUBTFUL)
        spent = np.cumsum(_exact_microseconds(self._matrices[doubtful]))
        for index in doubtful[spent <= _EXACT_MICROSECONDS]:
            values[index] = _exact_determinant(self._matrices[index])
        return values

    def cofactors(self) -> Any:
        """Return the cofactors (the determinant's derivative) in long double, even if singular."""
        values = self.determinant()[:, None, None] * self.inverse().mT
        hard = self._condition > _DOUBTFUL
        if hard.any():
            cheap = hard.sum() * values.shape[-1] ** 5 <= _MINOR_OPERATIONS
            values[hard] = self._signed_minors(hard) if cheap else self._spectral_cofactors(hard)
        return values

    def _signed_minors(self, which: Array) -> Any:
        matrices = self._matrices[which]
        n = matrices.shape[-1]
        if n == 1:
            return 1
        index = np.arange(n)
        others = index[:-1] + (index[:-1] >= index[:, None])
        minors = matrices[:, others[:, None, :, None], others[None, :, None, :]]
        values = Elimination(minors.reshape(-1, n - 1, n - 1)).determinant()
        return values.reshape(matrices.shape) * (-1) ** (index[:, None] + index)

    def _spectral_cofactors(self, which: Array) -> Any:
        scaled = self._scaled[which].astype(FLOAT64)
        u, spectrum, vt = np.linalg.svd(scaled)
        # Singular values that are mere rounding error become 0, or unscaling would blow them up.
        spectrum[spectrum < 2.0**-50 * spectrum[:, :1]] = 0
        own = np.eye(spectrum.shape[-1], dtype=bool)
        products = np.where(own, 1, spectrum[:, None, :]).prod(-1, dtype=np.longdouble)
        signed = products * np.sign(np.linalg.det(u @ vt))[:, None]
        powers = self._power[:, None, None] - self._row_powers - self._column_powers
        cofactors = np.ldexp((u * signed[:, None, :]) @ vt, powers[which])
        for axis in (1, 2):
            empty = ~scaled.any(axis, keepdims=True)
            keeps_empty_line = empty.sum((1, 2), keepdims=True) > empty
            cofactors = np.where(keeps_empty_line, 0, cofactors)
        return cofactors
