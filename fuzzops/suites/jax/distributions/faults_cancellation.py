"""Faults of the distributions in which digits cancel, or a series is cut short."""

from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT16, Array
from fuzzops.oracle.extent import FINITE, GROSS, NONFINITE, Extent
from fuzzops.suites.jax.distributions.points import Point, paths, seen
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f16, f32, f64, i32
from fuzzops.suites.jax.regions import eps, rounding, tiny, top
from fuzzops.suites.jax.special.faults import EARLIER, LATEST, OLD


def _log_terms(p: Point) -> Any:
    """Return the total magnitude of the terms of a log density that is made of log gammas."""
    counted = [*p.shapes, *([] if p.name in ("beta", "t") else [np.abs(p.z)])]
    own = np.nan_to_num(np.abs(p.logarithm), posinf=0) * (not p.method.startswith("log"))
    return np.fmin(own, -np.log(p.tiny)) + 2 * sum((x + 1) * np.log(x + 3) for x in counted)


def _log_gammas(alpha: Any) -> Any:
    """Return the total magnitude of the log gammas of some shapes and of their sum."""
    return 2 * (alpha.sum() + 1) * np.log(alpha.sum() + 3)


def _loses_half(size: Any, dtype: Any) -> Any:
    return rounding(size, dtype) > eps(dtype) ** 0.5


def _error_of_log_terms(p: Point) -> Any:
    size = _log_terms(p)
    error = rounding(size, p.dtype)
    error = error / np.abs(p.logarithm) if p.method.startswith("log") else error
    return np.where(size > p.top, GROSS, error)


def _cancelling(size: Any, pins: Any, **options: Any) -> list[Seen]:
    """Describe a formula whose rounding errors count `size` times in its density or tail."""
    return seen(
        "output",
        lambda p: _loses_half(size(p), p.dtype),
        pins,
        error=lambda p: p.relative(rounding(size(p), p.dtype)),
        echo=FINITE,
        **options,
    )


def _over_least_shape(p: Point) -> Any:
    """Return the largest term of a digamma's argument, over the least positive shape."""
    positive = p.shapes[1:] if p.name == "betabinom" else p.shapes[:1]
    return (1 + np.abs(p.z) + sum(p.shapes)) / np.minimum.reduce(np.broadcast_arrays(*positive))


def _over_distance_from_one(p: Point) -> Any:
    """Return the change of a tail per change of 1 - z. It is unbounded where z is all lost."""
    hazard = np.exp(p.standard("logpdf") - p.logarithm)
    is_lost = (p.z > 0) & (p.z < p.eps) & _loses_half(hazard, p.dtype)
    return np.where(is_lost, np.inf, np.where(p.z < 0.5, hazard, 0))


def _intervals(p: Point) -> Array:
    """Stack the lower ends of the intervals whose masses truncnorm takes, and the upper ones.

    Those above 0 are mirrored.
    """
    a, z, b = np.broadcast_arrays(p.a, np.clip(p.z, p.a, p.b), p.b)
    is_whole = p.method.endswith("pdf") | (z == a) | (z == b)
    low = np.stack([a, np.where(is_whole, a, z), a])
    high = np.stack([b, b, np.where(is_whole, b, z)])
    return np.where(low > 0, [-high, -low], [low, high])


def _masses(p: Point) -> Any:
    low, high = _intervals(p)
    return ndtr(high) - ndtr(low)


def _over_masses(p: Point) -> Any:
    """Return how many times the rounding of the tails, or their logarithms, counts in a mass."""
    low, high = log_ndtr(_intervals(p))
    return np.max((1 - high) / np.abs(np.expm1(low - high)), 0)


def _over_tail(p: Point) -> Any:
    return np.exp(-p.logarithm)


