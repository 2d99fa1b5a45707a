"""Faults of the distributions in which an intermediate result overflows or underflows."""

from typing import Any

import numpy as np

from fuzzops.oracle.extent import ANY, NONFINITE, OUT_OF_RANGE, SAME_SIGN, Extent
from fuzzops.suites.jax.distributions.points import Point, seen
from fuzzops.suites.jax.distributions.references import QUANTILES
from fuzzops.suites.jax.fault import Fault, f16
from fuzzops.suites.jax.special.faults import COTANGENT, LATEST, NEW, OLD

_NEARLY_FLUSHED = 64  # times the least normal number: a factor of a tail may be that much smaller


def _tail_underflows(p: Point) -> Any:
    return p.logarithm < np.log(_NEARLY_FLUSHED * p.tiny)


def _square_leaves_range(p: Point) -> Any:
    if p.name != "norm":
        return p.z**2 / np.fmin(p.a, 1) > p.top / 2
    largest = np.fmax(np.fmax(p.z**2, p.offset**2), 2 * np.pi * p.scale**2)
    return (largest > p.top / 2) | (p.scale**2 < p.tiny)


def _squared_scale_leaves_range(p: Point) -> Any:
    product = np.pi * p.a * p.scale**2
    return (product > p.top / 2) | (np.fmin(product, p.scale**2) < p.tiny)


def _z_overflows(p: Point) -> Any:
    return np.isfinite(p.x) & (np.abs(p.z) > p.top)


def _z_underflows(p: Point) -> Any:
    return (p.offset != 0) & (np.fmin(np.abs(p.z) / 2, np.abs(p.offset)) < p.tiny)


def _growing_term(p: Point) -> Any:
    """Return the logarithm of the formula's fastest growing term."""
    log_z = np.log(np.abs(p.z))
    steep = {"gumbel_l": p.z, "gumbel_r": -p.z, "gennorm": p.a * log_z}
    squares = p.name in ("norm", "cauchy", "t")
    return np.fmax(steep.get(p.name, 0), log_z * (2 if squares else 1))


def _slope_overflows(p: Point) -> Any:
    """Mark where that term, or a factor of its derivative, is near the end of the range."""
    factors = np.fmax(np.abs(p.offset), 1) * np.fmax(1 / p.scale, 1) ** 2 * COTANGENT
    factors = factors * (np.fmax(p.a, 1) if p.name == "gennorm" else 1)  # its exponent
    steep = np.log(factors) if p.name.startswith(("gumbel", "gennorm")) else np.log(COTANGENT)
    return np.fmax(_growing_term(p) + steep, np.log(factors)) > np.log(p.top)


def _is_not_inside(p: Point) -> Any:
    if p.method in QUANTILES:
        return (p.x <= 0) | (p.x >= 1)
    low, high = p.ends
    is_cusp = (p.z == 0) & (p.name == "gennorm")  # It takes a power of |x|.
    return (p.z <= low) | (p.z >= high) | is_cusp


def _quantile_overflows(p: Point) -> Any:
    return ~_is_not_inside(p) & (np.abs(p.standard(p.method)) > p.top / 2)


def _slope_leaves_range(p: Point) -> Any:
    """Mark where the square of z or of x - loc, over that of the scale, is out of range.

    The quotient rule and the slope of a power or a logarithm all pass through that.
    """
    logarithms = [np.abs(np.log(np.abs(each))) for each in (p.z, p.offset)]
    size = 2 * (np.fmax(*logarithms) + np.abs(np.log(p.scale)))
    if p.name == "t":  # It divides the square by its degrees of freedom too.
        size = size - 2 * np.log(np.fmin(p.a, 1))
    return (p.offset != 0) & (size > -np.log(p.tiny * COTANGENT))


def _has_a_flushed_interval(p: Point) -> Any:
    """Mark where the support, or the tail of a point inside it, is narrow enough to be flushed."""
    is_tail = p.method.endswith(("cdf", "sf")) & (p.method != "isf") & (p.z > p.a) & (p.z < p.b)
    width = np.where(is_tail, np.fmin(p.z - p.a, p.b - p.z), p.b - p.a)
    return width < _NEARLY_FLUSHED * p.tiny


