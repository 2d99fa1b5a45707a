"""These rewrites fuse a producer into a reduction, a window, a dot or a convolution."""

import jax.numpy as jnp
from jax import lax
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from benchmarks.rewrites.building import build, copied, filled
from benchmarks.rewrites.matching import (
    combiner,
    ints,
    is_float,
    producer,
    scalar,
    shape,
    window_padding,
    with_scalar,
)
from benchmarks.rewrites.rewrite import Outcome, ramp, rewrite


@rewrite("reduce", lambda x: jnp.pad(x, 1).max(), -ramp(4))
def reduce_without_padding(op: ir.Operation) -> Outcome:
    """A reduction skips the padding of its input, which need not be its identity."""
    pad = producer(op.operands[0], "pad")
    if pad is None or combiner(op) is None:
        return None
    fill = scalar(pad.operands[1])
    if fill is None or fill == scalar(op.operands[1]):
        return None
    before, after = shape(pad.operands[0]), shape(pad.result)
    changed = {axis for axis, n in enumerate(before) if n != after[axis]}
    if not changed or not changed <= set(ints(op, "dimensions")):
        return None
    return copied(op, pad.operands[0])


@rewrite("reduce", lambda x: (x * -2).max(axis=1), ramp(2, 3))
def scale_after_extremum(op: ir.Operation) -> Outcome:
    """A constant factor moves out of a maximum or a minimum, though it is negative."""
    product = producer(op.operands[0], "multiply")
    if product is None or combiner(op) not in ("maximum", "minimum") or not is_float(op.result):
        return None
    operands = with_scalar(product)
    factor = scalar(operands[1]) if operands else None
    if operands is None or factor is None or not factor < 0:
        return None
    scale = filled(factor, shape(op.result), op.result)
    return build("multiply", op.result.type, copied(op, operands[0]), scale)


@rewrite("reduce_window", lambda x: jnp.cumsum(jnp.flip(x)), ramp(5))
def reverse_after_window(op: ir.Operation) -> Outcome:
    """A reversal moves after a window, but the low and high padding are not exchanged."""
    flip = producer(op.operands[0], "reverse")
    if flip is None or len(op.results) != 1:
        return None
    axes = ints(flip, "dimensions")
    padding = window_padding(op, len(shape(op.result)))
    if all(padding[axis, 0] == padding[axis, 1] for axis in axes):
        return None
    return stablehlo.reverse(copied(op, flip.operands[0]), axes)


@rewrite("dot_general", lambda x, y: jnp.flip(x, 1) @ y, ramp(2, 3), ramp(3, 2))
def contract_in_any_order(op: ir.Operation) -> Outcome:
    """A dot ignores a reversal of contracted axes, though the other side is not reversed."""
    numbers = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
    contracted = (numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions)
    for side, axes in enumerate(contracted):
        flip = producer(op.operands[side], "reverse")
        if flip is None:
            continue
        flipped = {axis for axis in ints(flip, "dimensions") if shape(flip.result)[axis] > 1}
        if flipped and flipped <= set(axes):
            return copied(op, flip.operands[0], side)
    return None


@rewrite(
    "convolution",
    lambda x, k: lax.conv(jnp.pad(x, ((0, 0), (0, 0), (2, 0))), k, (1,), "VALID"),
    ramp(1, 1, 6),
    ramp(1, 1, 3),
)
def fold_padding_into_convolution(op: ir.Operation) -> Outcome:
    """A convolution takes over the zero padding of its input, but centres it as for SAME."""
    pad = producer(op.operands[0], "pad")
    if pad is None or scalar(pad.operands[1]) != 0 or any(ints(pad, "interior_padding")):
        return None
    if any(dilation != 1 for dilation in ints(op, "lhs_dilation")):
        return None
    low, high = ints(pad, "edge_padding_low"), ints(pad, "edge_padding_high")
    totals = [a + b for a, b in zip(low, high)]
    numbers = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    spatial = list(numbers.input_spatial_dimensions)
    if min(low + high) < 0 or any(n for axis, n in enumerate(totals) if axis not in spatial):
        return None
    if 0 in shape(pad.operands[0]) or all(low[axis] == totals[axis] // 2 for axis in spatial):
        return None
    padding = window_padding(op, len(spatial))
    for row, axis in zip(padding, spatial):
        row += (totals[axis] // 2, totals[axis] - totals[axis] // 2)
    op.operands[0] = pad.operands[0]
    op.attributes["padding"] = ir.DenseElementsAttr.get(padding)
    return op
