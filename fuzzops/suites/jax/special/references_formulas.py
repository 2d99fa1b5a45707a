"""Special functions in mpmath, for one element. NaN leaves the result to SciPy's conventions."""

from collections.abc import Callable
from functools import cache
from typing import Any

import mpmath as mp
import numpy as np
from scipy import special

Formula = Callable[..., Any]

_BITS_PER_STEP = 256  # mpmath builds tables for each precision that it meets.
_FAR = 1e8


def cancelling(formula: Formula) -> Formula:
    """Wrap a formula to run with enough bits to add its arguments to one another and to 1."""

    def precise(*args: Any, **options: Any) -> Any:
        exponents = [0, *(mp.mag(each) for each in args if each and mp.isfinite(each))]
        steps = (max(exponents) - min(exponents) + 200) // _BITS_PER_STEP
        with mp.extraprec(steps * _BITS_PER_STEP):
            return formula(*map(mp.mpmathify, args), **options)

    return precise


def where(defined: Callable[..., Any], formula: Formula) -> Formula:
    return lambda *args: formula(*args) if defined(*args) else mp.nan


def _saturated_exp(x: Any) -> Any:
    """Compute exp(x) with Re x clamped far beyond every dtype's range, which keeps the phase."""
    return mp.exp(x - mp.re(x) + max(min(mp.re(x), _FAR), -_FAR))


def gammaln(x: Any) -> Any:
    return mp.re(mp.loggamma(x))


def gammasgn(x: Any) -> Any:
    return 1 if x > 0 else mp.nan if mp.isint(x) else (-1) ** int(mp.floor(x) % 2)


def gamma(x: Any) -> Any:
    logarithm = mp.loggamma(x)
    return _saturated_exp(logarithm) if mp.im(x) else gammasgn(x) * _saturated_exp(logarithm.real)


def factorial(n: Any) -> Any:
    return gamma(n + 1) if n >= 0 else 0


@cancelling
def betaln(a: Any, b: Any) -> Any:
    return gammaln(a) + gammaln(b) - gammaln(a + b)


@cancelling
def beta(a: Any, b: Any) -> Any:
    return gammasgn(a) * gammasgn(b) * gammasgn(a + b) * _saturated_exp(betaln(a, b))


@cancelling
def poch(z: Any, m: Any) -> Any:
    return gammasgn(z + m) * gammasgn(z) * _saturated_exp(gammaln(z + m) - gammaln(z))


