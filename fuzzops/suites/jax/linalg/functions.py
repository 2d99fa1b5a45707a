"""Linear algebra, except the factorizations."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import EVERY, INEXACT, INT8, INT32, NUMBER, UINT8
from fuzzops.strategies.calls import DEFAULT, FLAG, one, unary
from fuzzops.strategies.domain import EVERYTHING, MODERATE, Domain
from fuzzops.strategies.jax import matrices, matrix_products, matrix_values
from fuzzops.strategies.jax.matrices import CUTOFFS, ENTRIES, SCALED_ENTRIES, squares, systems
from fuzzops.strategies.jax.matrix_products import diagonal_offset, summing_dtype
from fuzzops.suites.jax.differences import DEGENERATE, SINGULAR, Difference
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.linalg import references_norms as norms
from fuzzops.suites.jax.linalg import references_solves as solves
from fuzzops.suites.jax.linalg.functions_factorizations import LAPACK, SYMMETRIZING
from fuzzops.suites.jax.products.references import accumulating

CUTOFF = Difference(
    "By default, `pinv` drops singular values below 10 max(m, n) ε of the largest.",
    "NumPy's 1e-15 suits float64 alone.",
)
RESIDUALS = Difference(
    "`lstsq` returns residuals whatever the rank.",
    "The shape of a compiled result cannot depend on values.",
)
POWERS = Difference(
    "A norm is unspecified if its sum of powers leaves the range of the dtype.",
    "It is documented as the plain formula, which NumPy uses too.",
)
SQUARINGS = Difference(
    "`expm` is unspecified if it needs more than `max_squarings`.",
    "A compiled loop that can be differentiated needs a bound.",
)


def lstsq_properties(a: Any, b: Any, **options: Any) -> Any:
    """Return lstsq's solution, residuals plus |b|², rank, and sum of singular values.

    |b|² sets the scale of the residuals' rounding error. Unlike the singular values themselves,
    their sum is smooth at ties.
    """
    x, residuals, rank, s = jnp.linalg.lstsq(a, b, **options)
    return x, residuals + (abs(b.astype(x.dtype)) ** 2).sum(0), rank, s.sum()


def expm_as_promised(a: Any, **options: Any) -> Any:
    return jax.scipy.linalg.expm(jnp.triu(a) if options.get("upper_triangular") else a, **options)


_SOLVING = {
    "dtypes": LAPACK,
    "domain": ENTRIES,
    "shaping": matrix_values.full_rank,
    "limited": True,
    "differs": [SINGULAR],
}
solver = family("jax.numpy.linalg", **_SOLVING)
scipy_solver = family("jax.scipy.linalg", **_SOLVING | {"shaping": matrix_values.triangular})
norm = family(
    "jax.numpy.linalg",
    dtypes=(*INEXACT, INT32, INT8, UINT8),
    domain=ENTRIES,
    limited=True,
    differs=[POWERS],
    share=2,
)
plain = family("jax.numpy.linalg", ranks=range(1, 5), domain=ENTRIES)

_TRUNCATING = {"domain": [ENTRIES, CUTOFFS], "shaping": matrix_values.any_rank, "nondiff": [1]}
_STACKS = {"ranks": range(2, 6), "domain": EVERYTHING}

FUNCTIONS = [
    *solver("inv", squares(), reference=solves.inv),
    *solver("solve", systems(), reference=solves.solve),
    *solver(
        "tensorinv",
        matrices.tensor_inverse,
        reference=solves.tensorinv,
        shaping=matrix_values.invertible_tensor,
    ),
    *solver(
        "tensorsolve",
        matrices.tensor_system,
        reference=solves.tensorsolve,
        shaping=matrix_values.invertible_tensor,
    ),
    *solver(
        "matrix_power",
        matrices.power,
        (*INEXACT, INT32, UINT8),
        solves.matrix_power,
        domain=Domain(-8, 8, [math.inf, math.nan]),
    ),
    *solver(
        "det",
        squares(),
        reference=solves.det,
        domain=SCALED_ENTRIES,
        shaping=matrix_values.often_singular,
        limited=False,
        differs=(),
        share=2,
    ),
    *solver(
        "slogdet",
        matrices.log_determinant,
        reference=solves.slogdet,
        domain=Domain(-1e30, 1e30, ENTRIES.special),
        differs=(),
    ),
    *solver("cond", matrices.condition, reference=solves.cond, empty=False),
    *solver(
        "matrix_rank",
        matrices.with_cutoff("rtol", "tol"),
        reference=solves.matrix_rank,
        differs=[SYMMETRIZING],
        empty=False,
        **_TRUNCATING,
    ),
    *solver(
        "pinv",
        matrices.with_cutoff("rtol", "rcond"),
        reference=solves.pinv,
        differs=[SYMMETRIZING, CUTOFF, DEGENERATE.where(solves.pinv_degenerates)],
        **_TRUNCATING,
    ),
    *solver(
        "lstsq",
        matrices.least_squares,
        reference=solves.lstsq,
        adapter=lstsq_properties,
        shaping=matrix_values.any_rank,
        differs=[RESIDUALS, DEGENERATE.where(solves.lstsq_degenerates)],
    ),
    *scipy_solver(
        "solve_triangular",
        systems(trans=(DEFAULT, 1, 2, "N", "T", "C"), lower=FLAG, unit_diagonal=FLAG),
        reference=solves.solve_triangular,
    ),
    *scipy_solver("cho_solve", matrices.factored_system, reference=solves.cho_solve),
    *scipy_solver(
        "expm",
        squares(upper_triangular=(DEFAULT, DEFAULT, True), max_squarings=(DEFAULT, 8, 24)),
        reference=solves.expm,
        adapter=expm_as_promised,
        domain=Domain(-12, 12, [math.inf, math.nan]),
        shaping=matrix_values.mostly_finite,
        differs=[SQUARINGS],
    ),
    *norm(
        "norm",
        matrices.norm,
        reference=norms.norm,
    ),
    *norm(
        "vector_norm",
        matrices.vector_norm,
        reference=norms.vector_norm,
    ),
    *norm(
        "matrix_norm",
        matrices.matrix_norm,
        reference=norms.matrix_norm,
    ),
    *plain("matmul", matrix_products.matmul, EVERY, accumulating(np.matmul)),
    *plain("vecdot", matrix_products.vecdot, EVERY, accumulating(np.vecdot)),
    *plain("tensordot", matrix_products.tensordot, EVERY, accumulating(np.tensordot)),
    *plain("outer", matrix_products.outer, EVERY, ranks=range(1, 2)),
    *plain("cross", matrix_products.cross, NUMBER, ranks=range(4)),
    # Whether an infinity meets a 0 depends on the order of the products.
    *plain(
        "multi_dot", matrix_products.chain, EVERY, solves.multi_dot, domain=MODERATE, limited=True
    ),
    *plain("trace", one(offset=diagonal_offset, dtype=summing_dtype), EVERY, **_STACKS),
    *plain("diagonal", one(offset=diagonal_offset), EVERY, exact=True, **_STACKS),
    *plain("matrix_transpose", unary, EVERY, exact=True, **_STACKS),
]
