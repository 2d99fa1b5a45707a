"""These rewrites shorten chains of operations that only move data."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from benchmarks.rewrites.building import copied, sampled
from benchmarks.rewrites.matching import bounds, combiner, ints, producer, scalar, shape, size
from benchmarks.rewrites.rewrite import Outcome, ramp, rewrite


@rewrite("slice", lambda x: lax.slice(x, (0,), (10,), (2,))[1:], ramp(10))
def merge_slices(op: ir.Operation) -> Outcome:
    """Two slices become one, but the outer start is not scaled by the inner stride."""
    inner = producer(op.operands[0], "slice")
    if inner is None or size(op.result) == 0:
        return None
    starts, _, strides = bounds(op)
    inner_starts, _, inner_strides = bounds(inner)
    if not any(start and stride > 1 for start, stride in zip(starts, inner_strides)):
        return None
    return sampled(
        inner.operands[0],
        [a + b for a, b in zip(starts, inner_starts)],
        [a * b for a, b in zip(strides, inner_strides)],
        shape(op.result),
    )


@rewrite("slice", lambda x, y: jnp.concatenate([x, y])[1:5], ramp(4), ramp(3, start=9))
def forward_concatenated_part(op: ir.Operation) -> Outcome:
    """A slice shaped like the part it starts in becomes that part, though it starts midway."""
    joined = producer(op.operands[0], "concatenate")
    if joined is None or size(op.result) == 0:
        return None
    axis = ir.IntegerAttr(joined.attributes["dimension"]).value
    # jnp.linspace appends its end point, and a lone jnp.histogram slices the result.
    if shape(list(joined.operands)[-1])[axis] == 1:
        return None
    offset = bounds(op)[0][axis]
    for part in joined.operands:
        if offset < shape(part)[axis]:
            return part if offset and part.type == op.result.type else None
        offset -= shape(part)[axis]
    return None


@rewrite("slice", lambda x: jnp.broadcast_to(x, (3, 5))[1:, 2:], ramp(5))
def slice_before_broadcast(op: ir.Operation) -> Outcome:
    """A slice moves before a broadcast, but its starts are not mapped to the operand's axes."""
    spread = producer(op.operands[0], "broadcast_in_dim")
    if spread is None or size(op.result) == 0 or size(spread.operands[0]) == size(spread.result):
        return None
    source, axes = spread.operands[0], ints(spread, "broadcast_dimensions")
    starts, _, strides = bounds(op)
    counts = [min(n, shape(op.result)[axis]) for n, axis in zip(shape(source), axes)]
    steps = [strides[axis] for axis in axes]
    room = [n - (count - 1) * step - 1 for n, count, step in zip(shape(source), counts, steps)]
    right = [min(starts[axis], last) for axis, last in zip(axes, room)]
    wrong = [min(start, last) for start, last in zip(starts, room)]
    if wrong == right:
        return None
    return stablehlo.broadcast_in_dim(op.result.type, sampled(source, wrong, steps, counts), axes)


@rewrite("reverse", lambda x: jnp.flip(jnp.transpose(x, (1, 2, 0)), 0), ramp(2, 3, 4))
def reverse_before_transpose(op: ir.Operation) -> Outcome:
    """A reversal moves before a transpose, but its axes go through the inverse permutation."""
    turned = producer(op.operands[0], "transpose")
    if turned is None:
        return None
    permutation, axes = ints(turned, "permutation"), ints(op, "dimensions")
    wrong = sorted(permutation.index(axis) for axis in axes)
    if wrong == sorted(permutation[axis] for axis in axes):
        return None
    return copied(turned, stablehlo.reverse(turned.operands[0], wrong))


@rewrite("reverse", lambda x: jnp.flip(x.reshape(3, 4), 0), ramp(12))
def reverse_before_reshape(op: ir.Operation) -> Outcome:
    """A reversal moves before a reshape if its axis starts a source axis, even a longer one."""
    reshaped, axes = producer(op.operands[0], "reshape"), ints(op, "dimensions")
    if reshaped is None or len(axes) != 1 or size(op.result) == 0:
        return None
    source = reshaped.operands[0]
    length, major = shape(op.result)[axes[0]], math.prod(shape(op.result)[: axes[0]])
    for axis, n in enumerate(shape(source)):
        if math.prod(shape(source)[:axis]) == major and 1 < length < n and n % length == 0:
            return copied(reshaped, stablehlo.reverse(source, [axis]))
    return None


@rewrite(
    "dynamic_slice",
    lambda x, u, i: lax.dynamic_slice(lax.dynamic_update_slice(x, u, (i,)), (3,), (2,)),
    ramp(6),
    ramp(2, start=20),
    np.array(1, np.int32),
)
def forward_update(op: ir.Operation) -> Outcome:
    """A read shaped like the update before it becomes the update, wherever the two start."""
    write = producer(op.operands[0], "dynamic_update_slice")
    if write is None or write.operands[1].type != op.result.type:
        return None
    if op.result.type == write.result.type or list(op.operands)[1:] == list(write.operands)[2:]:
        return None
    return write.operands[1]


@rewrite(
    "add",
    lambda x, i, u: x + jnp.zeros_like(x).at[i].set(u),
    ramp(5),
    np.array([1, 3], np.int32),
    ramp(2, start=10),
)
def scatter_into_addend(op: ir.Operation) -> Outcome:
    """A scatter into zeros goes straight into what it is added to, though it does not add."""
    left, right = op.operands
    for scattered, addend in ((left, right), (right, left)):
        scatter = producer(scattered, "scatter")
        if scatter is None or len(scatter.results) != 1 or combiner(scatter) == "add":
            continue
        if scalar(scatter.operands[0]) == 0:
            return copied(scatter, addend)
    return None
