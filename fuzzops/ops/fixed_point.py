"""Exact arithmetic on int32 tensors, for traces in which 64-bit types are off."""

from fractions import Fraction

import jax.numpy as jnp
from jax import Array, lax

_BITS = 16  # per digit, so that a product of two, a digit and a carry fit in uint32
_MASK = 2**_BITS - 1
_MOST_FRACTION_DIGITS = 6
_WHOLE_DIGITS = 3  # two for the result, and one for its sign


def truncated_affine(x: Array, slope: float, offset: float) -> Array:
    """x * slope + offset for finite constants, rounded toward zero."""
    denominator = max(Fraction(slope).denominator, Fraction(offset).denominator)
    point = min(-(-denominator.bit_length() // _BITS), _MOST_FRACTION_DIGITS)
    count = point + _WHOLE_DIGITS
    factor, start = (round(Fraction(each) * 2 ** (_BITS * point)) for each in (slope, offset))

    def digits(number: int) -> list[Array]:
        return [jnp.uint32((number >> (_BITS * place)) & _MASK) for place in range(count)]

    # Adding 2**31 makes x unsigned, and the start makes up for it.
    unsigned = lax.bitcast_convert_type(x, jnp.uint32) ^ jnp.uint32(2**31)
    total = digits(start - factor * 2**31)
    for shift, half in enumerate((unsigned & _MASK, unsigned >> _BITS)):
        carry = jnp.uint32(0)
        for place, digit in zip(range(shift, count), digits(factor)):
            column = total[place] + digit * half + carry
            total[place], carry = column & _MASK, column >> _BITS

    *fraction, low, high, sign = total
    rounds_up = (sign > _MASK // 2) & (sum(fraction) > 0)
    return lax.bitcast_convert_type((high << _BITS | low) + rounds_up, jnp.int32)