FAULTS = [
    Fault(
        "XLA's CPU backend fuses the last product of an exp into a sum, so that an exp which "
        "should overflow counts as 3.7e38",
        *seen(
            "output",
            lambda p: np.abs(p.z) > p.top / 16,
            {"gumbel_l: logpdf": (1e38,), "gumbel_r: logpdf": (-1e38,)},
            extent=NONFINITE,
            jax=OLD,
            devices=("cpu",),
        ),
    ),
    Fault(
        "logcdf and logsf take the logarithm of a tail that has underflowed",
        *seen(
            "output",
            _tail_underflows,
            {
                "gamma chi2: logsf": (300, 2),
                "gamma chi2: logcdf": (0.5, 100),
                "beta: logcdf": (0.125, 100, 1),
                "beta: logsf": (0.875, 1, 100),
                "gumbel_l: logcdf": (-100,),
                "gumbel_r: logsf": (100,),
            },
            extent=OUT_OF_RANGE | Extent(0.1),
            echo=ANY,
        ),
        *seen(
            "output",
            _tail_underflows,
            {"cauchy: logcdf": (-2e38,), "cauchy: logsf": (2e38,)},
            extent=NONFINITE,
            jax=LATEST,
        ),
        *seen("grad", _tail_underflows, {"gumbel_l: cdf": (-100,)}, extent=NONFINITE),
    ),
    Fault(
        "A density is the exponential of its logarithm, so its slope underflows where it does",
        *seen(
            "grad",
            _tail_underflows,
            {"geom *: pmf pdf": (1, 1.1754944e-38)},
            extent=OUT_OF_RANGE,
        ),
    ),
    Fault(
        "A log density squares the point or the scale, which leaves the range long before it does",
        *seen(
            "output",
            _square_leaves_range,
            {
                "cauchy: logpdf pdf": (1e20,),
                "t: logpdf pdf": (1e20, 3),
                "norm: logpdf pdf": (1e20, 0, 1e20),
            },
            extent=OUT_OF_RANGE,
            error=lambda p: p.scale**2 < p.tiny,
        ),
        *seen(
            "output",
            _squared_scale_leaves_range,
            {"t: logpdf pdf": (0, 3, 0, 1e19)},
            extent=ANY,
            jax=OLD,
        ),
        *seen(
            "output",
            lambda p: p.z**2 > p.top / 2,
            {"norm: logcdf": (-2e19,), "norm: logsf": (2e19,)},
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "A distribution's gradient passes through the square of a huge or tiny z, and loses a term",
        *seen("grad", _slope_leaves_range, {"cauchy *: logpdf *": (2e13, 0, 1.1e-6)}, extent=ANY),
    ),
    Fault(
        "A distribution is NaN or loses its tail where (x - loc) / scale overflows",
        *seen(
            "output",
            _z_overflows,
            {
                "gamma chi2: pdf logpdf": (3e38, 4, 0, 0.75),
                "gumbel_l: pdf": (3e38, 0, 0.5),
                "gumbel_r: pdf": (-3e38, 0, 0.5),
                "pareto: logpdf logsf sf cdf logcdf": (3e38, 0.01, 0, 0.5),
            },
            extent=NONFINITE | SAME_SIGN,
        ),
    ),
    Fault(
        "A distribution takes a point for the end of its support if (x - loc) / scale underflows",
        *seen(
            "output",
            _z_underflows,
            {
                "gamma chi2: logpdf pdf cdf logcdf sf logsf": (1e-36, 0.01, 0, 1000),
                "beta: logpdf pdf cdf logcdf sf logsf": (1e-36, 0.01, 1, 0, 1000),
                "expon: logcdf": (1e-36, 0, 1000),
            },
            extent=ANY,
        ),
        *seen(
            "output",
            lambda p: _z_underflows(p) & (np.fmin(np.abs(p.a), np.abs(p.b)) < p.tiny),
            {"truncnorm: logcdf logsf logpdf pdf": (1e-36, 0, 1, 0, 1000)},
            extent=ANY,
        ),
        *seen(
            "output",
            lambda p: _z_underflows(p) & (p.offset < 0),
            {"uniform: logpdf pdf": (-1e-37, 0, 32)},
            extent=ANY,
            jax=NEW,
        ),
    ),
    Fault(
        "truncnorm loses the mass of an interval whose width is subnormal",
        *seen(
            "output",
            _has_a_flushed_interval,
            {"truncnorm: cdf *": (1.2e-38, 1.18e-38, 1.22e-38)},
            extent=ANY,
        ),
    ),
    Fault(
        "A quantile overflows in its standard form, before a small scale multiplies it",
        *seen(
            "output",
            _quantile_overflows,
            {"pareto *: ppf isf": (0.5, 2**-7, 0, 2**-10)},
            extent=NONFINITE,
        ),
        *seen(
            "output",
            _quantile_overflows,
            {"cauchy: ppf": (2e-6, 0, 0.008)},
            pinned_in=f16,
            extent=NONFINITE,
            jax=NEW,
        ),
        *seen(
            "grad",
            lambda p: -np.log1p(-p.x) * (1 + 1 / p.a) - 2 * np.log(p.a) > np.log(p.top / COTANGENT),
            {"pareto: ppf": (0.22222222, 0.00285, 0, 1e-6)},
            extent=NONFINITE,
        ),
    ),
    Fault(
        "gennorm.cdf is 1/2 where |x|^β underflows, though it grows like x there",
        *seen(
            "output",
            lambda p: (p.x != 0) & (np.abs(p.x) ** p.a < p.tiny),
            {"gennorm: cdf": (0.25, 100)},
            extent=SAME_SIGN,
            echo=ANY,
        ),
    ),
    Fault(
        "Far out in a tail, a distribution's gradient multiplies 0 by a term that has overflowed",
        *seen("grad", _slope_overflows, {"gumbel_l *: pdf *": (100,)}, extent=OUT_OF_RANGE),
    ),
    Fault(
        "Outside its support or on the edge, a distribution's gradient is NaN, from the formula "
        "that it discards",
        *seen("grad", _is_not_inside, {"beta *: pdf *": (-1, 3, 3)}, extent=NONFINITE),
    ),
]
