"""Means, spreads and quantiles, and calculus on samples."""

from functools import partial
from typing import Any

import numpy as np

from fuzzops.core.dtypes import BOOL, FLOAT, INEXACT, INT32, UINT8
from fuzzops.strategies.calls import DEFAULT, FLAG, an_axis, axes_or_none, one
from fuzzops.strategies.domain import MODERATE
from fuzzops.strategies.jax.reductions import reducing
from fuzzops.strategies.jax.statistics import (
    SAMPLES,
    SQUARABLE,
    SUMMABLE,
    WEIGHTS,
    averaging,
    correlating,
    covariance_domains,
    covarying,
    gradient_call,
    integrating,
    on_grids,
    precision,
    quantile_call,
    ranking_domains,
    variance_call,
)
from fuzzops.suites.jax.differences import NO_SPREAD, Difference
from fuzzops.suites.jax.function import Function, family
from fuzzops.suites.jax.statistics import references as reference

NO_FREEDOM = Difference(
    "A variance with no degree of freedom left is NaN.",
    "JAX says so for every such variance, where NumPy divides by zero.",
)
NO_WEIGHT = Difference(
    "A statistic whose weights sum to zero is unspecified.",
    "Compiled code cannot raise a ZeroDivisionError.",
)
HALFWAY = Difference(
    'A quantile by `method="nearest"` may take either neighbour when it lies halfway.',
    "JAX takes the lower one and NumPy the even one, and both are nearest.",
)
DOUBLING_BACK = Difference(
    "An integral whose points go far out and come back is unspecified.",
    "Its largest trapezoids cancel, in NumPy too, and leave their rounding.",
    reference.doubles_back,
)

_REAL = (*FLOAT, INT32, UINT8)
_NUMERIC = (*INEXACT, INT32, UINT8, BOOL)
_meaning = reducing(initial=None, dtype=precision)
_median = one(axis=axes_or_none, keepdims=FLAG)
_unwrapping = one(axis=an_axis, period=(DEFAULT, 4, 5, 360, 2.5), discont=(DEFAULT, DEFAULT, 1, 7))

statistic = family("jax.numpy", dtypes=_NUMERIC, reduces=True)
spread = family("jax.numpy", dtypes=_NUMERIC, domain=SQUARABLE, differs=[NO_FREEDOM], reduces=True)
table = family("jax.numpy", dtypes=_NUMERIC, ranks=range(1, 3), reduces=True)
calculus = family("jax.numpy", ranks=range(1, 6), reduces=True)


def _skipping(function: Any, **options: Any) -> Any:
    return partial(function, skip_nan=True, **options)


def crowded(x: Any, *_: Any, **__: Any) -> bool:
    """Whether an element is so tiny that the shortest finite-difference step may reorder it.

    Such a step carries the element past its neighbours, on either side of a median.
    """
    return bool(np.any((x != 0) & (np.abs(x) < 1e-20)))


def _quantiles(name: str, whole: int) -> list[Function]:
    stated: dict[str, Any] = {"domain": ranking_domains(whole), "differs": [HALFWAY, NO_WEIGHT]}
    declare = family(
        "jax.numpy",
        dtypes=_REAL,
        ranks=range(6),
        limited=True,
        reduces=True,
        **stated,
    )
    return [
        *declare(
            name,
            quantile_call(whole, of_nothing=False),
            reference=partial(reference.quantile, whole=whole),
            share=2,
        ),
        *declare(
            f"nan{name}",
            quantile_call(whole, of_nothing=True),
            reference=_skipping(reference.quantile, whole=whole),
        ),
    ]


FUNCTIONS = [
    *statistic("mean", _meaning, reference=reference.mean, domain=SUMMABLE),
    *statistic("nanmean", _meaning, reference=_skipping(reference.mean), domain=SUMMABLE),
    *statistic(
        "average",
        averaging,
        reference=reference.average,
        domain=(SAMPLES, WEIGHTS),
        differs=[NO_WEIGHT],
        limited=True,
    ),
    *spread("var", variance_call("ddof", "correction"), reference=reference.var),
    *spread("nanvar", variance_call("ddof"), reference=_skipping(reference.var)),
    *spread(
        "std",
        variance_call("ddof", "correction"),
        reference=reference.std,
        differs=[NO_FREEDOM, NO_SPREAD.where(reference.has_no_spread)],
    ),
    *spread(
        "nanstd",
        variance_call("ddof"),
        reference=_skipping(reference.std),
        differs=[NO_FREEDOM, NO_SPREAD.where(_skipping(reference.has_no_spread))],
    ),
    *statistic("median", _median, _REAL, reference.quantile),
    *statistic("nanmedian", _median, _REAL, _skipping(reference.quantile)),
    *_quantiles("quantile", 1),
    *_quantiles("percentile", 100),
    *table(
        "cov",
        covarying,
        reference=reference.cov,
        domain=covariance_domains,
        differs=[NO_WEIGHT],
        limited=True,
    ),
    *table("corrcoef", correlating, reference=reference.corrcoef, domain=SAMPLES),
    *calculus(
        "gradient",
        gradient_call,
        _NUMERIC[:-1],
        reference.gradient,
        domain=MODERATE,
        shaping=on_grids,
    ),
    *calculus(
        "trapezoid", integrating, _NUMERIC, domain=(SAMPLES, MODERATE), differs=[DOUBLING_BACK]
    ),
    *calculus(
        "unwrap",
        _unwrapping,
        (*FLOAT, INT32),
        np.unwrap,
        domain=SAMPLES,
    ),
]
