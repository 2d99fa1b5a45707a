"""Faults of the error functions and the normal distribution."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, COMPLEX128, FLOAT, FLOAT64, DType
from fuzzops.oracle.extent import FINITE, NONFINITE, SLIGHT, ZERO, Extent
from fuzzops.suites.jax.fault import Fault, c64, c128, f16, f32, f64
from fuzzops.suites.jax.regions import rounding
from fuzzops.suites.jax.special.faults import NARROW, OLD, seen, tiny, top


def _erfc_flushes(x: Any, dtype: DType) -> Any:
    return (x > 26.5) & (x < 26.65) if dtype == FLOAT64 else (x > 9.19) & (x < 9.43)


def _in_tail(x: Any, dtype: DType) -> Any:
    return np.abs(x) > (2 if dtype in NARROW else 4)


def _square_overflows(x: Any, dtype: DType) -> Any:
    return np.abs(x) > top(dtype) ** 0.5 * 0.99


def _error_in_tail(x: Any, dtype: DType) -> Any:
    """Bound the relative error in a tail, where terms x² times the size of the result cancel."""
    return rounding(8 * np.abs(x) ** 2, dtype)


def _error_of_quadrature(h: Any, a: Any) -> Any:
    """Bound the relative error of owens_t's quadrature.

    It grows steeply as the Gaussian narrows, up to a third of the value at h a = 28.
    """
    return (h * np.fmin(np.abs(a), 1) / 22) ** 6


FAULTS = [
    Fault(
        "erfcx multiplies exp(x²) by an erfc(x) that has been flushed to zero",
        seen(
            "erfcx",
            "output",
            Call(f32(9.3)),
            _erfc_flushes,
            extent=ZERO | SLIGHT,
            dtypes=FLOAT,
            jax=OLD,
        ),
    ),
    Fault(
        "The slopes of erfcx, wofz and dawsn take 2xf(x) from its own limit, which cancels",
        seen(
            "erfcx",
            "grad",
            Call(f32(1e38)),
            lambda x, dtype: _in_tail(x, dtype) & (x > 0),
            error=_error_in_tail,
            dtypes=FLOAT,
            jax=OLD,
        ),
        seen(
            "erfcx wofz",
            "grad",
            Call(c64(1e38 + 1j)),
            _in_tail,
            error=_error_in_tail,
            dtypes=COMPLEX,
        ),
        seen("wofz dawsn", "grad", Call(f32(1e38)), _in_tail, error=_error_in_tail, dtypes=FLOAT),
    ),
    Fault(
        "wofz and the complex erfcx are NaN where z² overflows, although they vanish there",
        seen("wofz", "output", Call(c64([4e36 - 1e29j] * 16)), _square_overflows, extent=NONFINITE),
        seen(
            "erfcx",
            "output",
            Call(c64(-1e23 - 1e33j)),
            _square_overflows,
            extent=NONFINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "wofz and the complex erfcx have too few terms for 64 bits",
        seen(
            "wofz",
            "output",
            Call(c128(5.5)),
            lambda z: np.abs(z) < 200,
            dtypes=[FLOAT64, COMPLEX128],
        ),
        seen(
            "erfcx",
            "output",
            Call(c128(5.5j)),
            lambda z: np.abs(z) < 200,
            dtypes=[COMPLEX128],
        ),
    ),
    Fault(
        "fresnel's slope selects a constant where cos(πx²/2) is 0, and so loses its curvature",
        seen(
            "fresnel",
            "grad2",
            Call(f32(1)),
            lambda x, dtype: np.abs(x * x % 2 - 1) <= rounding(x * x, dtype),
            extent=FINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "log_ndtr takes the logarithm of a number near 1 until it changes method",
        seen(
            "log_ndtr",
            "output",
            Call(f32(5)),
            lambda x, dtype: (x > 2.5) & (x <= (8 if dtype == FLOAT64 else 5)),
            extent=Extent(absolute=8),
            jax=OLD,
        ),
    ),
    Fault(
        "log_ndtr's asymptotic series is too short for 64 bits",
        seen(
            "log_ndtr",
            "output",
            Call(f64(-21)),
            lambda x, series_order=3: (x <= -20) & (x > -50) & (series_order < 5),
            extent=Extent(1e-8),
            dtypes=[FLOAT64],
            jax=OLD,
        ),
    ),
    Fault(
        "log_ndtr squares x before halving it, and so overflows early",
        seen(
            "log_ndtr",
            "output",
            Call(f32(-2e19)),
            lambda x, dtype: (x < 0) & _square_overflows(x, dtype),
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "log_ndtr's slope is the exponential of a difference of two terms near -x²/2",
        seen("log_ndtr", "grad", Call(f32(-1e5)), lambda x: x < -10, error=_error_in_tail, jax=OLD),
    ),
    Fault(
        "owens_t returns float32 for 16-bit arguments",
        seen(
            "owens_t",
            "output",
            Call(f16(1), f16(0.5)),
            lambda h, a: True,
            dtypes=NARROW,
            saying="expected",
        ),
    ),
    Fault(
        "owens_t multiplies h = 0 by an infinite a, and gives NaN in place of ±1/4",
        seen(
            "owens_t",
            "output",
            Call(f32(0), f32(np.inf)),
            lambda h, a, dtype: (np.abs(h) < 4 * tiny(dtype)) & np.isinf(a),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "owens_t's slope in a is NaN where a² overflows and h² vanishes",
        seen(
            "owens_t",
            "grad",
            Call(f32(0), f32(1e20)),
            lambda h, a, dtype: _square_overflows(a, dtype) & (h * h < tiny(dtype)),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "owens_t's quadrature has 13 points, too few for the narrow bell of a large h",
        seen(
            "owens_t",
            "output",
            Call(f64(30), f64(0.875)),
            lambda h, a: (np.abs(h) * np.fmin(np.abs(a), 1) > 5) & ((a * a - 1) * h * h < 80),
            extent=Extent(0.05),
            error=_error_of_quadrature,
        ),
    ),
]
