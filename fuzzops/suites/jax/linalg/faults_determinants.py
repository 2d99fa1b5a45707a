"""Faults of det and slogdet."""

from collections.abc import Callable

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import Array, DType, finfo
from fuzzops.oracle.extent import ANY, FINITE, OUT_OF_RANGE, Extent
from fuzzops.suites.jax.fault import Fault, Seen, f32
from fuzzops.suites.jax.linalg.faults_factorizations import working
from fuzzops.suites.jax.linalg.references_matrices import (
    conditioned_beyond,
    floating,
    singular_values,
)
from fuzzops.suites.jax.regions import rounding

_DET = "jax.numpy.linalg.det jax.scipy.linalg.det"


def _is_singular(a: Array, dtype: DType) -> Array:
    return conditioned_beyond(a, 1 / (64 * float(finfo(working(dtype)).eps)))


def _leading_pivots_fail(a: Array, dtype: DType) -> Array:
    overflows = singular_values(a)[..., :-1].prod(-1) > float(finfo(working(dtype)).max) / 64
    return np.asarray(_is_singular(a[..., :-1], dtype) | overflows)


def _squared_pivots_leave_range(a: Array, dtype: DType) -> Array:
    """Mark the matrices where the squared product of all pivots but the last leaves the range.

    That product is the volume spanned by their columns, or somewhat less.
    """
    info, volume = finfo(working(dtype)), singular_values(a[..., :-1]).prod(-1)
    outside = (volume > float(info.max) ** 0.5 / 8) | (volume < float(info.tiny) ** 0.5 * 1024)
    return np.asarray(outside)[..., None, None]


def _by_lu(
    check: str, zero: int, where: Callable[[Array, DType], Array], extent: Extent
) -> list[Seen]:
    """Describe a fault in the derivative that det takes through an LU factorization.

    Each pinned matrix is an identity with a 0 at index `zero`. Up to JAX 0.10.2, sizes 2 and 3 have
    rules of their own.
    """

    def seen(sides: range, jax: str) -> Seen:
        def region(a: Array, dtype: DType) -> Array:
            return np.asarray(a.shape[-1] in sides and where(a, dtype)[..., None, None])

        pinned = Call(f32(np.diag(np.arange(sides[0]) != zero % sides[0])))
        return Seen(_DET, check, pinned, region, extent=extent, jax=jax)

    return [seen(range(4, 2**31), ""), seen(range(2, 4), ">0.10.2")]


def _outweighed(a: Array, dtype: DType) -> Array:
    """Mark the 3-by-3 matrices whose products of three elements cancel badly, or overflow.

    The products then dwarf the error that rounding the matrix would explain.
    """
    if a.shape[-1] != 3:
        return np.asarray(False)
    s = singular_values(a)
    overflows = s[..., 0] ** 3 > float(finfo(working(dtype)).max)
    return np.asarray((s[..., 0] > 30 * s[..., 1]) | overflows)


def _products_leave_range(a: Array, dtype: DType, method: str = "lu") -> Array:
    if a.shape[-1] != 2 or method == "qr":
        return np.asarray(False)
    info = finfo(working(dtype))
    largest = np.abs(floating(a[..., 0, :]) * a[..., 1, ::-1]).max(-1)
    vanishes = (largest > 0) & (largest < float(info.tiny) / float(info.eps))
    return np.asarray((largest > float(info.max) / 2) | vanishes)


def _error_of_products(a: Array, dtype: DType) -> Array:
    s = singular_values(a)
    return np.asarray(rounding(s[..., 0] ** 3 / s.prod(-1), working(dtype)))


FAULTS = [
    Fault(
        "The gradient of det is set to 0 if the pivots before the last multiply to 0 or overflow",
        *_by_lu("grad", 0, _leading_pivots_fail, OUT_OF_RANGE),
    ),
    Fault(
        "The second derivative of det divides by the pivots, so it fails at a singular matrix",
        *_by_lu("grad2", -1, _is_singular, ANY),
    ),
    Fault(
        "The second derivative of det squares a product of pivots, which leaves the range",
        Seen(_DET, "grad2", Call(f32(48 * np.eye(13))), _squared_pivots_leave_range, extent=ANY),
    ),
    Fault(
        "The derivative of det looks up the last pivots of a matrix that has none",
        Seen(
            _DET,
            "crash",
            Call(f32(np.ones((0, 0)))),
            lambda a: a.shape[-1] == 0,
            saying="out of bounds",
            during="grad",
        ),
    ),
    Fault(
        "det expands a matrix of side 3 into six products, which cancel or overflow",
        Seen(
            _DET,
            "output",
            Call(f32(100_000 + np.diag([0, 8, 8]))),
            _outweighed,
            extent=OUT_OF_RANGE,
            error=_error_of_products,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "slogdet forms the determinant of a matrix of side 2, which may overflow or underflow",
        Seen(
            "jax.numpy.linalg.slogdet",
            "output",
            Call(f32([[1e20, 0], [0, 1e20]])),
            _products_leave_range,
            extent=OUT_OF_RANGE,
        ),
        Seen(
            "jax.numpy.linalg.slogdet",
            "grad",
            Call(f32([[1e20, 0], [0, 1e20]]), method="qr"),
            lambda a, dtype, method="lu": method == "qr" and _products_leave_range(a, dtype),
            extent=OUT_OF_RANGE,
            echo=FINITE,
        ),
    ),
]
