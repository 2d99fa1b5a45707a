"""Elementwise functions that NumPy lacks, or defines otherwise."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from fuzzops.core.dtypes import BOOL, FLOAT64, Array, DType, finfo, is_complex, is_inexact
from fuzzops.reference import long_double
from fuzzops.reference.masks import masked
from fuzzops.reference.shapes import require

LN2 = float(np.log(2))

_LOG_ROOT = 350  # A number with a smaller logarithm has a square within float64's range.


def power(base: Any, exponent: Any) -> Array:
    # Broadcast first: for a scalar exponent 0.5, NumPy uses sqrt, which differs at -0 and -inf.
    base, exponent = (
        np.array(x, np.result_type(base, exponent)) for x in np.broadcast_arrays(base, exponent)
    )
    if is_inexact(base.dtype):
        return np.asarray(np.power(base.ravel(), exponent.ravel()).reshape(base.shape))
    return masked(np.power(base, np.maximum(exponent, 0)), exponent < 0)


def log1p(x: Array) -> Array:
    """Compute log(1 + x), accurately for a small complex x too, to which NumPy adds 1 first."""
    if not is_complex(x.dtype):
        return np.asarray(np.log1p(x))
    sum_ = x.copy()
    sum_.real += 1
    return np.where(np.abs(x) < 0.5, special.log1p(x), np.log(sum_))


def logaddexp(x: Any, y: Any, limits: Any, base: float = np.e) -> Array:
    """Compute logaddexp or logaddexp2, and the principal value for complex operands.

    A complex result is masked where rounding leaves its phase no correct digit.
    """
    if not is_complex(np.result_type(x, y)):
        return np.asarray((np.logaddexp2 if base == 2 else np.logaddexp)(x, y))
    scale, ordered = np.log(base), np.real(x) > np.real(y)
    larger, smaller = np.where(ordered, x, y), np.where(ordered, y, x)
    total = larger + log1p(np.asarray(np.exp((smaller - larger) * scale))) / scale
    wrapped = total.real + 1j * np.angle(np.exp(1j * total.imag * scale)) / scale
    return masked(np.asarray(wrapped), np.abs(total.imag) * float(limits.eps) > 2.0**-6)


def sign(x: Array) -> Array:
    """Compute sign(x), keeping a zero's sign, and allowing a complex modulus that overflows."""
    if not is_complex(x.dtype):
        return np.where(x == 0, x, np.sign(x))
    size = np.maximum(np.abs(x.real), np.abs(x.imag))
    return np.where(x == 0, x, np.sign(x.real / size + 1j * (x.imag / size)))


def _subnormal(x: Array, limits: Any) -> Array:
    return np.asarray((x != 0) & (np.abs(x) < float(limits.tiny)))


def frexp(x: Array, limits: Any) -> list[Array]:
    return [masked(each, _subnormal(x, limits)) for each in np.frexp(x)]


def ldexp(x: Array, exponent: Array, limits: Any) -> Array:
    scaled = np.ldexp(x, np.clip(exponent.astype(FLOAT64), -9999, 9999).astype(int))
    return masked(scaled, _subnormal(x, limits))


def round_to(x: Array, decimals: int = 0) -> Array:
    if not is_inexact(x.dtype):
        require(decimals >= 0, "an integer is not rounded to tens")
        return x
    if is_complex(x.dtype):
        return np.asarray(round_to(x.real, decimals) + 1j * round_to(x.imag, decimals))
    scale = np.longdouble(10) ** decimals
    scaled = x.astype(np.longdouble) * scale
    return np.asarray(np.where(np.isinf(scaled), x, np.rint(scaled) / scale), FLOAT64)


