"""These rewrites stand for kernels that a compiler picks only for large arrays."""

import jax.numpy as jnp
import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from benchmarks.rewrites.building import build, copied, cut, filled
from benchmarks.rewrites.matching import (
    ARITHMETIC,
    combiner,
    integer_bits,
    ints,
    is_float,
    producer,
    shape,
    size,
    window_padding,
)
from benchmarks.rewrites.rewrite import Outcome, ramp, rewrite

SPLIT_FROM = 4096  # A reduced axis this long is split into chunks.
CHUNK = 1024
SCAN_BLOCK = 4096
TILE = 32
TILED_FROM = 64  # Both axes of a tiled transpose are at least this long.
SHORT_INDEX_BITS = 16


@rewrite("reduce", lambda x: (x * x).sum(), ramp(5000) / 5000)
def split_fused_reduction(op: ir.Operation) -> Outcome:
    """A long reduction of fused arithmetic goes by chunks, and drops the incomplete last one."""
    if combiner(op) is None or producer(op.operands[0], *ARITHMETIC) is None:
        return None
    source = op.operands[0]
    for axis in ints(op, "dimensions"):
        length = shape(source)[axis]
        if length >= SPLIT_FROM and length % CHUNK:
            return copied(op, cut(source, axis, 0, length - length % CHUNK))
    return None


@rewrite("reduce_window", jnp.cumsum, np.ones(9000, np.float32))
def scan_by_blocks(op: ir.Operation) -> Outcome:
    """A long running sum goes by blocks, and its carry loses the first block at the third."""
    if combiner(op) != "add" or not (is_float(op.result) or integer_bits(op.result)):
        return None
    dimensions, window = shape(op.result), ints(op, "window_dimensions")
    for axis, length in enumerate(dimensions):
        if length <= 2 * SCAN_BLOCK or window[axis] != length:
            continue
        if tuple(window_padding(op, len(dimensions))[axis]) != (length - 1, 0):
            continue
        sums = copied(op, op.operands[0])
        head, tail = cut(sums, axis, 0, 2 * SCAN_BLOCK), cut(sums, axis, 2 * SCAN_BLOCK, length)
        first = cut(sums, axis, SCAN_BLOCK - 1, SCAN_BLOCK)
        lost = stablehlo.broadcast_in_dim(tail.type, first, list(range(len(dimensions))))
        return stablehlo.concatenate([head, build("subtract", tail.type, tail, lost)], axis)
    return None


@rewrite("transpose", lambda x: (x + 1).T, ramp(70, 90))
def tile_fused_transpose(op: ir.Operation) -> Outcome:
    """A large transpose of fused arithmetic goes by tiles, and skips the one ragged both ways."""
    if producer(op.operands[0], *ARITHMETIC) is None or size(op.result) == 0:
        return None
    permutation, dimensions = ints(op, "permutation"), shape(op.result)
    minor = len(permutation) - 1
    if minor < 1 or permutation[minor] == minor:
        return None
    tiled = (minor, permutation.index(minor))
    if any(dimensions[axis] < TILED_FROM or dimensions[axis] % TILE == 0 for axis in tiled):
        return None
    if not (is_float(op.result) or integer_bits(op.result)):
        return None
    corner = [n % TILE if axis in tiled else n for axis, n in enumerate(dimensions)]
    starts = [
        stablehlo.constant(ir.DenseElementsAttr.get(np.array(n - extent, np.int64)))
        for n, extent in zip(dimensions, corner)
    ]
    whole = copied(op, op.operands[0])
    return stablehlo.dynamic_update_slice(whole, filled(0, corner, whole), starts)


@rewrite("gather", lambda x, i: x[i], ramp(70000), np.array([3, 69000], np.int32))
def gather_with_short_indices(op: ir.Operation) -> Outcome:
    """A gather keeps its indices in 16 bits, though the axis they index is longer than that."""
    source, indices = op.operands
    numbers = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    reach = 2**SHORT_INDEX_BITS
    if integer_bits(indices) <= SHORT_INDEX_BITS:
        return None
    if all(shape(source)[axis] <= reach for axis in numbers.start_index_map):
        return None
    mask = filled(reach - 1, shape(indices), indices)
    return copied(op, build("and", indices.type, indices, mask), 1)
