"""Faults of the distributions at the edges of their supports and parameters."""

from typing import Any

import numpy as np
from numpy import inf, nan

from fuzzops.core.case import Call
from fuzzops.oracle.extent import ANY, NONFINITE, NONZERO, ZERO
from fuzzops.suites.jax.distributions.points import Point, paths, seen
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f32, i32
from fuzzops.suites.jax.special.faults import COTANGENT, EARLIER, NEW, OLD


def _is_nan(p: Point) -> Any:
    return np.isnan(p.x)


def _is_near_loc_plus_scale(p: Point) -> Any:
    return np.abs(p.offset - p.scale) <= p.eps * np.abs(p.x)


FAULTS = [
    Fault(
        "A distribution takes a NaN for a point inside or outside its support",
        *seen(
            "output",
            _is_nan,
            {
                "binom: pmf logpmf": (nan, 2, 0.5),
                "poisson: pmf logpmf": (nan, 0.5),
                "gamma wrapcauchy: pdf logpdf": (nan, 0.5),
            },
            extent=NONFINITE,
        ),
        *seen(
            "output",
            _is_nan,
            {
                "bernoulli geom: pmf logpmf": (nan, 0.5),
                "nbinom: pmf logpmf": (nan, 2, 0.5),
                "betabinom: pmf logpmf": (nan, 2, 1, 1),
            },
            extent=NONFINITE,
            jax=NEW,
        ),
        *seen(
            "output",
            _is_nan,
            {"uniform: pdf logpdf cdf": (nan,), "truncnorm: cdf logcdf sf logsf": (nan, 0, 1)},
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "The Gumbel quantiles of 0 and 1 are NaN, not infinite",
        *seen(
            "output",
            lambda p: (p.x == 0) | (p.x == 1),
            {"gumbel_l gumbel_r: ppf": (0,)},
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The Cauchy quantiles repeat beyond 0 and 1, where they should be NaN",
        *seen(
            "output",
            lambda p: (p.x < 0) | (p.x > 1),
            {"cauchy: ppf isf": (-0.25,)},
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "laplace.cdf has a NaN gradient in its tails, where the branch that it discards overflows",
        *seen(
            "grad",
            lambda p: np.abs(p.z) > np.log(p.top / COTANGENT),
            {"laplace: cdf": (100,)},
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "truncnorm refuses 16-bit floats, since it hands them to ndtr",
        *seen(
            "crash",
            lambda p: p.dtype.itemsize == 2,
            {"truncnorm: pdf *": (0.5, 0, 1)},
            pinned_in=bf16,
            saying="is not supported",
            jax=EARLIER,
        ),
    ),
    Fault(
        "Student's t is NaN for infinite degrees of freedom, where it is the normal distribution",
        *seen("output", lambda p: p.a == inf, {"t: pdf logpdf": (1, inf)}, extent=NONFINITE),
    ),
    Fault(
        "A distribution compares the point with a rounded end of its support",
        *seen(
            "output",
            lambda p: np.abs(p.x / (2 * np.pi) - 1) < 2 * p.eps,
            {"wrapcauchy: logpdf pdf": (2 * np.pi, 0.5)},
            extent=ANY,
        ),
        *seen(
            "output",
            _is_near_loc_plus_scale,
            {
                "pareto: pdf *": (-(2.0**26), 2, -(2.0**26), 2),
                "uniform: pdf logpdf": (2.0**26 + 8, 2.0**26, 5),
            },
            extent=ANY,
            jax=OLD,
        ),
        *seen(
            "output",
            _is_near_loc_plus_scale,
            {"beta: logpdf pdf": (2.0**26 + 8, 1, 1, 2.0**26, 5)},
            extent=NONFINITE | NONZERO,
        ),
        *seen(
            "output",
            lambda p: (np.abs(p.z - p.a) <= p.eps * np.abs(p.x)) & (p.eps * np.abs(p.x) >= 1),
            {"binom betabinom: logpmf pmf": (i32(1024), i32(2), 0.5, i32(1024))},
            pinned_in=bf16,
            extent=NONFINITE | ZERO,
        ),
        *seen(
            "output",
            lambda p: (np.abs(p.z - p.a - 1) <= p.eps * np.abs(p.z)) & (p.x < p.loc + p.a + 1),
            {"binom: logpmf pmf": (-1e-10, 1, 1, -2)},
            extent=NONFINITE,
        ),
    ),
    Fault(
        "dirichlet takes the boundary of the simplex for its outside, even where alpha is 1",
        Seen(
            paths("dirichlet: pdf logpdf"),
            "output",
            Call(f32([0]), f32([1, 2])),
            lambda x, alpha, dtype: (x == 0).any(0) | (len(x) < len(alpha)) & (x.sum(0) == 1),
            extent=NONFINITE | ZERO,
        ),
    ),
    Fault(
        "multinomial is NaN for a negative count of an outcome whose probability is 0",
        Seen(
            paths("multinomial: pmf logpmf"),
            "output",
            Call(i32([-1, 2]), i32(1), f32([0, 1])),
            lambda x, n, p: ((x < 0) & (p == 0)).any(-1),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "gaussian_kde.integrate_box_1d has a NaN gradient in the data if a limit is infinite",
        Seen(
            paths("gaussian_kde: integrate_box_1d"),
            "grad",
            Call(f32([0, 1, 3]), f32(-1), f32(inf)),
            lambda data, low, high, *_: np.isinf(low) | np.isinf(high),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "multinomial compares n with the sum of a whole batch of counts",
        Seen(
            paths("multinomial: pmf logpmf"),
            "output",
            Call(i32([[1, 1], [2, 0]]), i32(2), f32([0.5, 0.5])),
            lambda x, n, p: (x.sum() == n) != (x.sum(-1) == n),
            extent=NONFINITE | ZERO | NONZERO,
            jax=OLD,
        ),
    ),
    Fault(
        "multinomial lines a batch of n up with the outcomes' axis",
        Seen(
            paths("multinomial: pmf logpmf"),
            "output",
            Call(i32([[1, 1], [2, 0]]), i32([2, 2]), f32([0.5, 0.5])),
            lambda x, n, p: n.ndim > 0,
            saying="expected",
            jax=OLD,
        ),
        Seen(
            paths("multinomial: pmf logpmf"),
            "crash",
            Call(i32([[1, 1], [2, 0], [0, 2]]), i32([2, 2, 2]), f32([0.5, 0.5])),
            lambda x, n, p: n.ndim > 0,
            saying="Incompatible shapes",
            jax=OLD,
        ),
    ),
    Fault(
        "A discrete distribution gives mass to points between its whole numbers",
        *seen(
            "output",
            lambda p: (p.z % 1 != 0) | (p.x % 1 != 0),
            {
                "bernoulli geom: logpmf pmf": (0.5, 0.5),
                "binom nbinom: logpmf pmf": (0.5, 2, 0.5),
                "betabinom: logpmf pmf": (0.5, 2, 1, 1),
                "poisson: logpmf pmf": (1, 1, 0.5),
            },
            extent=ANY,
            jax=OLD,
        ),
    ),
    Fault(
        "betabinom takes the location from the lower end of its support twice",
        *seen(
            "output",
            lambda p: (p.z < 0) != (p.z < -p.loc),
            {"betabinom: logpmf pmf": (i32(-1), i32(2), 1, 1, i32(-1))},
            extent=NONFINITE | ZERO,
            jax=OLD,
        ),
    ),
    Fault(
        "chi2 with two degrees of freedom is NaN at 0, where it multiplies 0 by log 0",
        *seen(
            "output",
            lambda p: (p.z == 0) & (p.a == 2),
            {"chi2: pdf logpdf": (0, 2)},
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "vonmises is NaN for κ = 0, where it is uniform",
        *seen(
            "output",
            lambda p: p.a == 0,
            {"vonmises: pdf logpdf": (1, 0)},
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
]
