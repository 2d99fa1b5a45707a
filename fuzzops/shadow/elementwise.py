"""The rules of the elementwise operations, each with its accuracy."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from fuzzops.core.dtypes import (
    BOOL,
    FLOAT32,
    INT64,
    Array,
    DType,
    finfo,
    iinfo,
    is_complex,
    is_inexact,
    part_dtype,
    widen,
    widest,
)
from fuzzops.core.parts import complex_of
from fuzzops.core.precision import finer, unit_roundoff
from fuzzops.shadow.arithmetic import CORRECTLY_ROUNDED, Error
from fuzzops.shadow.module import Opaque, Operation
from fuzzops.shadow.run import RULES, Rule, Run, rule

# Errors in ulps. A 16-bit operation works in float32 inside, so these are float32's ulps there.
_ALGEBRAIC_ULPS = 2  # XLA may multiply by a reciprocal in place of dividing.
_ELEMENTARY_ULPS = 8
_SPECIAL_ULPS = 32
_MOST_RECURRENCE_STEPS = 1e6
_REORDERED = 8  # unit roundoffs by which a short sum may change with its order
_SMALL_QUOTIENT = 4


def _within(ulps: int, op: Operation, size: Callable[[], Array], algebraic: bool = False) -> Error:
    """State an error relative to `size`. Only an algebraic operation can have an exact result."""
    return Error(
        lambda unit: 2 * ulps * unit * size(),
        finer(part_dtype(op.dtype), FLOAT32),
        None if algebraic else lambda: np.ones((), bool),
    )


def _exact(function: Callable[..., Any]) -> Rule:
    return lambda run, op, *operands: function(*operands)


def _jumping(function: Callable[..., Any]) -> Rule:
    return lambda run, op, *operands: run.arithmetic.decided(op, function(*operands))


def _approximate(function: Callable[..., Any], ulps: int, least_size: float = 0) -> Rule:
    def apply(run: Run, op: Operation, *operands: Array) -> Array:
        y = function(*operands)
        if y.dtype.kind not in "fc":
            return np.asarray(y)
        error = _within(ulps, op, lambda: np.fmax(np.abs(y), least_size), ulps == _ALGEBRAIC_ULPS)
        return run.arithmetic.rounded(op, y, op.dtype, error)

    return apply


def _power(x: Array, y: Array) -> Any:
    if x.dtype.kind in "fc":
        return np.power(x, y)
    return np.where((y >= 0) | (np.abs(x) == 1), np.power(x, np.where(y < 0, y & 1, y)), 0)


def _viewed(x: Array, kind: str) -> Array:
    return np.asarray(x).view(f"{kind}{x.itemsize}")


def _shift(function: Callable[..., Any], kind: str) -> Callable[..., Any]:
    """NumPy, like StableHLO, shifts every bit out if the count is too large."""
    return lambda x, y: np.asarray(function(_viewed(x, kind), _viewed(y, kind))).view(x.dtype)


def _leading_zeros(x: Array) -> Array:
    smeared = _viewed(x, "u")
    for step in range(x.itemsize.bit_length() + 2):
        smeared = smeared | smeared >> 2**step
    return np.asarray(np.bitwise_count(~smeared).astype(x.dtype))


def _high_product(x: Array, y: Array) -> Array:
    return np.asarray(x.astype(object) * y.astype(object) >> 8 * x.itemsize).astype(x.dtype)


def _by_recurrence(function: Callable[..., Any]) -> Callable[..., Any]:
    """SciPy takes a step for each unit by which the second argument lies below 0."""

    def limited(order: Array, x: Array) -> Any:
        if -x[np.isfinite(x) & (x < 0)].sum() > _MOST_RECURRENCE_STEPS:
            raise Opaque("it runs too long")
        return function(order, x)

    return limited


_EXACT: dict[str, Callable[..., Any]] = {
    "negate": np.negative,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "select": np.where,
    "is_finite": np.isfinite,
    "real": np.real,
    "imag": np.imag,
    "conj": np.conj,
    "complex": complex_of,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": _shift(np.left_shift, "u"),
    "shift_right_logical": _shift(np.right_shift, "u"),
    "shift_right_arithmetic": _shift(np.right_shift, "i"),
    "popcnt": lambda x: np.bitwise_count(_viewed(x, "u")).astype(x.dtype),
    "count_leading_zeros": _leading_zeros,
    "mulhi": _high_product,
}
_JUMPING: dict[str, Callable[..., Any]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_nearest_even": np.rint,
    "round_nearest_afz": lambda x: np.trunc(x) + np.trunc(2 * np.modf(x)[0]),
}
_ALGEBRAIC: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
_ELEMENTARY: dict[str, Callable[..., Any]] = {
    "cbrt": np.cbrt,
    "exponential": np.exp,
    "exponential_minus_one": special.expm1,
    "exp2": np.exp2,
    "log": np.log,
    "log_plus_one": special.log1p,
    "log2": np.log2,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "sine": np.sin,
    "cosine": np.cos,
    "tan": np.tan,
    "atan2": np.arctan2,
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh")},
    **{f"a{x}{h}": getattr(np, f"arc{x}{h}") for x in ("sin", "cos", "tan") for h in ("", "h")},
}
_SPECIAL: dict[str, Callable[..., Any]] = {
    "erf": special.erf,
    "erfc": special.erfc,
    "erf_inv": special.erfinv,
    "bessel_i1e": special.i1e,
    "zeta": _by_recurrence(special.zeta),
    "polygamma": _by_recurrence(special.polygamma),
}
# These are sums of terms of order 1, so near their zeros the error is absolute.
_SPECIAL_WITH_ZEROS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("lgamma", "cpu_lgamma_ffi"), special.gammaln),
    **dict.fromkeys(("digamma", "cpu_digamma_ffi"), special.psi),
}
RULES.update({name: _exact(x) for name, x in _EXACT.items()})
RULES.update({name: _jumping(x) for name, x in _JUMPING.items()})
RULES.update({name: _approximate(x, _ALGEBRAIC_ULPS) for name, x in _ALGEBRAIC.items()})
RULES.update({name: _approximate(x, _ELEMENTARY_ULPS) for name, x in _ELEMENTARY.items()})
RULES.update({name: _approximate(x, _SPECIAL_ULPS) for name, x in _SPECIAL.items()})
RULES.update({name: _approximate(x, _SPECIAL_ULPS, 1) for name, x in _SPECIAL_WITH_ZEROS.items()})


@rule("constant")
def constant(run: Run, op: Operation) -> Array:
    return run.arithmetic.constant(op, op.value) if op.value.dtype.kind in "fc" else op.value


@rule("add")
def add(run: Run, op: Operation, x: Array, y: Array) -> Array:
    total: Array = x + y
    if total.dtype.kind not in "fc":
        return total
    absorbed = Error(inexact=lambda: (total - x != y) | (total - y != x))  # by float64 itself
    return run.arithmetic.rounded(op, total, op.dtype, absorbed)


@rule("subtract")
def subtract(run: Run, op: Operation, x: Array, y: Array) -> Array:
    return add(run, op, x, -y)


@rule("multiply square")
def multiply(run: Run, op: Operation, *factors: Array) -> Array:
    product: Array = factors[0] * factors[-1]
    if product.dtype.kind == "c":
        error = _within(_ALGEBRAIC_ULPS, op, lambda: np.abs(product), algebraic=True)
        return run.arithmetic.rounded(op, product, op.dtype, error)
    return run.arithmetic.rounded(op, product, op.dtype) if product.dtype.kind == "f" else product


@rule("power")
def power(run: Run, op: Operation, x: Array, y: Array) -> Any:
    if x.dtype.kind != "c":
        return _approximate(_power, _ELEMENTARY_ULPS)(run, op, x, y)
    # A complex power is exp(y log x), so the exponent's rounding counts by its size.
    result = np.power(x, y)
    error = _within(_ELEMENTARY_ULPS, op, lambda: np.abs(result) * (1 + np.abs(y * np.log(x))))
    return run.arithmetic.rounded(op, result, op.dtype, error)


@rule("fma")
def fused_multiply_add(run: Run, op: Operation, x: Array, y: Array, z: Array) -> Array:
    return add(run, op, x * y, z)


@rule("abs")
def absolute(run: Run, op: Operation, x: Array) -> Any:
    return _approximate(np.abs, _ALGEBRAIC_ULPS)(run, op, x) if x.dtype.kind == "c" else np.abs(x)


@rule("sign")
def sign(run: Run, op: Operation, x: Array) -> Any:
    """A real sign jumps. A complex one is x / |x|, which turns smoothly with x."""
    if x.dtype.kind == "c":
        return _approximate(np.sign, _ALGEBRAIC_ULPS)(run, op, x)
    return run.arithmetic.decided(op, np.where(x == 0, x, np.sign(x)))


@rule("divide")
def divide(run: Run, op: Operation, x: Array, y: Array) -> Array:
    if x.dtype.kind not in "fc":
        return np.where(y == 0, ~np.zeros_like(x), (x - np.fmod(x, y)) // y)
    if x.dtype.kind == "f":
        y = run.arithmetic.rewritten(op, y, partial(_by_its_reciprocal, y))
    return np.asarray(_approximate(np.divide, _ALGEBRAIC_ULPS)(run, op, x, y))


def _by_its_reciprocal(divisor: Array, dtype: DType) -> Array:
    """XLA multiplies by the rounded reciprocal of a divisor that is constant or broadcast."""
    reciprocal = np.asarray(1 / divisor).astype(dtype).astype(divisor.dtype)
    is_normal = np.isfinite(reciprocal) & (np.abs(reciprocal) >= float(finfo(dtype).tiny))
    return np.where(is_normal, 1 / reciprocal, divisor)


def _without_near_multiples(x: Array, y: Array, dtype: DType) -> Array:
    """Zero the dividends whose remainder another order of the sums before it could make 0."""
    whole = np.rint(x / y)
    is_near = np.abs(x - whole * y) <= _REORDERED * unit_roundoff(dtype) * np.abs(x)
    return np.where(is_near & (np.abs(whole) <= _SMALL_QUOTIENT), 0 * x, x)


@rule("remainder")
def remainder(run: Run, op: Operation, x: Array, y: Array) -> Array:
    if x.dtype.kind != "f":
        return np.where(y == 0, x, np.fmod(x, y))
    x = run.arithmetic.rewritten(op, x, partial(_without_near_multiples, x, y))
    rest = np.fmod(x, y)
    quotient = np.rint((x - rest) / y)
    # Quotients that overflow are told apart by their dividends. Another one leaves the rest open.
    choice = np.where(np.isinf(quotient), x, quotient)
    other = run.arithmetic.decided(op, choice)
    return np.where(np.abs(choice - other) > 0, rest + (quotient - other) * y, rest)


@rule("compare")
def compare(run: Run, op: Operation, x: Array, y: Array) -> Any:
    relation = getattr(operator, op["comparison_direction"].lower())
    if x.dtype.kind not in "fc":
        return relation(x, y)
    if op["compare_type"] == "TOTALORDER":
        x, y = total_order(x), total_order(y)
    return run.arithmetic.decided(op, relation(x, y))


def total_order(x: Array) -> Array:
    """Map floats to integers in the same order, with -0 below 0 and NaNs at the ends."""
    bits = np.asarray(x).view(INT64)
    return np.where(bits < 0, bits ^ np.iinfo(INT64).max, bits)


@rule("convert")
def convert(run: Run, op: Operation, x: Array) -> Array:
    dtype = op.dtype
    x = x if is_complex(dtype) else x.real
    if is_inexact(dtype):
        wide = x.astype(widest(dtype), copy=False)
        return run.arithmetic.rounded(op, wide, dtype, CORRECTLY_ROUNDED)
    if x.dtype.kind != "f" or dtype == BOOL:
        return x.astype(dtype)
    limits = iinfo(dtype)
    inside = np.where((limits.min <= x) & (x < limits.max), x, 0).astype(dtype)
    low, high = np.array([limits.min, limits.max], dtype)
    saturated = np.where(x >= limits.max, high, np.where(x < limits.min, low, inside))
    return run.arithmetic.decided(op, saturated)


@rule("reduce_precision")
def reduce_precision(run: Run, op: Operation, x: Array) -> Array:
    if not run.arithmetic.drops_bits(op):
        return x
    digits, top = op["mantissa_bits"] + 1, 2 ** (op["exponent_bits"] - 1)
    mantissa, exponent = np.frexp(x)
    y = np.ldexp(np.rint(np.ldexp(mantissa, digits)), exponent - digits)
    exponent = np.frexp(y)[1]
    return np.asarray(np.select([exponent > top, exponent < 3 - top], [y * np.inf, y * 0], y))


@rule("bitcast_convert")
def bitcast_convert(run: Run, op: Operation, x: Array) -> Array:
    """Bits exist only in the declared dtype, so even exact arithmetic rounds here."""
    stored = np.asarray(x).astype(op.operand_types[0].dtype)
    if stored.itemsize == op.dtype.itemsize:
        return widen(stored.view(op.dtype))
    return widen(stored.ravel().view(op.dtype).reshape(op.types[0].shape))


@rule("next_after")
def next_after(run: Run, op: Operation, x: Array, y: Array) -> Array:
    return widen(np.nextafter(x.astype(op.dtype), y.astype(op.dtype)))
