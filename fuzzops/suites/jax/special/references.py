"""Special functions that SciPy lacks, spells otherwise, or cannot be trusted with everywhere."""

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
from scipy import special

from fuzzops.core.dtypes import Array
from fuzzops.reference.masks import masked

Reference = Callable[..., Any]


def any_infinite(*args: Any) -> Any:
    return np.any(np.broadcast_arrays(*map(np.isinf, args)), axis=0)


def is_pole(x: Any) -> Any:
    """Mark the poles of the gamma function: 0 and the negative integers."""
    return np.less_equal(x, 0) & (x == np.floor(x))


def unless(function: Reference, unsettled: Callable[..., Any]) -> Reference:
    """Wrap a function to skip and mask the `unsettled` elements, on which SciPy may hang."""

    def reference(*args: Any) -> Array:
        left_out = unsettled(*args)
        return masked(function(*(np.where(left_out, 1, each) for each in args)), left_out)

    return reference


def with_limits(function: Reference) -> Reference:
    """Wrap a function to mask NaN at an infinite argument, where SciPy often misses a limit."""

    def reference(*args: Any, **options: Any) -> Array:
        result = function(*args, **options)
        return masked(result, any_infinite(*args) & np.isnan(np.ma.getdata(result)))

    return reference


def factorial(n: Array) -> Array:
    return np.asarray(np.where(n < 0, 0, special.gamma(n + 1)))


def _has_no_limit(a: Any, b: Any) -> Any:
    """Mark where a or b is infinite or a pole of gamma, beside which a ratio takes both signs."""
    return is_pole(a) | is_pole(b) | any_infinite(a, b)


beta = unless(special.beta, _has_no_limit)
betaln = unless(special.betaln, _has_no_limit)
poch = unless(special.poch, lambda z, m: any_infinite(z, m) | (is_pole(z + m) & ~is_pole(z)))


def comb(n: Any, k: Any, repetition: bool = False) -> Array:
    """Compute comb, masked for non-finite arguments, and for 0 < n < 1 with `repetition`.

    No convention settles a choice with repetition from a fraction of one thing.
    """
    pool = np.add(n, k) - 1 if repetition else n
    ways = np.where(repetition & np.equal(k, 0) & (n >= 0), 1, special.comb(pool, k))
    return masked(ways, ~np.isfinite(np.add(n, k)) | (repetition & (n > 0) & (n < 1)))


def multigammaln(a: Array, d: int) -> Array:
    terms = sum(special.gammaln(a - j / 2) for j in range(d))
    return masked(terms + d * (d - 1) / 4 * np.log(np.pi), a <= (d - 1) / 2)


def bernoulli(n: int, dtype: Any = None) -> Array:
    if n < 0:
        raise ValueError("n is negative")
    return np.array([float(mpmath.bernoulli(k)) for k in range(n + 1)])


# SciPy steps by 1 from a negative argument to a positive one, so lower ones are masked.
_LONGEST_WALK = 100
zeta = unless(special.zeta, lambda x, q: (q < -_LONGEST_WALK) | is_pole(q) | any_infinite(x, q))
polygamma = unless(special.polygamma, lambda n, x: (x < -_LONGEST_WALK) | is_pole(x) | (n < 0))
betainc = unless(special.betainc, lambda a, b, x: np.isfinite(a + b) & (np.minimum(a, b) > 1e7))
# By magnitude, since the oracle also calls a reference outside its domain.
hyp1f1 = unless(
    special.hyp1f1, lambda a, b, x: (np.fmax(abs(a), abs(b)) > 1000) | (abs(x) > 10_000) | (b == 0)
)
hyp2f1 = unless(
    special.hyp2f1,
    lambda a, b, c, x: (np.fmax(np.fmax(abs(a), abs(b)), abs(c)) > 200) | (x > 1) | (c == 0),
)


def gamma_quantile(function: Reference) -> Reference:
    """Wrap a gamma quantile to mask the arguments at which SciPy is unreliable.

    Its tails are wrong for a huge shape parameter, and it accepts some illegal probabilities.
    """
    return with_limits(unless(function, lambda a, y: (a == 0) | (a > 1e6) | (y < 0) | (y > 1)))


