"""The solvers and matrix functions of jax.scipy.linalg that functions.py does not declare."""

from typing import Any

import jax
import jax.numpy as jnp

from fuzzops.strategies.calls import DEFAULT
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.jax import matrix_equations as calls
from fuzzops.strategies.jax import matrix_values
from fuzzops.strategies.jax.matrices import ENTRIES, SCALED_ENTRIES, squares, systems
from fuzzops.strategies.jax.matrix_equations import HINTS, SELDOM
from fuzzops.suites.jax.differences import SINGULAR, Difference
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.linalg import references_scipy_solves as twin
from fuzzops.suites.jax.linalg import references_solves as solves
from fuzzops.suites.jax.linalg.functions_factorizations import LAPACK, product
from fuzzops.suites.jax.linalg.references_matrices import without_hints

DEFECTIVE = Difference(
    "`funm`, and `solve_sylvester` by `eigen`, are unspecified if eigenvectors nearly coincide.",
    "Their methods divide by the gaps between eigenvalues. SciPy's `funm` does so too.",
)
COMPLEX_RESULT = Difference(
    "`sqrtm` and `funm` return complex matrices, even for a real result.",
    "The dtype of a compiled result cannot depend on values.",
)
BRANCH_CUT = Difference(
    "With an eigenvalue on the negative axis, `sqrtm` may return any square root.",
    "No root is the principal one there, and rounding picks the side of the cut.",
)

_EXPONENTS = Domain(-12, 12)


def sqrtm_and_square(a: Any, **options: Any) -> Any:
    root = jax.scipy.linalg.sqrtm(a, **options)
    return root, product(root, root)


def named_funm(a: Any, name: str, **options: Any) -> Any:
    """Call funm with the named function of jax.numpy, and drop its estimate of the error."""
    found = jax.scipy.linalg.funm(a, getattr(jnp, name), **options)
    return found if options.get("disp", True) else found[0]


solver = family("jax.scipy.linalg", dtypes=LAPACK, domain=ENTRIES, limited=True, differs=[SINGULAR])

FUNCTIONS = [
    *solver(
        "det",
        squares(**HINTS),
        reference=without_hints(solves.det),
        domain=SCALED_ENTRIES,
        shaping=matrix_values.often_singular,
        limited=False,
        differs=(),
    ),
    *solver(
        "inv",
        squares(**HINTS),
        reference=without_hints(solves.inv),
        shaping=matrix_values.full_rank,
    ),
    *solver(
        "solve",
        systems(
            assume_a=(DEFAULT, "gen", "sym", "her", "pos", "pos"),
            lower=(DEFAULT, False, True),
            overwrite_b=SELDOM,
            **HINTS,
        ),
        reference=twin.solve,
        shaping=matrix_values.as_assumed,
        share=2,
    ),
    *solver("lu_solve", calls.lu_system, reference=twin.lu_solve, shaping=matrix_values.lu_factors),
    *solver(
        "solve_sylvester",
        calls.sylvester,
        reference=twin.solve_sylvester,
        domain=MODERATE,
        differs=[SINGULAR, DEFECTIVE],
    ),
    *solver(
        "expm_frechet",
        calls.direction,
        reference=twin.expm_frechet,
        domain=[_EXPONENTS, MODERATE],
        differs=(),
    ),
    *solver(
        "sqrtm",
        calls.small_square(blocksize=(DEFAULT, 1)),
        reference=twin.sqrtm,
        adapter=sqrtm_and_square,
        domain=SCALED_ENTRIES,
        shaping=matrix_values.full_rank,
        differs=[SINGULAR, COMPLEX_RESULT, BRANCH_CUT],
    ),
    *solver(
        "funm",
        calls.small_square(tuple(twin.MATRIX_FUNCTIONS), disp=(DEFAULT, True, False)),
        reference=twin.funm,
        adapter=named_funm,
        domain=_EXPONENTS,
        differs=[COMPLEX_RESULT, DEFECTIVE],
    ),
]
