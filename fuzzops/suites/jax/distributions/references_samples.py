"""Multivariate densities, density estimates, and the statistics of a sample."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from scipy import special

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.linalg.references_matrices import hermitian_part, invertible_only

Reference = Callable[..., Any]

# The oracle moves a point by a few roundings, and judges nothing if that leads into a mask.
_OFF_SIMPLEX, _OFF_IN_ROUNDINGS, _MOST_OFF = 1e-5, 256, 0.05
_ROUNDINGS = 64


def exponential_of(logarithm: Reference) -> Reference:
    def reference(*args: Any, **options: Any) -> Array:
        values = logarithm(*args, **options)
        return masked(np.exp(np.ma.getdata(values)), np.ma.getmaskarray(values))

    return reference


def dirichlet(x: Array, alpha: Array) -> Array:
    """Compute the log density, masked off the simplex and at its poles, where SciPy raises."""
    if alpha.ndim != 1 or len(alpha) - len(x) not in (0, 1):
        raise ValueError("x has neither as many coordinates as alpha, nor one fewer")
    x = np.moveaxis(x if len(x) == len(alpha) else np.stack([*x, 1 - x.sum(0)]), 0, -1)
    constant = special.gammaln(alpha.sum()) - special.gammaln(alpha).sum()
    refused = (x < 0) | ((x == 0) & (alpha < 1)) | (alpha <= 0)
    off = refused.any(-1) | (np.abs(x.sum(-1) - 1) > _OFF_SIMPLEX)
    return masked(constant + special.xlogy(alpha - 1, x).sum(-1), off)


def multinomial(x: Array, n: Array, p: Array, *, limits: Any) -> Array:
    """Compute the log mass, masked unless the probabilities add up to 1."""
    terms = special.xlogy(x, p) - special.gammaln(x + 1)
    possible = (x >= 0).all(-1) & (x.sum(-1) == n)
    slack = min(_OFF_IN_ROUNDINGS * float(limits.eps), _MOST_OFF)
    invalid = (p < 0).any(-1) | (np.abs(p.sum(-1) - 1) > slack) | (n < 0)
    return masked(np.where(possible, special.gammaln(n + 1) + terms.sum(-1), -np.inf), invalid)


def multivariate_normal(x: Array, mean: Array, cov: Array, *, limits: Any) -> Array:
    """Compute the log density, masked unless the covariance is clearly positive definite."""
    offset = (x - mean) if mean.ndim else (x - mean)[..., None]
    side = offset.shape[-1]
    cov, singular = invertible_only(hermitian_part(cov if cov.ndim else cov * np.eye(side)), limits)
    variances, axes = np.linalg.eigh(cov)
    terms = np.vecmat(offset, axes) ** 2 / variances + np.log(2 * np.pi * variances)
    return masked(-terms.sum(-1) / 2, singular | (variances <= 0).any(-1))


def estimated(method: str) -> Reference:
    """Return a method of SciPy's density estimate, masked if the data span too few dimensions."""

    def fitted(data: Array, limits: Any, **options: Any) -> Any:
        if "weights" in options:  # SciPy's `logpdf` may make a NaN of a weight of 0.
            counts = options["weights"] != 0
            data, options = data[..., counts], options | {"weights": options["weights"][counts]}
        estimate = scipy.stats.gaussian_kde(data, **options)
        rounding = _ROUNDINGS * float(limits.eps)
        variances = np.linalg.eigvalsh(estimate.covariance) / estimate.factor**2
        least = rounding * max(variances[-1], rounding * np.abs(data).max() ** 2)
        if variances[0] <= least or estimate.neff < 1 + rounding:
            raise np.linalg.LinAlgError
        return estimate

    def reference(data: Array, *args: Any, limits: Any, **options: Any) -> Array:
        if data.ndim > 2 or any(each.ndim > 2 for each in args):
            raise ValueError("a data set is a vector or a matrix")
        try:
            estimate = fitted(data, limits, **options)
            operands = [fitted(args[0], limits)] if method == "integrate_kde" else args
            return np.asarray(getattr(estimate, method)(*operands))
        except (np.linalg.LinAlgError, IndexError, ValueError):
            shape = () if method.startswith("integrate") else args[0].shape[-1:]
            return masked(np.zeros(shape), True)

    return reference


def mode(a: Array, axis: int | None = 0, **options: Any) -> tuple[Array, Array]:
    """Compute the least of the commonest values and its count. NaNs count as one value."""
    values, counts = scipy.stats.mode(a, axis, **options)
    return np.asarray(values), np.asarray(counts)


def rankdata(a: Array, *args: Any, **options: Any) -> Array:
    """Compute ranks as floats, which older releases of SciPy give only for some methods."""
    return np.asarray(scipy.stats.rankdata(a, *args, **options), FLOAT64)


def sem(
    a: Array,
    axis: int | None = 0,
    ddof: int = 1,
    nan_policy: str = "propagate",
    keepdims: Any = False,
) -> Array:
    """Compute the standard error of the mean, masked where no degree of freedom is left."""
    counted = ~np.isnan(a) | (nan_policy == "propagate")
    count = np.sum(counted, axis, keepdims=keepdims)
    deviation = np.std(a, axis, ddof=ddof, keepdims=keepdims, where=counted)
    return masked(deviation / np.sqrt(count), count <= ddof)


def has_no_spread(a: Array, axis: int | None = 0, **options: Any) -> Any:
    """Whether the values along some axis are all equal, but for NaNs."""
    return np.any(np.fmax.reduce(a, axis) == np.fmin.reduce(a, axis))