def floored(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a floor division, to mask it where a subnormal remainder may be flushed to zero."""

    def divided(x: Any, y: Any, limits: Any) -> list[Array]:
        results, flushed = function(x, y), _subnormal(np.fmod(x, y), limits)
        return [masked(each, flushed) for each in (results if function is np.divmod else [results])]

    return divided


def nextafter(x: Array, y: Array) -> Array:
    """Compute nextafter as C99 does: of two zeros it returns y, where NumPy's float16 returns x."""
    return np.where(x == y, y, np.nextafter(x, y))


def lax_round(x: Array, rounding_method: int = 0) -> Array:
    fraction, whole = np.modf(x)
    away = np.where(np.abs(fraction) >= 0.5, whole + np.sign(x), whole)
    return np.asarray(np.rint(x) if rounding_method else away)


def _overflowing(x: Array, y: Array) -> Array:
    return np.asarray(x.dtype.kind == "i" and (x == np.iinfo(x.dtype).min) & (y == -1))


def divide(x: Any, y: Any) -> Array:
    """Divide, in long double if complex, where NumPy's intermediates overflow and underflow."""
    if np.result_type(x, y) != np.complex128:
        return np.asarray(np.divide(x, y))
    quotient = np.asarray(np.divide(x, y, dtype=np.clongdouble), np.complex128)
    if long_double.is_wide():
        return quotient
    is_extreme = (np.abs(np.log(np.abs(x))) > _LOG_ROOT) | (np.abs(np.log(np.abs(y))) > _LOG_ROOT)
    doubtful = is_extreme & np.isfinite(x) & np.isfinite(y) & (y != 0)
    return long_double.settled(quotient, doubtful, operator.truediv, x, y)


def div(x: Array, y: Array) -> Array:
    if is_inexact(x.dtype):
        return divide(x, y)
    return masked((x - np.fmod(x, y)) // y, _overflowing(x, y))


def rem(x: Array, y: Array) -> Array:
    return masked(np.fmod(x, y), _overflowing(x, y))


def clip(x: Array, low: Any, high: Any) -> Array:
    raised = x if low is None else np.maximum(x, low)
    return np.asarray(raised if high is None else np.minimum(raised, high))


def clamp(low: Array, x: Array, high: Array) -> Array:
    require({low.shape, high.shape} <= {(), x.shape}, "a bound is a scalar or has the shape of x")
    return masked(clip(x, low, high), low > high)


def select_n(which: Array, *cases: Array) -> Array:
    require(all(x.shape == cases[0].shape for x in cases), "the cases have one shape")
    require(which.shape in ((), cases[0].shape), "the choice is a scalar or has their shape")
    return np.asarray(np.choose(which.astype(int), cases))


def isclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Compute isclose, masked where rounding in the operands' dtype decides the answer."""
    info = finfo(a.dtype if is_inexact(a.dtype) else np.dtype(np.float32))
    a, b = (x.astype(np.clongdouble if is_complex(x.dtype) else np.longdouble) for x in (a, b))
    gap, bound = np.abs(a - b), atol + rtol * np.abs(b)
    close = (a == b) | (np.isfinite(b) & (gap <= bound)) | (equal_nan & np.isnan(a) & np.isnan(b))
    flushed = 2 * (1 + rtol) * float(info.tiny)
    narrow = np.abs(gap - bound) <= 4 * float(info.eps) * bound + flushed
    # A long double that is only float64 can hold neither every gap, nor every integer.
    is_cut = (np.abs(a) > 2.0**53) & np.isfinite(a) & (not long_double.is_wide())
    return masked(close, (narrow & (gap > 0) & np.isfinite(gap)) | is_cut)


def nan_to_num(
    x: Array, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """Compute nan_to_num with the dtype's limits given explicitly, since NumPy lacks bfloat16."""
    if not is_inexact(x.dtype):
        return x
    top = float(finfo(x.dtype).max)
    high, low = (top if posinf is None else posinf), (-top if neginf is None else neginf)
    return np.asarray(np.nan_to_num(x.astype(np.result_type(x, FLOAT64)), True, nan, high, low))


def cast(x: Array, dtype: DType) -> Array:
    """Cast as JAX does, saturating from float to integer. The comparison rounds a float result."""
    if is_complex(dtype):
        return x.astype(np.complex128)
    if is_inexact(dtype) or dtype == BOOL or not is_inexact(x.dtype):
        return x.real.astype(FLOAT64 if is_inexact(dtype) else dtype)
    info, whole = np.iinfo(dtype), np.trunc(x.real.astype(FLOAT64))
    below, above = whole <= info.min, whole >= info.max
    inside = np.where(below | above | np.isnan(whole), 0, whole).astype(dtype)
    capped = np.where(above, dtype.type(info.max), inside)
    return np.asarray(np.where(below, dtype.type(info.min), capped))


def astype(x: Array, dtype: DType) -> Array:
    return np.asarray(x != 0) if dtype == BOOL else cast(x, dtype)


def bitcast(x: Array, dtype: DType) -> Array:
    pieces = x.dtype.itemsize // dtype.itemsize
    shape = (*x.shape, pieces) if pieces > 1 else x.shape if pieces else x.shape[:-1]
    require(
        pieces > 0 or x.shape[-1] * x.itemsize == dtype.itemsize, "the last axis is one element"
    )
    return x.ravel().view(dtype).reshape(shape)


def reduce_precision(x: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    """Round to a smaller float format that has no subnormal numbers.

    Without mantissa bits, NaN and ties are masked: the format has no NaN and no even neighbour.
    """
    require(exponent_bits > 0 and mantissa_bits >= 0, "a format needs an exponent")
    fraction, exponent = np.frexp(x)
    scaled = np.ldexp(fraction, mantissa_bits + 1)
    rounded = np.ldexp(np.rint(scaled), exponent - mantissa_bits - 1)
    bias, leading = 2 ** (exponent_bits - 1) - 1, np.frexp(rounded)[1] - 1
    outside = np.isfinite(rounded) & (rounded != 0) & ((leading > bias) | (leading <= -bias))
    result = np.where(outside, np.copysign(np.where(leading > bias, np.inf, 0), x), rounded)
    return masked(result, (mantissa_bits == 0) & (np.isnan(x) | (np.abs(scaled) == 1.5)))


def _as_kind(x: Array, kind: str) -> Array:
    return x.astype(f"{kind}{x.itemsize}")


def shift_right_logical(x: Array, count: Array) -> Array:
    return np.asarray(_as_kind(x, "u") >> _as_kind(count, "u")).astype(x.dtype)


def shift_right_arithmetic(x: Array, count: Array) -> Array:
    return np.asarray(_as_kind(x, "i") >> _as_kind(count, "i")).astype(x.dtype)


def population_count(x: Array) -> Array:
    return np.asarray(np.bitwise_count(_as_kind(x, "u")), x.dtype)


def clz(x: Array) -> Array:
    bits = 8 * x.itemsize
    return np.asarray(sum(_as_kind(x, "u") >> count == 0 for count in range(bits)), x.dtype)


def mulhi(x: Array, y: Array) -> Array:
    return np.asarray(x.astype(object) * y.astype(object) >> 8 * x.itemsize, x.dtype)


def sinpi(x: Array) -> Array:
    """Compute sin(πx) with exact argument reduction, and with IEEE 754's signs of zero."""
    nearest = np.rint(x)
    sine = np.sin(np.pi * (x - nearest)) * (1 - 2 * (nearest % 2))
    return np.where(sine == 0, np.copysign(0, x), sine)


def cospi(x: Array) -> Array:
    nearest = np.rint(x)
    return np.asarray(np.sin(np.pi * (0.5 - np.abs(x - nearest))) * (1 - 2 * (nearest % 2)) + 0.0)


def exp2m1(x: Array) -> Array:
    return np.where(np.abs(x) < 1, np.expm1(x * LN2), np.exp2(x) - 1)


def logistic(x: Array) -> Array:
    negative = x.real < 0
    decay = np.exp(np.where(negative, x, -x))
    in_tails = np.where(negative, decay, 1) / (1 + decay)
    # Near a pole, 1 + decay would leave noise in the real part.
    value = np.where(np.abs(x.real) < 1, (1 + np.tanh(x / 2)) / 2, in_tails)
    # Within a few roundings of the pole, single precision has no digit of that sum.
    return masked(value, np.abs(1 + decay) < 2.0**-20)


def one_minus_square(x: Array) -> Array:
    """Compute 1 - x², factored only for a real x, since an imaginary part would cancel."""
    return np.asarray(1 - x * x if is_complex(x.dtype) else (1 - x) * (1 + x))


def fma(a: Array, b: Array, c: Array, limits: Any) -> Array:
    """Compute a * b + c, in mpmath where a long double is too short to decide the one rounding."""
    product = a.astype(np.longdouble) * b
    total = product + c
    if limits.dtype != FLOAT64:
        return np.asarray(total.astype(FLOAT64))
    doubt = 2 * np.finfo(np.longdouble).eps * (np.abs(product) + np.abs(total))
    is_settled = (total - doubt).astype(FLOAT64) == (total + doubt).astype(FLOAT64)
    is_settled &= (product != 0) | (a == 0) | (b == 0)
    is_finite = np.isfinite(a) & np.isfinite(b) & np.isfinite(c)
    # A finite product that has overflowed leaves an infinite addend as it is.
    total = np.where(np.isfinite(a) & np.isfinite(b) & np.isinf(c), c, total)
    doubtful = is_finite & ~is_settled
    return long_double.settled(total.astype(FLOAT64), doubtful, lambda x, y, z: x * y + z, a, b, c)


def fmuladd(a: Array, b: Array, c: Array) -> Array:
    """Compute a * b + c, masked where the product underflows and c is 0.

    The sign of that zero depends on whether the sum is fused: only a fused one keeps the product's.
    """
    return masked(a * b + c, (a * b == 0) & (a != 0) & (b != 0) & (c == 0))


def polynomial(x: Array, coefficients: Sequence[Any], unroll: int | None = None) -> Array:
    require(unroll is None or unroll > 0, "a loop is unrolled at least once")
    *lower, total = coefficients or [0]
    for coefficient in reversed(lower):
        total = total * x + coefficient
    return np.asarray(total + np.zeros_like(x))