FAULTS = [
    Fault(
        "A log density adds log gammas and products far larger than itself, which cancel or "
        "overflow",
        *seen(
            "output",
            lambda p: _loses_half(_log_terms(p), p.dtype),
            {
                "gamma chi2: logpdf pdf": (1e6, 1e6),
                "beta: pdf logpdf": (0.5, 1e6, 1e6),
                "poisson: logpmf pmf": (i32(10**6), 1e6),
                "binom nbinom: pmf logpmf": (i32(1), i32(10**6), 1e-6),
                "betabinom: logpmf pmf": (i32(3), i32(6), 1e6, 1e6),
            },
            error=_error_of_log_terms,
            echo=FINITE,
        ),
        *seen(
            "output",
            lambda p: _loses_half(_log_terms(p), p.dtype),
            {"t: logpdf pdf": (1, 1e6)},
            error=_error_of_log_terms,
            echo=FINITE,
            jax=OLD,
        ),
        Seen(
            paths("dirichlet: pdf logpdf"),
            "output",
            Call(bf16([0.2, 0.2, 0.2, 0.15, 0.1]), bf16([388] * 6)),
            lambda x, alpha, dtype: _loses_half(_log_gammas(alpha), dtype),
            error=lambda x, alpha, dtype: rounding(_log_gammas(alpha), dtype),
            echo=FINITE,
        ),
        Seen(
            paths("poisson: entropy"),
            "output",
            Call(f16(84)),
            lambda mu, loc=0, *, dtype: (mu < 100) & _loses_half(mu * np.log(mu + 3), dtype),
            error=lambda mu, loc=0, *, dtype: rounding(mu * np.log(mu + 3), dtype),
        ),
    ),
    Fault(
        "A log density adds a small shape to a count, whose rounding a digamma's pole magnifies",
        *seen(
            "grad",
            lambda p: _loses_half(_over_least_shape(p), p.dtype),
            {"betabinom nbinom: pmf logpmf": (i32(0), i32(1), 1e-6, 30)},
            error=lambda p: rounding(_over_least_shape(p), p.dtype),
        ),
    ),
    Fault(
        "logistic's slope at its mode is the difference of two rounded halves",
        *seen(
            "grad",
            lambda p: _loses_half(1 / p.z, p.dtype),
            {"logistic: pdf logpdf": (-4.5e-14, 0, 1e-6)},
            error=lambda p: rounding(1 / p.z, p.dtype),
        ),
    ),
    Fault(
        "logistic's slope in a tail takes a rounded probability from 1",
        *seen(
            "grad",
            lambda p: _loses_half(np.exp(np.abs(p.z)), p.dtype),
            {"logistic: cdf sf": (0.0012, 0, 1e-4)},
            error=lambda p: rounding(np.exp(np.abs(p.z)), p.dtype),
        ),
    ),
    Fault(
        "beta.sf rounds 1 - x, which loses a small x",
        *_cancelling(
            _over_distance_from_one,
            {"beta: sf logsf": (1e-8, 0.01, 1)},
        ),
        *seen(
            "grad",
            lambda p: (p.z > 0) & _loses_half(1 / p.z, p.dtype),
            {"beta: sf logsf": (1e-8, 1, 1)},
            error=lambda p: rounding(np.fmax(p.a, 1) / p.z, p.dtype),
        ),
    ),
    Fault(
        "A distribution takes a small tail from a rounded number near 1",
        *_cancelling(_over_tail, {"pareto: logcdf": (2, 1e-6)}),
        *_cancelling(_over_tail, {"expon: logcdf": (1e-8,)}, jax=OLD),
        *_cancelling(_over_tail, {"cauchy: logcdf": (-1e8,), "cauchy: logsf": (1e8,)}, jax=EARLIER),
    ),
    Fault(
        "A quantile function rounds a small probability against 1 or 1/2",
        *seen(
            "output",
            lambda p: _loses_half(1 / p.a, p.dtype) & (p.x < 0.5),
            {"pareto: ppf": (2.3e-8, 1e-6, -10, 4)},
            error=lambda p: rounding(1 / p.a, p.dtype),
            extent=FINITE,
        ),
        *seen(
            "output",
            lambda p: np.fmin(p.x, 1 - p.x) < 0.01,
            {"norm: isf": (1e-7,), "cauchy: ppf isf": (1e-8,)},
            error=lambda p: rounding(1 / np.fmin(p.x, 1 - p.x), p.dtype),
            jax=OLD,
        ),
    ),
    Fault(
        "A density rounds a small shape against 1, which leaves few digits of its slope in the "
        "scale",
        *seen(
            "grad",
            lambda p: _loses_half(1 / np.fmin(p.a, p.b), p.dtype),
            {"pareto beta chi2 gamma t: pdf logpdf": (1.5e-6, 1e-6, 0, 1e-6)},
            error=lambda p: rounding(1 / np.fmin(p.a, p.b), p.dtype),
        ),
    ),
    Fault(
        "The circular densities take a rounded cosine from 1, which a sharp peak magnifies",
        *_cancelling(lambda p: p.a, {"vonmises: pdf logpdf": (1e-3, 1e6)}),
        *_cancelling(
            lambda p: 1 / (1 + p.a**2 - 2 * p.a * np.cos(p.x)).clip(0),
            {"wrapcauchy: pdf logpdf": (0, 0.9999)},
        ),
    ),
    Fault(
        "poisson.entropy stops its sum at μ + 20 below 10, and its series after one term from 100",
        Seen(
            paths("poisson: entropy"),
            "output",
            Call(f64(100)),
            lambda mu, loc=0: ((mu > 0.5) & (mu < 10)) | ((mu >= 100) & (mu < 1e6)),
            extent=Extent(1e-5),
            echo=Extent(1e-3),
        ),
    ),
    Fault(
        "poisson.entropy has a NaN gradient where k / μ overflows in the terms that vanish",
        Seen(
            paths("poisson: entropy"),
            "grad",
            Call(f32(1.2e-38)),
            lambda mu, loc=0, *, dtype: mu < 64 * tiny(dtype),
            extent=NONFINITE,
            jax=LATEST,
        ),
    ),
    Fault(
        "poisson.entropy has a NaN gradient for a small or large μ, from terms that underflow",
        Seen(
            paths("poisson: entropy"),
            "grad",
            Call(f32(0.01)),
            lambda mu, loc=0, *, dtype: (mu < 0.5) | (mu > 60) | (dtype == FLOAT16),
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "truncnorm takes the mass of an interval from rounded tails that are far larger",
        *_cancelling(_over_masses, {"truncnorm: cdf *": (0, -1e-8, 1e-8)}, jax=EARLIER),
    ),
    Fault(
        "truncnorm has a NaN gradient in a tail, where the formula that it discards takes log 0",
        *seen(
            "grad",
            lambda p: np.fmin.reduce(_masses(p)) < 4 * p.eps,
            {"truncnorm: pdf *": (-6, -7, -5.5)},
            extent=NONFINITE,
            jax=EARLIER,
        ),
    ),
    Fault(
        "poisson.entropy multiplies μ by 2πe, which overflows",
        Seen(
            paths("poisson: entropy"),
            "output",
            Call(f16(57120)),
            lambda mu, loc=0, *, dtype: 2 * np.pi * np.e * mu > top(dtype),
            extent=NONFINITE,
        ),
    ),
]
