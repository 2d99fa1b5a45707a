"""Products of tensors and of polynomials."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import EVERY, INEXACT, INT32, NUMBER, UINT8
from fuzzops.strategies.calls import one
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.jax import polynomials, products
from fuzzops.suites.jax.differences import DEGENERATE
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.products import references as multiplied
from fuzzops.suites.jax.products.references import accumulating


def polydiv(u: Any, v: Any) -> Any:
    """Call jnp.polydiv, and drop the remainder's leading terms, which hold only rounding errors."""
    quotient, remainder = jnp.polydiv(u, v)
    return quotient, remainder[max(len(u) - len(v) + 1, 0) :]


VECTORS, MATRICES = range(1, 9), range(2, 9)
product = family("jax.numpy", dtypes=EVERY, domain=products.factors())
lax = family("jax.lax", dtypes=EVERY, domain=products.factors())
polynomial = family("jax.numpy", dtypes=(*INEXACT, INT32, UINT8), ranks=range(1, 2))
convolution = family(
    "jax.numpy", dtypes=EVERY, ranks=range(1, 2), empty=False, domain=polynomials.coefficients
)
dot_general = accumulating(multiplied.dot_general)

FUNCTIONS = [
    *product("dot", products.dot, reference=accumulating(np.dot)),
    *product("vdot", products.vdot, reference=accumulating(np.vdot)),
    *product("inner", products.inner, reference=accumulating(np.inner)),
    *product("outer kron", products.outer, ranks=range(5)),
    *product("matmul", products.matmul, reference=accumulating(np.matmul), ranks=VECTORS),
    *product(
        "matvec",
        products.matvec,
        reference=lambda a, v: (a @ v[..., None])[..., 0],
        ranks=MATRICES,
    ),
    *product(
        "vecmat",
        products.vecmat,
        reference=lambda v, a: ((v.conj() if np.iscomplexobj(v) else v)[..., None, :] @ a)[
            ..., 0, :
        ],
        ranks=VECTORS,
    ),
    *product("vecdot", products.vecdot, reference=accumulating(np.vecdot), ranks=VECTORS),
    *product("tensordot", products.tensordot, reference=accumulating(np.tensordot)),
    *product(
        "einsum",
        products.einsum,
        reference=accumulating(multiplied.einsum),
        # With infinities, it matters whether an axis is summed before or after a product.
        domain=products.factors([math.nan]),
        share=3,
    ),
    *product("cross", products.cross, NUMBER, ranks=range(5)),
    *lax("dot", products.lax_dot, reference=dot_general, ranks=range(1, 4)),
    *lax("dot_general", products.dot_general, reference=dot_general, share=3),
    *lax(
        "ragged_dot",
        products.ragged_dot,
        NUMBER,
        multiplied.ragged_dot,
        ranks=range(2, 3),
        shaping=products.with_whole_groups,
    ),
    *convolution("convolve", polynomials.convolution, reference=accumulating(np.convolve)),
    *convolution("correlate", polynomials.convolution, reference=accumulating(np.correlate)),
    *polynomial(
        "polyval",
        polynomials.polyval,
        NUMBER,
        lambda p, x, unroll=None: np.polyval(p, x),
        ranks=range(4),
        domain=[MODERATE, Domain(-4, 4)],
    ),
    *polynomial("polyadd polysub", polynomials.pair(), NUMBER, domain=polynomials.summands),
    *polynomial(
        "polymul",
        polynomials.pair(),
        reference=multiplied.polymul,
        domain=polynomials.coefficients,
    ),
    *polynomial("polyder", one(m=polynomials.ORDERS)),
    *polynomial("polyint", polynomials.polyint),
    *polynomial(
        "polydiv",
        polynomials.polydiv,
        reference=multiplied.polydiv,
        adapter=polydiv,
        empty=False,
        domain=Domain(-16, 16),
        shaping=polynomials.with_leading_term,
        authoritative=False,
        limited=True,
    ),
    *polynomial(
        "poly",
        polynomials.poly,
        reference=multiplied.poly,
        ranks=range(3),
        domain=Domain(-16, 16),
        limited=True,
        # A matrix goes through its eigenvalues.
        differs=[DEGENERATE.where(multiplied.has_a_repeated_eigenvalue)],
    ),
]
