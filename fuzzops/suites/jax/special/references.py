"""Special functions that SciPy lacks, spells otherwise, or cannot be trusted with everywhere.

At a pole, an infinity or the edge of a domain, SciPy's value stands if mpmath has it too, as a
value or as a limit. So a mask there marks only where SciPy misses a limit, or where none exists.
"""

from collections.abc import Callable, Sequence
from typing import Any

import mpmath
import numpy as np
from scipy import special

from fuzzops.core.dtypes import Array
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.regions import negative_zero

Reference = Callable[..., Any]

_LAST_POLE = 1 - 2**31  # SciPy's beta takes a pole from 1 in a C int.
_LONGEST_WALK = 100  # SciPy's zeta steps by 1 from a negative argument to a positive one.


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


def _beta_is_unsettled(a: Any, b: Any) -> Any:
    """Mark where the poles of gamma leave no limit: far out, or beside no finite number."""
    low, high = np.fmin(a, b), np.maximum(a, b)
    return is_pole(low) & ((low <= _LAST_POLE) | ~np.isfinite(high))


betaln = with_limits(unless(special.betaln, _beta_is_unsettled))


def _signed_beta(a: Any, b: Any) -> Array:
    """Compute beta. Beside +∞ it has the other gamma's sign, which SciPy takes from a C int."""
    value, low = special.beta(a, b), np.fmin(a, b)
    diverges = np.isposinf(np.fmax(a, b)) & np.isinf(value) & np.isfinite(low) & (low < 0)
    is_odd = np.floor(np.where(diverges, low, 0)) % 2 == 1
    return np.where(diverges, np.where(is_odd, -np.inf, np.inf), value)


def beta(a: Any, b: Any) -> Array:
    """Compute beta, masked where the sign of a pole is disputed. In mpmath, every pole is +∞."""
    value = with_limits(unless(_signed_beta, _beta_is_unsettled))(a, b)
    is_negative = (is_pole(a) | is_pole(b)) & np.isneginf(np.ma.getdata(value))
    return masked(value, is_negative | negative_zero(a) | negative_zero(b))


def _poch_is_unsettled(z: Any, m: Any) -> Any:
    """Mark where z + m is -∞, or is a pole only by its rounding."""
    end = z + m
    return np.isneginf(end) | (is_pole(end) & ~is_pole(z) & ((end - z != m) | (end - m != z)))


poch = with_limits(unless(special.poch, _poch_is_unsettled))


@with_limits
def comb(n: Any, k: Any, repetition: bool = False) -> Array:
    """Compute comb, masked for 0 < n < 1 with `repetition`.

    No convention settles a choice with repetition from a fraction of one thing.
    """
    pool = np.add(n, k) - 1 if repetition else n
    ways = np.where(repetition & np.equal(k, 0) & (n >= 0), 1, special.comb(pool, k))
    return masked(ways, repetition & (n > 0) & (n < 1))


def multigammaln(a: Array, d: int) -> Array:
    terms = sum(special.gammaln(a - j / 2) for j in range(d))
    return masked(terms + d * (d - 1) / 4 * np.log(np.pi), a <= (d - 1) / 2)


def bernoulli(n: int, dtype: Any = None) -> Array:
    if n < 0:
        raise ValueError("n is negative")
    return np.array([float(mpmath.bernoulli(k)) for k in range(n + 1)])


def _zeta_is_unsettled(s: Any, q: Any) -> Any:
    """Mark a long walk, and the poles in q that have no limit: by their sides, or by s."""
    is_two_signed = np.signbit(q) & (is_pole(q) | np.isinf(s)) & (s > 1) & (s % 2 != 0)
    return (q < -_LONGEST_WALK) | is_two_signed | (is_pole(q) & np.logical_not(s >= 1))


zeta = with_limits(unless(special.zeta, _zeta_is_unsettled))
polygamma = unless(special.polygamma, lambda n, x: _zeta_is_unsettled(n + 1, x) | (n < 0))
betainc = unless(special.betainc, lambda a, b, x: np.isfinite(a + b) & (np.minimum(a, b) > 1e7))


def _series(function: Reference, args: Sequence[Any], most: float, left_out: Any) -> Array:
    """Sum a hypergeometric series, masked where a parameter exceeds `most` or a term is 0 / 0.

    Magnitudes count, since the oracle also calls a reference outside its domain.
    """
    *above, below, x = args = np.broadcast_arrays(*args)
    vanishes = (np.array([*above, x]) == 0).any(0)
    is_slow = (np.abs([*above, below]) > most).any(0)
    unsettled = left_out | is_slow | ((below == 0) & (vanishes | np.signbit(below)))
    # No term but the first is left, however large the other arguments are.
    is_one = (below > 0) & (vanishes | (np.isinf(below) & np.isfinite(sum(above) + x)))
    values = np.ma.getdata(unless(function, lambda *_: unsettled | is_one)(*args))
    return masked(np.where(is_one, 1, values), unsettled & ~is_one)


def hyp1f1(a: Any, b: Any, x: Any) -> Array:
    """Compute hyp1f1, and its limit at x = ∞, for which SciPy's sum may never end."""
    diverges = np.isposinf(x) & (a > 0) & (b > 0) & np.isfinite(a + b)
    summed = _series(special.hyp1f1, (a, b, x), 1000, abs(x) > 10_000)
    values: Array = np.ma.where(diverges, np.inf, summed)
    return values


def hyp2f1(a: Any, b: Any, c: Any, x: Any) -> Array:
    """Compute hyp2f1, masked on its branch cut unless it is rational, and so is real there."""
    is_rational = (is_pole(c - a) | is_pole(c - b)) & (a % 1 + b % 1 + c % 1 == 0)
    return _series(
        special.hyp2f1, (a, b, c, x), 200, (x > 1) & ~(is_rational & (c > 0) & np.isfinite(x))
    )


def _is_inside(y: Any) -> Any:
    """Mark the probabilities whose quantiles SciPy has to search for."""
    return (y != 0) & (y != 1)


def gamma_quantile(function: Reference) -> Reference:
    """Wrap a gamma quantile to mask the arguments at which SciPy is unreliable.

    Its tails are wrong for a huge shape parameter, and it accepts some illegal probabilities.
    """

    def is_unreliable(a: Any, y: Any) -> Any:
        return (((a == 0) | (a > 1e6)) & _is_inside(y)) | (y < 0) | (y > 1)

    return with_limits(unless(function, is_unreliable))


def betaincinv(a: Array, b: Array, y: Array) -> Array:
    """Compute betaincinv, masked where SciPy's search fails: extreme parameters, and far tails."""
    least, most = np.abs(np.fmin(a, b)), np.fmax(a, b)
    extreme = (((most > 1e6) & np.isfinite(most)) | (least < 1e-6)) & _is_inside(y) | (least == 0)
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
