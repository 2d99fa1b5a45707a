"""Faults of the hypergeometric and Legendre functions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import gammaln

from fuzzops.core.case import Call
from fuzzops.core.dtypes import DType
from fuzzops.oracle.extent import ANY, NONFINITE, OUT_OF_RANGE, SAME_SIGN, Extent
from fuzzops.suites.jax.fault import Fault, bf16, f32, f64, i32
from fuzzops.suites.jax.regions import rounding
from fuzzops.suites.jax.special.faults import NARROW, eps, log_top, seen, top

_MOST_TERMS = 250


def _is_cut_off(above: Sequence[Any], below: Any, x: Any, dtype: DType) -> Any:
    """Mark where the terms of the series still matter shortly before the 250th, its last."""

    def log_term(k: int) -> Any:
        rising = sum(gammaln(each + k) - gammaln(each) for each in above)
        return rising - gammaln(below + k) + gammaln(below) - gammaln(k + 1) + k * np.log(x)

    return log_term(220) > np.max([log_term(k) for k in (1, 10, 40, 100)], 0) + np.log(eps(dtype))


def _is_expanded_at_one(a: Any, b: Any, c: Any, x: Any, dtype: DType) -> Any:
    excess = c - a - b
    is_whole = np.abs(excess - np.rint(excess)) < eps(dtype) * (50 + a + b + c)
    return (x == 1) | ((x > 0.9) & is_whole)


def _slope_has_long_tail(a: Any, b: Any, c: Any, x: Any) -> Any:
    """Mark where the series for a derivative in a parameter drops a tail that matters.

    The dropped terms shrink by a factor of x at best, and each is weighted by a harmonic sum.
    """
    return (1 / np.fmin(np.fmin(a, b), c) + 5) / (1 - x) > 100


def _error_of_slope(a: Any, b: Any, c: Any, x: Any, dtype: DType) -> Any:
    """Bound the relative error from truncating the series for a derivative in a parameter.

    The series ends at its last term, or where the value's terms fall below the rounding error.
    """
    return 4 * np.abs(x) ** _MOST_TERMS + rounding(1 / np.fmin(np.fmin(a, b), c) / (1 - x), dtype)


def _points(*values: float) -> Call:
    return Call(*map(f32, values))


def _terms(above: Sequence[Any], below: Any, x: Any) -> Any:
    """Return all the terms after the first that JAX may sum, along a new last axis."""
    k = np.arange(_MOST_TERMS)
    rising = math.prod(each[..., None] + k for each in above)
    return np.cumprod(rising / (below[..., None] + k) * x[..., None] / (k + 1), -1)


def _error_of_cut(above: Sequence[Any], below: Any, x: Any) -> Any:
    """Bound the relative error from truncating the series.

    A geometric series bounds the tail, unless the terms still grow.
    """
    terms = _terms(above, below, x)
    ratio = np.fmax(terms[..., -1] / terms[..., -2], x if len(above) > 1 else 0)
    return 4 * terms[..., -10] / np.fmax(1 - ratio, 0) / (1 + terms.sum(-1))


def _error_after_euler(a: Any, b: Any, c: Any, x: Any, dtype: DType) -> Any:
    terms = _terms([c - a, c - b], c, x)
    cancellation = (1 + np.abs(terms).sum(-1)) / (1 + terms.sum(-1))
    return rounding(cancellation * (4 + a + b), dtype)


def _error_of_taking_whole(a: Any, b: Any, c: Any, x: Any) -> Any:
    """Bound the relative error from rounding c - a - b to an integer.

    The result has the factor (1 - x) ** (c - a - b), and gammas of that exponent.
    """
    excess = c - a - b
    return 4 * np.abs(excess - np.rint(excess)) * (1 - np.log1p(-x))


def _logarithms_at_one(a: Any, b: Any, c: Any) -> Any:
    """Bound the total magnitude of the logarithms of the gammas multiplied near x = 1."""
    return 4 * sum(
        np.abs(gammaln(each)) for each in (a, b, c, np.abs(c - a) + 1, np.abs(c - b) + 1)
    )


FAULTS = [
    Fault(
        "From x = 100, hyp1f1 uses an expansion that diverges or overflows for most a and b",
        seen(
            "hyp1f1",
            "output",
            _points(1, 200, 100),
            lambda a, b, x, dtype: (
                (x >= 100)
                & (a != 0)
                & (a != b)
                & (
                    (np.fmax(a, b) > 5)
                    | (x - np.log(np.fmin(b, 1)) > log_top(dtype) - 9)
                    | (np.fmin(a, b) < 1e-20)
                )
            ),
            extent=ANY,
        ),
    ),
    Fault(
        "The hypergeometric series stop after 250 terms, whether or not they have converged",
        seen(
            "hyp1f1",
            "output",
            Call(f64(900), f64(1), f64(60)),
            lambda a, b, x, dtype: (x < 100) & _is_cut_off([a], b, x, dtype),
            error=lambda a, b, x: _error_of_cut([a], b, x),
        ),
        seen(
            "hyp1f1",
            "grad",
            Call(f64(1), f64(2), f64(300)),
            lambda a, b, x, dtype: (x >= 100) | _is_cut_off([a], b, x, dtype),
            extent=ANY,
        ),
        seen(
            "hyp2f1",
            "output",
            _points(1, 1, 1.5, 0.9921875),
            lambda a, b, c, x, dtype: _is_cut_off([a, b], c, x, dtype),
            error=lambda a, b, c, x: _error_of_cut([a, b], c, x),
        ),
    ),
    Fault(
        "hyp1f1's series stops at the first small term, although later ones grow",
        seen(
            "hyp1f1",
            "output",
            _points(1e-10, 1, 50),
            lambda a, b, x, dtype: (a * x / b < 2 * eps(dtype)) & (x > b),
            extent=SAME_SIGN | NONFINITE,
        ),
    ),
    Fault(
        "The series for a slope in a parameter stops by the value's terms, which are far smaller",
        seen(
            "hyp1f1",
            "grad",
            _points(1e-10, 1, 10),
            lambda a, b, x, dtype: np.fmin(a, b) < (0.25 if dtype in NARROW else 0.05),
            extent=ANY,
        ),
        seen(
            "hyp2f1",
            "grad",
            _points(0.0625, 1, 4, 0.999),
            _slope_has_long_tail,
            error=_error_of_slope,
        ),
    ),
    Fault(
        "hyp2f1 is 1 if a or b is 0, but its slope multiplies that 0 by a series that diverges",
        seen(
            "hyp2f1",
            "grad",
            _points(0, 0.5, 1.25, 2),
            lambda a, b, c, x: (a * b == 0) & (np.abs(x) >= 1),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "hyp2f1 applies Euler's transformation where c - a - b ≤ -1, and the new series cancels",
        seen(
            "hyp2f1",
            "output",
            _points(30.5, 1.25, 2, 0.75),
            lambda a, b, c, x: (c - a - b <= -1) & (np.fmax(a, b) > c) & (x > 0),
            error=_error_after_euler,
        ),
    ),
    Fault(
        "hyp1f1's first term overflows in a / b, before x scales it down",
        seen(
            "hyp1f1",
            "output",
            _points(100, 1e-37, 0.001),
            lambda a, b, x, dtype: a / b > 0.99 * top(dtype),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "hyp2f1's formulas for x near 1 multiply gammas of its parameters, which lose their digits",
        seen(
            "hyp2f1",
            "output",
            _points(3.5, 0.5, 104, 0.984375),
            _is_expanded_at_one,
            extent=OUT_OF_RANGE,
            error=lambda a, b, c, x, dtype: rounding(_logarithms_at_one(a, b, c), dtype),
        ),
    ),
    Fault(
        "Near x = 1, hyp2f1 takes c - a - b for a whole number within 50 ulps, which 16 bits feel",
        seen(
            "hyp2f1",
            "output",
            Call(*map(bf16, (1.3, 0.8, 1.4, 0.95))),
            _is_expanded_at_one,
            error=_error_of_taking_whole,
            dtypes=NARROW,
        ),
    ),
    Fault(
        "hyp2f1's first term adds 1 to each parameter and takes it away again",
        seen(
            "hyp2f1",
            "output",
            _points(0.25, 0.5, 1e-6, 0.25),
            lambda a, b, c, x, dtype: (
                (np.fmin(np.fmin(a, b), c) < (1 if dtype in NARROW else 0.05))
                & (np.sign(a) * np.sign(b) * np.sign(x) > 0)
            ),
            error=lambda a, b, c, x, dtype: rounding(1 / np.fmin(np.fmin(a, b), c), dtype),
        ),
    ),
    Fault(
        "The series of hyp2f1 are summed in 16 bits",
        seen(
            "hyp2f1",
            "output",
            Call(bf16(0.5), bf16(0.5), bf16(1.25), bf16(0.9375)),
            lambda a, b, c, x: x * np.fmax(a * b / c, 1) > 0.25,
            extent=NONFINITE | Extent(0.35),
            error=lambda a, b, c, x, dtype: rounding(
                1 / (1 - x) / np.fmin(np.fmin(a, b), np.fmin(c, 1)), dtype
            ),
            dtypes=NARROW,
        ),
    ),
    Fault(
        "sph_harm_y takes sin θ from √(1 - cos² θ), which cancels near the poles",
        seen(
            "sph_harm_y",
            "output",
            Call(i32([1]), i32([1]), f32([1e-4]), f32([0]), n_max=1),
            lambda n, m, theta, phi: (m != 0) & (np.sin(theta) < 0.25),
            error=lambda n, m, theta, phi, dtype: rounding(
                (1 + np.abs(m)) / np.sin(theta) ** 2, dtype
            ),
        ),
        seen(
            "sph_harm_y",
            "grad",
            Call(i32([1]), i32([0]), f32([1e-4]), f32([0]), n_max=1),
            lambda n, m, theta, phi: np.sin(theta) < 0.25,
            error=lambda n, m, theta, phi, dtype: rounding(
                (1 + np.abs(m)) / np.sin(theta) ** 2, dtype
            ),
        ),
    ),
    Fault(
        "sph_harm_y indexes the angles by the length of n, and so repeats the first one",
        seen(
            "sph_harm_y",
            "output",
            Call(i32([1]), i32([0]), f32([1, 2]), f32([0, 0]), n_max=1),
            lambda n, m, theta, phi: (n.size == 1) & (n > 0) & (theta.size > 1),
            error=lambda n, m, theta, phi: (m != 0) & (np.sin(theta.flat[0]) < 0.25),
            gives=lambda n, m, theta, phi: Call(n, m, np.full_like(theta, theta.flat[0]), phi),
        ),
    ),
]