@cancelling
def comb(n: Any, k: Any, repetition: bool = False) -> Any:
    n = n + k - 1 if repetition else n
    if not 0 <= k <= n:
        return mp.nan
    return _saturated_exp(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def multigammaln(a: Any, d: int) -> Any:
    return d * (d - 1) * mp.log(mp.pi) / 4 + sum(gammaln(a - j / 2) for j in range(d))


def digamma(x: Any) -> Any:
    return mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


def zeta(s: Any, q: Any) -> Any:
    """Compute the Hurwitz zeta function by Euler-Maclaurin summation.

    mpmath's own has an absolute error, which swamps a small result.
    """
    if s <= 1 or (q <= 0 and not mp.isint(s)):
        return mp.nan
    s, count = mp.mpf(s), 60 + int(max(-q, 0))
    start = q + count
    total = mp.fsum(_power(q + k, -s) for k in range(count))
    if s > 2 * start:
        return total  # The terms have fallen by e⁻¹²⁰.
    tail, term = start / (s - 1) + 0.5, s / start / 2
    for k in range(2, 60, 2):
        tail += mp.bernoulli(k) * term
        term *= (s + k - 1) * (s + k) / (start**2 * (k + 1) * (k + 2))
    return total + tail * _power(start, -s)


def _power(base: Any, exponent: Any) -> Any:
    sign = -1 if base < 0 and exponent % 2 else 1
    return sign * _saturated_exp(exponent * mp.log(abs(base)))


def polygamma(n: int, x: Any) -> Any:
    return (-1) ** (n + 1) * mp.factorial(n) * zeta(n + 1, x) if n else digamma(x)


def _gamma_tails(a: Any, x: Any) -> tuple[Any, Any]:
    """Return the regularized lower and upper incomplete gamma functions."""
    if a <= 0 or x <= 0:
        return mp.nan, mp.nan
    if x > max(a, 200):
        scale = _saturated_exp((a - 1) * mp.log(x) - x - gammaln(a))
        upper = scale * mp.hyp2f0(1, 1 - a, -1 / x, force_series=True, maxterms=10**4)
        return 1 - upper, upper
    with mp.extraprec(2 * _BITS_PER_STEP):
        scale = _saturated_exp(a * mp.log(x) - x - gammaln(a + 1))
        lower = scale * mp.hyper([1], [a + 1], x, force_series=True, maxterms=10**4)
        return lower, 1 - lower


gammainc = cancelling(lambda a, x: _gamma_tails(a, x)[0])
gammaincc = cancelling(lambda a, x: _gamma_tails(a, x)[1])


@cancelling
def igamma_grad_a(a: Any, x: Any) -> Any:
    step, upper = mp.ldexp(min(a, 1), -50), x > a
    ahead, behind = (_gamma_tails(a + side * step, x)[upper] for side in (1, -1))
    return (-1) ** upper * (ahead - behind) / (2 * step)


@cancelling
def betainc(a: Any, b: Any, x: Any) -> Any:
    if a <= 0 or b <= 0 or not 0 < x < 1:
        return mp.nan

    def from_zero(a: Any, b: Any, x: Any) -> Any:
        scale = _saturated_exp(a * mp.log(x) + b * mp.log1p(-x) - betaln(a, b)) / a
        return scale * mp.mp.hypsum(2, 1, "RRR", [a + b, mp.mpf(1), a + 1], x, maxterms=10**4)

    return from_zero(a, b, x) if x < (a + 1) / (a + b + 2) else 1 - from_zero(b, a, 1 - x)


def _inverse(function: Formula, target: Any, guess: float) -> Any:
    """Solve function(x) = target by the secant method, from a guess that need only be near."""
    if not guess or not mp.isfinite(guess):
        return mp.nan
    ratio = mp.findroot(lambda t: mp.log(function(guess * t) / target), (1, 1 + 1e-12), tol=1e-40)
    return guess * ratio


def gamma_quantile(guess: Formula, upper: bool) -> Formula:
    def quantile(a: Any, y: Any) -> Any:
        near = float(guess(float(a), float(y)))
        side, share = (upper, y) if y < 0.5 else (not upper, 1 - y)
        return _inverse(lambda x: _gamma_tails(a, x)[side], share, near)

    return cancelling(quantile)


@cancelling
def betaincinv(a: Any, b: Any, y: Any) -> Any:
    """Invert betainc, solving for the distance from the nearer end of [0, 1]."""
    rounded = (float(a), float(b), float(y))
    if (near := special.betaincinv(*rounded)) < 0.5:
        return _inverse(lambda x: betainc(a, b, x), y, near)
    gap = special.betainccinv(rounded[1], rounded[0], rounded[2])
    return 1 - _inverse(lambda x: betainc(b, a, x), 1 - y, gap)


def erfcx(z: Any) -> Any:
    if abs(z) < 100:
        return mp.exp(z * z) * mp.erfc(z)
    tail = mp.hyp2f0(1, 0.5, -1 / (z * z)) / (z * mp.sqrt(mp.pi))
    return tail if mp.re(z) >= 0 else tail + 2 * _saturated_exp(mp.fmul(z, z, exact=True))


def erfc(x: Any) -> Any:
    return mp.erfc(max(min(x, 100), -100))


def dawsn(x: Any) -> Any:
    return x * mp.hyp1f1(1, 1.5, -x * x) if abs(x) < 100 else -erfcx(1j * x).imag * mp.pi**0.5 / 2


def ndtr(x: Any) -> Any:
    return erfc(-x / mp.sqrt(2)) / 2


def log_ndtr(x: Any, series_order: int = 3) -> Any:
    return mp.log1p(-ndtr(-x)) if x > 0 else mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def ndtri_exp(y: Any) -> Any:
    if y >= 0:
        return mp.nan
    if y > -0.69:
        return -ndtri_exp(mp.log(-mp.expm1(y)))
    x = -mp.sqrt(-2 * y)
    for _ in range(9):  # Newton's steps
        x -= (log_ndtr(x) - y) * erfcx(-x / mp.sqrt(2)) * mp.sqrt(mp.pi / 2)
    return x


def ndtri(p: Any) -> Any:
    return ndtri_exp(mp.log(p)) if 0 < p < 1 and p != 0.5 else mp.nan


def fresnel(x: Any) -> tuple[Any, Any]:
    return (mp.fresnels(x), mp.fresnelc(x)) if abs(x) < 1e30 else (mp.sign(x) / 2,) * 2


@cache
def _gauss_legendre() -> Any:
    return special.roots_legendre(96)


def owens_t(h: Any, a: Any) -> Any:
    h, size = abs(h), abs(a)
    if size > 1:
        near, far = ndtr(-h), ndtr(-h * size)
        return mp.sign(a) * ((near + far) / 2 - near * far - owens_t(h * size, 1 / size))
    end = min(size, 12 / h) if h else size  # The integrand decays like a Gaussian.
    # mpmath's own quadrature would exceed the call budget of `Exact` just to find its nodes.
    nodes, weights = _gauss_legendre()
    heights = np.exp(-((float(h * end) * nodes) ** 2) / 2) / (1 + (float(end) * nodes) ** 2)
    area = float(weights @ heights) / 2
    return mp.sign(a) * _saturated_exp(-h * h / 2) * end * area / (2 * mp.pi)


def rel_entr(p: Any, q: Any) -> Any:
    return p * mp.log(mp.mpf(p) / q) if p > 0 and q > 0 else mp.nan


def spence(x: Any) -> Any:
    if x <= 0:
        return mp.nan
    if x > 1.5:
        return -spence(1 / x) - mp.log(x) ** 2 / 2
    if x < 0.5:
        return mp.pi**2 / 6 - mp.log(x) * mp.log1p(-x) - x * mp.hyper([1, 1, 1], [2, 2], x)
    return (1 - x) * mp.hyper([1, 1, 1], [2, 2], 1 - x)


def power_transform(logarithm: Any, power: Any) -> Any:
    if mp.im(logarithm):
        return mp.nan
    return mp.expm1(max(min(power * logarithm, _FAR), -_FAR)) / power if power else logarithm


def scaled_bessel_i(order: int, x: Any) -> Any:
    if abs(x) > 1e30:
        return mp.sign(x) ** order / mp.sqrt(2 * mp.pi * abs(x))
    return mp.besseli(order, x) * mp.exp(-abs(x))
