"""These rewrites simplify integer arithmetic, conversions and real arithmetic."""

import jax.numpy as jnp
import numpy as np
from jax.extend.mlir import ir

from benchmarks.rewrites.building import build, filled
from benchmarks.rewrites.matching import integer_bits, is_float, kind, producer, scalar, shape
from benchmarks.rewrites.rewrite import Outcome, ramp, rewrite

RIGHT_SHIFTS = ("shift_right_logical", "shift_right_arithmetic")
NEVER_NEGATIVE = ("abs", "exponential", "sqrt", "rsqrt", "square")
WIDEST_PROMOTED = 16  # C computes in int on integers of up to this many bits.


@rewrite("convert", lambda x: x.astype(jnp.int32).astype(jnp.float32), ramp(6) / 4)
def cancel_conversions(op: ir.Operation) -> Outcome:
    """A conversion to an integer type as wide and back is dropped, and its truncation too."""
    inner = producer(op.operands[0], "convert")
    if inner is None or inner.operands[0].type != op.result.type or not is_float(op.result):
        return None
    source = inner.operands[0]
    if scalar(source) is not None or producer(source, "floor", "ceil", "round_nearest_even"):
        return None
    return source if integer_bits(inner.result) >= source.type.element_type.width else None


@rewrite("convert", lambda x: (x * x).astype(jnp.int32), ramp(6, start=14, dtype=np.uint8))
def widen_arithmetic(op: ir.Operation) -> Outcome:
    """Narrow integer arithmetic is done in the type it is widened to, so it no longer wraps."""
    inner = producer(op.operands[0], "add", "subtract", "multiply")
    if inner is None or not 0 < integer_bits(inner.result) <= WIDEST_PROMOTED:
        return None
    if integer_bits(op.result) <= integer_bits(inner.result):
        return None
    wide = op.result.type
    return build(kind(inner), wide, *(build("convert", wide, value) for value in inner.operands))


@rewrite("shift_left", lambda x: (x >> 1) << 2, ramp(6, dtype=np.int32))
def merge_shifts(op: ir.Operation) -> Outcome:
    """A right and a left shift become one, without a mask for the bits shifted out."""
    inner = producer(op.operands[0], *RIGHT_SHIFTS)
    if inner is None:
        return None
    right, left = scalar(inner.operands[1]), scalar(op.operands[1])
    bits = integer_bits(op.result)
    if right is None or left is None or not (0 < right < bits and 0 < left < bits):
        return None
    amount = filled(abs(left - right), shape(op.result), op.result)
    return build(kind(op if left > right else inner), op.result.type, inner.operands[0], amount)


@rewrite("sqrt", lambda x: jnp.sqrt(x * x), ramp(6, start=-3))
def cancel_root_of_square(op: ir.Operation) -> Outcome:
    """The root of a square becomes the value itself, which may be negative."""
    square = producer(op.operands[0], "multiply", "square")
    if square is None or not is_float(op.result):
        return None
    base, *others = square.operands
    if any(other != base for other in others) or producer(base, *NEVER_NEGATIVE):
        return None
    return base


@rewrite("abs", lambda x, y: jnp.abs(jnp.exp(x) * y), ramp(4), ramp(4, start=-2))
def drop_absolute_value(op: ir.Operation) -> Outcome:
    """An absolute value is dropped if one operand under it is never negative, instead of both."""
    inner = producer(op.operands[0], "add", "multiply", "divide", "minimum")
    if inner is None or not is_float(inner.result):
        return None
    known = [producer(value, *NEVER_NEGATIVE) is not None for value in inner.operands]
    return inner.result if any(known) and not all(known) else None


@rewrite("divide", lambda x: 6 / x / 2, ramp(4))
def merge_divisors(op: ir.Operation) -> Outcome:
    """Two divisions by constants become one, though the first constant is the dividend."""
    inner = producer(op.operands[0], "divide")
    if inner is None or not is_float(op.result) or scalar(op.operands[1]) is None:
        return None
    constant, variable = inner.operands
    if scalar(constant) is None or scalar(variable) is not None:
        return None
    divisor = build("multiply", op.result.type, constant, op.operands[1])
    return build("divide", op.result.type, variable, divisor)
