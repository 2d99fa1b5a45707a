"""The functions of jax.scipy.linalg that build special matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from fuzzops.core.dtypes import (
    COMPLEX,
    EVERY,
    FLOAT32,
    FLOAT64,
    INEXACT,
    INT32,
    NUMBER,
    SIGNED,
    Array,
)
from fuzzops.reference.masks import masked
from fuzzops.strategies.calls import DEFAULT, FLAG
from fuzzops.strategies.jax import matrix_patterns as calls
from fuzzops.strategies.jax.matrices import ENTRIES
from fuzzops.suites.jax.differences import Difference
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.linalg.references_matrices import floating

LEADING_ZERO = Difference(
    "The companion matrix of a polynomial whose leading coefficient is 0 is unspecified.",
    "Compiled code cannot raise a ValueError.",
)
FLOAT_BINOMIALS = Difference(
    "`pascal` and `invpascal` return floats.",
    "They have no option `exact`, which is SciPy's default.",
)

_KINDS = (DEFAULT, "symmetric", "lower", "upper")
# Beyond these sides, elements overflow float32.
_LARGEST_INVERSE_HILBERT = 26
_LARGEST_PASCAL = 64


def _stacked(build: Callable[..., Array]) -> Callable[..., Array]:
    """Apply a function of vectors to each in stacks that broadcast."""

    def reference(*args: Any, **options: Any) -> Array:
        stacks = [each for each in args if isinstance(each, np.ndarray)]
        batch = np.broadcast_shapes(*(each.shape[:-1] for each in stacks))
        stacks = [np.broadcast_to(each, batch + each.shape[-1:]) for each in stacks]
        built = [
            build(*(each[at] for each in stacks), *args[len(stacks) :], **options)
            for at in np.ndindex(batch)
        ]
        return np.reshape(built, batch + built[0].shape)

    return reference


def _of_polynomial(build: Callable[[Array], Array]) -> Callable[[Array], Array]:
    def reference(a: Array) -> Array:
        lacking = a[..., :1] == 0
        return masked(_stacked(build)(np.where(lacking, 1, floating(a))), lacking[..., None])

    return reference


def _fiedler_companion(a: Array) -> Array:
    """SciPy returns a vector for a constant polynomial."""
    return np.reshape(scipy.linalg.fiedler_companion(a), (a.size - 1,) * 2)


def _fiedler(a: Array) -> Array:
    """Subtract the smaller of two reals from the larger, since unsigned differences wrap."""
    rows, columns = a[..., None], a[..., None, :]
    if a.dtype.kind == "u":
        return np.asarray(np.maximum(rows, columns) - np.minimum(rows, columns))
    return np.asarray(np.abs(rows - columns))


def _rounded(build: Callable[..., Array]) -> Callable[..., Array]:
    return lambda n, **options: build(n, exact=True, **options).astype(FLOAT64)


def _dft(n: int, scale: str | None = None, dtype: Any = None) -> Array:
    norm: Any = {None: "backward", "sqrtn": "ortho", "n": "forward"}[scale]
    return np.fft.fft(np.eye(n), norm=norm)


arranged = family("jax.scipy.linalg", exact=True)
computed = family("jax.scipy.linalg", domain=ENTRIES)
constant = family("jax.scipy.linalg", dtypes=[FLOAT32])

FUNCTIONS = [
    *arranged("block_diag", calls.blocks, EVERY),
    *arranged("toeplitz", calls.column_and_row, EVERY, _stacked(scipy.linalg.toeplitz)),
    *arranged("hankel", calls.column_and_row, EVERY, _stacked(scipy.linalg.hankel)),
    *arranged("circulant", calls.vectors(1), EVERY, _stacked(scipy.linalg.circulant)),
    *arranged("leslie", calls.leslie, NUMBER, _stacked(scipy.linalg.leslie)),
    *arranged(
        "convolution_matrix",
        calls.convolution_matrix,
        NUMBER,
        _stacked(scipy.linalg.convolution_matrix),
    ),
    *arranged("hadamard", calls.hadamard, (*SIGNED, *INEXACT)),
    *computed(
        "companion",
        calls.vectors(2),
        (*INEXACT, INT32),
        _of_polynomial(scipy.linalg.companion),
        differs=[LEADING_ZERO],
    ),
    *computed(
        "fiedler_companion",
        calls.vectors(1),
        (*INEXACT, INT32),
        _of_polynomial(_fiedler_companion),
        differs=[LEADING_ZERO],
    ),
    *computed("fiedler", calls.vectors(1), NUMBER, _fiedler),
    *constant("hilbert", calls.of_side(40)),
    *constant("helmert", calls.of_side(40, full=FLAG)),
    *constant(
        "invhilbert",
        calls.of_side(_LARGEST_INVERSE_HILBERT),
        reference=_rounded(scipy.linalg.invhilbert),
    ),
    *constant(
        "pascal",
        calls.of_side(_LARGEST_PASCAL, kind=_KINDS),
        reference=_rounded(scipy.linalg.pascal),
        differs=[FLOAT_BINOMIALS],
    ),
    *constant(
        "invpascal",
        calls.of_side(_LARGEST_PASCAL, kind=_KINDS),
        reference=_rounded(scipy.linalg.invpascal),
        differs=[FLOAT_BINOMIALS],
    ),
    *constant("dft", calls.dft, COMPLEX, _dft),
]
