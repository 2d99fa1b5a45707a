"""Marks where finite differences cannot find the derivative of an elementwise function."""

from typing import Any

import numpy as np


def near_a_jump(x: Any, y: Any) -> Any:
    """Mark where a remainder may jump: x / y is nearly an integer, or a step spans many periods."""
    quotient = np.divide(x, y)
    nearly_whole = np.abs(quotient - np.rint(quotient)) < np.abs(quotient) / 128
    return nearly_whole | np.isinf(quotient) | (np.abs(y) < 1e-9)


def beside_the_pole(x: Any, y: Any) -> Any:
    """Mark a tiny complex divisor with one part near 0, since the steps in that part dwarf it."""
    size, least = np.abs(y), np.minimum(np.abs(np.real(y)), np.abs(np.imag(y)))
    return np.iscomplexobj(x * 1.0 + y) & (size < 1e-9) & (least < 1e-6 * size)


def spinning(base: Any, exponent: Any) -> Any:
    """Mark a complex power whose phase is so large that rounding rotates its derivative."""
    phase = np.imag(exponent * np.log(np.asarray(base, complex)))
    return np.iscomplexobj(base + exponent) & (np.abs(phase) > 1e5)


def extreme_base(base: Any, exponent: Any) -> Any:
    """Mark a complex power of a huge or tiny base, whose large logarithm adds rounding noise."""
    far_out = (base != 0) & (np.abs(np.log(np.abs(base + 0j))) > 100)
    noisy = np.iscomplexobj(base + exponent) & far_out
    return noisy | (np.iscomplexobj(base) & beside_the_pole(exponent, base))


def extreme_exponent(base: Any, exponent: Any) -> Any:
    """Mark a power whose exponent is too large or too small for finite differences.

    All floats near a huge exponent are integers, and with a tiny one the power rounds to 1.
    """
    size = np.abs(exponent)
    unseen = (size > 0) & (size < 1e-9) & (np.abs(base) < 1e-3) & np.iscomplexobj(base + exponent)
    return unseen | spinning(base, exponent) | ((np.real(base) < 0) & (size > 2.0**40))


def extreme_power(base: Any, exponent: Any) -> Any:
    return extreme_base(base, exponent) | extreme_exponent(base, exponent)


def all_tied(x: Any, low: Any, high: Any) -> Any:
    """Mark where the three operands of a clip are equal.

    Each gets a share of the gradient there, though moving it alone changes nothing.
    """
    if low is None or high is None:
        return False
    return np.maximum(np.abs(x - low), np.abs(x - high)) < 1e-280


def corner_of_float16(y: Any, x: Any) -> Any:
    """Mark where hypot(x, y) overflows float16: the angle's subnormal derivative may be lost."""
    return (np.hypot(y * 1.0, x * 1.0) > 65504) & (np.maximum(np.abs(y), np.abs(x)) <= 65504.0)


def far_along_a_period(z: Any, *others: Any) -> Any:
    """Mark large imaginary parts, where long steps miss an oscillation small beside the value."""
    return np.abs(np.imag(z)) + sum(np.abs(np.imag(each)) for each in others) > 100


def beside_a_branch_point(z: Any, point: complex) -> Any:
    """Mark a complex z within a few ulps of ±`point`, where rounding can rotate the derivative."""
    return np.iscomplexobj(z) & (np.minimum(np.abs(z - point), np.abs(z + point)) < 2.0**-20)
