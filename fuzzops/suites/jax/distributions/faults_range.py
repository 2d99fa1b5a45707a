"""Faults of the distributions in which an intermediate result overflows or underflows."""

from typing import Any

import numpy as np
from numpy import inf

from fuzzops.oracle.extent import ANY, NONFINITE, OUT_OF_RANGE, SAME_SIGN, ZERO, Extent
from fuzzops.suites.jax.distributions.points import Point, seen
from fuzzops.suites.jax.fault import Fault
from fuzzops.suites.jax.special.faults import COTANGENT, LATEST, NEW, OLD

_NEARLY_FLUSHED = 64  # times the least normal number: a factor of a tail may be that much smaller


def _tail_underflows(p: Point) -> Any:
    return p.logarithm < np.log(_NEARLY_FLUSHED * p.tiny)


def _square_leaves_range(p: Point) -> Any:
    if p.name != "norm":
        return p.z**2 / np.fmin(p.a, 1) > p.top / 2
    largest = np.fmax(np.fmax(p.z**2, p.offset**2), 2 * np.pi * p.scale**2)
    return (largest > p.top / 2) | (p.scale**2 < p.tiny)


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
    steep = np.log(factors) if p.name.startswith(("gumbel", "gennorm")) else np.log(COTANGENT)
    return np.fmax(_growing_term(p) + steep, np.log(factors)) > np.log(p.top)


def _is_not_inside(p: Point) -> Any:
    return (p.z <= 0) | ((p.z >= 1) & (p.name == "beta"))


FAULTS = [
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
        "A log density squares the point or the scale, which leaves the range long before it does",
        *seen(
            "output",
            _square_leaves_range,
            {
                "cauchy: logpdf": (1e20,),
                "t: logpdf": (1e20, 3),
                "norm: logpdf pdf": (1e20, 0, 1e20),
            },
            extent=OUT_OF_RANGE,
            error=lambda p: p.scale**2 < p.tiny,
        ),
        *seen(
            "grad",
            lambda p: (p.z / p.scale) ** 2 > p.top / COTANGENT,
            {"norm: logpdf": (3e8, 0, 1e-6)},
            extent=NONFINITE,
        ),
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
            lambda p: _z_underflows(p) & (p.offset < 0),
            {"uniform: logpdf pdf": (-1e-37, 0, 32)},
            extent=ANY,
            jax=NEW,
        ),
    ),
    Fault(
        "pareto.ppf overflows in its power, before a small scale multiplies it",
        *seen(
            "output",
            lambda p: -np.log1p(-p.x) / p.a > np.log(p.top / 2),
            {"pareto: ppf": (0.5, 2**-7, 0, 2**-10)},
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
        *seen(
            "grad",
            _slope_overflows,
            {
                "norm cauchy expon laplace logistic: pdf": (inf, 0, 1),
                "gumbel_l: pdf cdf logcdf sf": (100,),
                "gumbel_r: pdf cdf sf logsf": (-100,),
                "gumbel_l: logsf": (-inf, 0, 1),
                "gumbel_r: logcdf": (inf, 0, 1),
                "gennorm: pdf cdf": (3, 100),
                "t pareto: pdf": (inf, 3, 0, 1),
                "gamma chi2: pdf": (-inf, 3, 0, 1),
                "gamma chi2 pareto: cdf sf logsf": (-inf, 3, 0, 1),
                "gamma chi2 pareto: logcdf": (inf, 3, 0, 1),
                "beta: pdf cdf sf logsf": (-inf, 2, 2, 0, 1),
                "beta: logcdf": (inf, 2, 2, 0, 1),
            },
            extent=OUT_OF_RANGE,
        ),
        *seen(
            "grad",
            _slope_overflows,
            {
                "expon norm laplace logistic uniform: cdf": (3e38, 0, 0.5),
                "expon norm: logcdf": (3e38, 0, 0.5),
                "expon norm logistic: sf": (-3e38, 0, 0.5),
                "expon norm: logsf": (-3e38, 0, 0.5),
            },
            extent=OUT_OF_RANGE,
            jax=NEW,
        ),
    ),
    Fault(
        "Outside its support or on the edge, a distribution's gradient is NaN, from the formula "
        "that it discards",
        *seen(
            "grad",
            _is_not_inside,
            {
                "beta: pdf": (-1, 3, 3),
                "gamma chi2: pdf": (0, 8),
                "gamma: sf logsf": (-1, 0.5),
            },
            extent=NONFINITE,
        ),
        *seen(
            "grad",
            lambda p: p.standard("pmf") < 4 * p.tiny,
            {
                "bernoulli geom: pmf": (-3e38, 0.99),
                "poisson: pmf": (-3e38, 0.01),
                "binom nbinom: pmf": (-3e38, 2, 0.99),
            },
            extent=NONFINITE | ZERO,
            jax=NEW,
        ),
        *seen(
            "grad",
            lambda p: p.z < 0,
            {"pareto: pdf cdf sf logsf": (-1, 0.5)},
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
]