def betaincinv(a: Array, b: Array, y: Array) -> Array:
    """Compute betaincinv, masked where SciPy's search fails: extreme parameters, and far tails."""
    extreme = (np.fmax(a, b) > 1e6) | (np.abs(np.fmin(a, b)) < 1e-6)
    x = special.betaincinv(np.where(extreme, 1, a), np.where(extreme, 1, b), y)
    return masked(x, extreme | (np.isnan(x) & (a > 0) & (b > 0) & (y > 0) & (y < 1)))


def box_cox(function: Reference, edge: float) -> Reference:
    """Wrap a Box-Cox transform to mask a tiny power where the logarithm is infinite.

    SciPy treats a tiny power as 0, which is wrong there.
    """

    def is_mistaken(x: Any, power: Any) -> Any:
        return (np.isinf(x) | (x == edge)) & (power != 0) & (np.abs(power) < 1e-18)

    return with_limits(unless(function, is_mistaken))


def igamma_grad_a(a: Array, x: Array) -> Array:
    """Compute the derivative of gammainc in `a` by finite differences.

    They are taken of the logarithm of the smaller tail, which is nearly a parabola.
    """
    step = np.minimum(a, np.sqrt(a)) / 1024
    is_upper = special.gammainc(a, x) > 0.5

    def tail(steps: int) -> Any:
        moved = a + steps * step
        return np.where(is_upper, special.gammaincc(moved, x), special.gammainc(moved, x))

    rise = 8 * np.log(tail(1) / tail(-1)) - np.log(tail(2) / tail(-2))
    size = tail(0)
    slope = np.where(size == 0, 0, np.where(is_upper, -size, size) * rise / (12 * step))
    return masked(slope, (a == 0) | (a > 1e8) | (np.isnan(slope) & (size > 0)))


def growing(function: Reference) -> Reference:
    """Make a modified Bessel function of the first kind from its exponentially scaled form."""

    def reference(x: Array) -> Array:
        half = np.exp(np.abs(x) / 2)
        return masked(function(x) * half * half, np.isinf(x))  # There SciPy is NaN too.

    return reference


def sinc(x: Array) -> Array:
    overflows = np.isreal(x) & np.isinf(np.pi * x.real)
    return masked(np.where(overflows, 0, np.sinc(x)), np.isinf(x))


def sici(x: Array) -> tuple[Array, Array]:
    sine, cosine = special.sici(x)
    return sine, masked(cosine, np.isneginf(x))


def bessel_jn(z: Array, v: int, n_iter: int = 50) -> Array:
    """Compute J of orders 0 to v, masked where the caller's `n_iter` is too small to converge."""
    orders = np.arange(v + 1).reshape(-1, *[1] * z.ndim)
    enough = (np.abs(z) < n_iter) & (np.abs(special.jv(n_iter, z)) < 1e-20) & (2 * v < n_iter)
    return masked(special.jv(orders, z), ~enough)


def _legendre(m: int, n: int, z: Array, normalized: bool, derivatives: int, limits: Any) -> Array:
    if m != n or z.ndim != 1:
        raise ValueError("JAX takes a vector, and as many orders as degrees")
    table = special.assoc_legendre_p_all(n, m, z, diff_n=derivatives)[:, :, : m + 1].swapaxes(1, 2)
    if normalized:
        order, degree = np.ogrid[: m + 1, : n + 1]
        squared = (2 * degree + 1) / (4 * np.pi * special.poch(degree - order + 1, 2 * order))
        table = table * np.sqrt(np.where(order <= degree, squared, 0))[..., None]
    # A product with the tiniest z is flushed, and the large factors that follow magnify the loss.
    flushes = (z != 0) & (np.abs(z) < float(limits.tiny) / float(limits.eps))
    return masked(table, ~(np.abs(z) <= 1) | flushes)


def lpmn(m: int, n: int, z: Array, *, limits: Any) -> tuple[Array, ...]:
    return tuple(_legendre(m, n, z, False, 1, limits))


def lpmn_values(m: int, n: int, z: Array, is_normalized: bool, *, limits: Any) -> Any:
    return _legendre(m, n, z, is_normalized, 0, limits)[0]


def sph_harm_y(n: Array, m: Array, theta: Array, phi: Array, n_max: int) -> Array:
    if {each.ndim for each in (n, m, theta, phi)} != {1}:
        raise ValueError("JAX takes vectors")
    undefined = (np.abs(m) > n) | (n > n_max) | (theta < 0) | (theta > np.pi)
    return masked(special.sph_harm_y(np.where(undefined, 0, n), m, theta, phi), undefined)
