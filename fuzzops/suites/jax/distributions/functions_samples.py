"""The multivariate distributions of jax.scipy.stats, gaussian_kde, mode, rankdata and sem."""

import math
from collections.abc import Callable
from typing import Any

import jax

from fuzzops.core.dtypes import FLOAT, FLOAT32, FLOAT64, INT32, INTEGER
from fuzzops.strategies.calls import DEFAULT, FLAG, Builder, an_axis_or_none, flag, one
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.jax import distributions as calls
from fuzzops.suites.jax.differences import NO_SPREAD
from fuzzops.suites.jax.distributions import references_samples as ref
from fuzzops.suites.jax.function import Function, family

_WIDE = (FLOAT32, FLOAT64)  # LAPACK has no 16 bits.
_BATCH: dict[str, Any] = {"ranks": range(3), "most_elements": 60}
_WITH_NAN = Domain(special=(math.nan, math.inf, -math.inf))
_OUTCOMES = Domain(0, 40, special=(-1,))

stats = family("jax.scipy.stats")


def _with_logarithm(name: str, call: Builder, dtypes: Any, log: Any, **more: Any) -> list[Function]:
    return [
        *stats(name, call, dtypes, ref.exponential_of(log), **_BATCH, **more),
        *stats(name.replace(".", ".log"), call, dtypes, log, **_BATCH, **more),
    ]


def _on_an_estimate(method: str) -> Callable[..., Any]:
    def estimate(dataset: Any, *operands: Any, **options: Any) -> Any:
        fitted = jax.scipy.stats.gaussian_kde(dataset, **options)
        if method == "integrate_kde":
            operands = (jax.scipy.stats.gaussian_kde(*operands),)
        return getattr(fitted, method)(*operands)

    return estimate


def _kde(method: str, call: Builder, domain: Domain = MODERATE, **more: Any) -> list[Function]:
    more |= {"adapter": _on_an_estimate(method), "domain": calls.weighted(domain), "limited": True}
    return stats(f"gaussian_kde.{method}", call, _WIDE, ref.estimated(method), **more)


def _axis(draw: Any, x: Any) -> Any:
    return an_axis_or_none(draw, x) if flag(draw) else DEFAULT


_POINTS = calls.estimate(lambda side, count: [(side, count)])
_SAMPLE: dict[str, Any] = {"ranks": range(1, 5), "empty": False}

FUNCTIONS = [
    *_with_logarithm(
        "dirichlet.pdf",
        calls.dirichlet,
        FLOAT,
        ref.dirichlet,
        domain=(calls.UNIT, Domain(1e-3, 1e3)),
        shaping=calls.on_a_simplex,
    ),
    *_with_logarithm(
        "multinomial.pmf",
        calls.multinomial,
        FLOAT,
        ref.multinomial,
        domain=(_OUTCOMES, _OUTCOMES, calls.UNIT),
        shaping=calls.adding_up,
        limited=True,
    ),
    *_with_logarithm(
        "multivariate_normal.pdf",
        calls.multivariate_normal,
        _WIDE,
        ref.multivariate_normal,
        domain=MODERATE,
        shaping=calls.with_covariance_at(2),
        limited=True,
    ),
    *_kde("evaluate", _POINTS),
    *_kde("pdf", _POINTS),
    *_kde("logpdf", _POINTS),
    *_kde("integrate_kde", _POINTS),
    *_kde(
        "integrate_box_1d",
        calls.estimate(lambda side, count: [(), ()], most=1),
        Domain(special=(-math.inf, math.inf)),
    ),
    *_kde(
        "integrate_gaussian",
        calls.estimate(lambda side, count: [(side,), (side, side)]),
        shaping=calls.with_covariance_at(2),
    ),
    *stats(
        "mode",
        one(axis=_axis, keepdims=FLAG),
        (*FLOAT, *INTEGER),
        ref.mode,
        exact=True,
        nondiff=[0],
        **_SAMPLE,
    ),
    *stats(
        "rankdata",
        one(method=(DEFAULT, "average", "min", "max", "dense", "ordinal"), axis=_axis),
        (*FLOAT, *INTEGER),
        ref.rankdata,
        exact=True,
        widens=True,
        nondiff=[0],
        **_SAMPLE,
    ),
    *stats(
        "sem",
        one(axis=_axis, ddof=(DEFAULT, 0, 2), nan_policy=(DEFAULT, "omit"), keepdims=FLAG),
        (*FLOAT, INT32),
        ref.sem,
        domain=_WITH_NAN,
        differs=[NO_SPREAD.where(ref.has_no_spread)],
        **_SAMPLE,
    ),
]
