"""Where differences cannot find the derivative of an elementwise function."""

from typing import Any

import numpy as np


def near_a_jump(x: Any, y: Any) -> Any:
    """Of a remainder: the quotient may round to a whole number, or steps span many periods."""
    quotient = np.divide(x, y)
    nearly_whole = np.abs(quotient - np.rint(quotient)) < np.abs(quotient) / 128
    return nearly_whole | np.isinf(quotient) | (np.abs(y) < 1e-9)


def beside_the_pole(x: Any, y: Any) -> Any:
    """The steps in a part that is nearly 0 dwarf a small complex divisor."""
    size, least = np.abs(y), np.minimum(np.abs(np.real(y)), np.abs(np.imag(y)))
    return np.iscomplexobj(x * 1.0 + y) & (size < 1e-9) & (least < 1e-6 * size)


def spinning(base: Any, exponent: Any) -> Any:
    """The phase of a complex power is so large that rounding turns its slope."""
    phase = np.imag(exponent * np.log(np.asarray(base, complex)))
    return np.iscomplexobj(base + exponent) & (np.abs(phase) > 1e5)


def extreme_base(base: Any, exponent: Any) -> Any:
    """A complex power goes by a logarithm, and a large one leaves noise in it."""
    far_out = (base != 0) & (np.abs(np.log(np.abs(base + 0j))) > 100)
    noisy = np.iscomplexobj(base + exponent) & far_out
    return noisy | (np.iscomplexobj(base) & beside_the_pole(exponent, base))


def extreme_exponent(base: Any, exponent: Any) -> Any:
    """Near a huge one all floats are whole, and under a tiny one the power rounds to 1."""
    size = np.abs(exponent)
    unseen = (size > 0) & (size < 1e-9) & (np.abs(base) < 1e-3) & np.iscomplexobj(base + exponent)
    return unseen | spinning(base, exponent) | ((np.real(base) < 0) & (size > 2.0**40))


def extreme_power(base: Any, exponent: Any) -> Any:
    return extreme_base(base, exponent) | extreme_exponent(base, exponent)


def all_tied(x: Any, low: Any, high: Any) -> Any:
    """Each operand has a share there, though moving it alone changes nothing."""
    if low is None or high is None:
        return False
    return np.maximum(np.abs(x - low), np.abs(x - high)) < 1e-280


def corner_of_float16(y: Any, x: Any) -> Any:
    """The radius overflows there, and the slope of the angle is subnormal and may be lost."""
    return (np.hypot(y * 1.0, x * 1.0) > 65504) & (np.maximum(np.abs(y), np.abs(x)) <= 65504.0)


def far_along_a_period(z: Any, *others: Any) -> Any:
    """Long steps miss a ripple that is small beside the value."""
    return np.abs(np.imag(z)) + sum(np.abs(np.imag(each)) for each in others) > 100


def beside_a_branch_point(z: Any, point: complex) -> Any:
    """Within a few roundings of ±`point`, one rounding turns a complex slope any way."""
    return np.iscomplexobj(z) & (np.minimum(np.abs(z - point), np.abs(z + point)) < 2.0**-20)
