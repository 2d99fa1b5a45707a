"""These functions build StableHLO operations at the current insertion point."""

from collections.abc import Sequence

from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from benchmarks.rewrites.matching import element, is_float


def tensor(dimensions: Sequence[int], like: ir.Value) -> ir.Type:
    return ir.RankedTensorType.get(list(dimensions), element(like))


def build(kind: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
    """An operation without attributes is built from its kind."""
    return ir.Operation.create(f"stablehlo.{kind}", [result], list(operands)).result


def copied(op: ir.Operation, operand: ir.Value, position: int = 0) -> ir.Value:
    """The operation is repeated with one operand replaced, and keeps its result type."""
    copy = op.clone(ir.InsertionPoint.current)
    copy.operands[position] = operand
    return copy.results[0]


def filled(number: float, dimensions: Sequence[int], like: ir.Value) -> ir.Value:
    """A real constant is built, with the element type of `like`."""
    dtype = element(like)
    if is_float(like):
        attribute = ir.FloatAttr.get(dtype, float(number))
    else:
        attribute = ir.IntegerAttr.get(dtype, int(number))
    return stablehlo.constant(ir.DenseElementsAttr.get_splat(tensor(dimensions, like), attribute))


def cut(value: ir.Value, axis: int, start: int, limit: int) -> ir.Value:
    """The value is sliced along one axis."""
    limits = list(ir.RankedTensorType(value.type).shape)
    starts = [0] * len(limits)
    starts[axis], limits[axis] = start, limit
    return stablehlo.slice(value, starts, limits, [1] * len(limits))


def sampled(
    value: ir.Value, starts: Sequence[int], strides: Sequence[int], counts: Sequence[int]
) -> ir.Value:
    """The value is sliced to `counts` elements along each axis, none of them zero."""
    limits = [start + (n - 1) * stride + 1 for start, stride, n in zip(starts, strides, counts)]
    return stablehlo.slice(value, list(starts), limits, list(strides))
