"""The largest term of a determinant, and of each entry of an inverse, found from exponents alone.

See Olschowka and Neumaier, "A new pivoting strategy for Gaussian elimination" (1996).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops.floats import exponent_of

# The weight of a zero: below the exponent of any product of entries.
ABSENT = -(2**20)
_UNREACHED = 2**29
_NONE = -1


class Matching(NamedTuple):
    """One entry from each row and column of a matrix, chosen for the largest product.

    A weight is an entry's exponent. After the exponents of its row and column are subtracted, no
    weight exceeds 0, and the chosen ones are 0.
    """

    weights: Array
    owners: Array  # the row that is matched with each column
    row_exponents: Array
    column_exponents: Array


class _Search(NamedTuple):
    """The state of Dijkstra's search over columns, which ends at one that has no owner."""

    column: Array
    row: Array
    distances: Array
    previous: Array
    visited: Array


def _with_row_matched(
    weights: Array, new_row: Array, owners: Array, exponents: Array
) -> tuple[Array, Array]:
    """Match one more row by the Hungarian method. Return the columns' new owners and exponents."""
    lines = jnp.arange(len(owners), dtype=jnp.int32)

    def visit(search: _Search) -> _Search:
        slack = exponents - weights[search.row]
        so_far = jnp.where(search.column == _NONE, 0, search.distances[search.column])
        through = so_far + slack - jnp.min(slack)
        distances = jnp.minimum(search.distances, through)
        previous = jnp.where(through < search.distances, search.column, search.previous)
        # Ties go to a free column, which ends most searches of a dense matrix at once.
        ranks = jnp.where(search.visited, _UNREACHED, 2 * distances + (owners != _NONE))
        column = lax.argmin(ranks, 0, jnp.int32)
        visited = search.visited | (lines == column)
        return _Search(column, owners[column], distances, previous, visited)

    nowhere = jnp.full_like(owners, _NONE)
    unreached, unvisited = jnp.full_like(owners, _UNREACHED), jnp.zeros_like(owners, bool)
    start = _Search(nowhere[0], jnp.full_like(owners[0], new_row), unreached, nowhere, unvisited)
    found = lax.while_loop(lambda search: search.row != _NONE, visit, start)

    def hand_over(state: tuple[Array, Array]) -> tuple[Array, Array]:
        column, changed = state
        previous = found.previous[column]
        row = jnp.where(previous == _NONE, new_row, owners[previous])
        return previous, jnp.where(lines == column, row, changed)

    _, changed = lax.while_loop(lambda state: state[0] != _NONE, hand_over, (found.column, owners))
    return changed, exponents + jnp.maximum(found.distances[found.column] - found.distances, 0)


def best_matching(matrix: Array) -> Matching:
    """Return the maximum-weight matching of the rows and columns of one square matrix."""
    weights = jnp.where(matrix == 0, ABSENT, exponent_of(matrix))
    columns = jnp.max(weights - jnp.max(weights, 1, keepdims=True), 0)
    (owners, columns), _ = lax.scan(
        lambda state, row: (_with_row_matched(weights, row, *state), None),
        (jnp.full_like(columns, _NONE), columns),
        jnp.arange(len(matrix), dtype=jnp.int32),
    )
    return Matching(weights, owners, jnp.max(weights - columns, 1), columns)


def inverse_permutation(order: Array) -> Array:
    return lax.argmax(order[:, None] == jnp.arange(len(order), dtype=jnp.int32), 0, jnp.int32)


def inverse_exponents(matching: Matching) -> Array:
    """Estimate the inverse's exponents if nothing cancels, as heaviest paths (Floyd-Warshall)."""
    weights, owners, rows, columns = matching
    paths = lax.fori_loop(
        0,
        len(owners),
        lambda k, paths: jnp.maximum(paths, paths[:, k, None] + paths[k]),
        (weights - rows[:, None] - columns)[owners],
    )
    exponents: Array = paths[:, inverse_permutation(owners)] - columns[:, None] - rows
    return exponents
