"""These functions read StableHLO operations, for the rewrites to match on."""

import math

import numpy as np
from jax.extend.mlir import ir

ARITHMETIC = ("add", "subtract", "multiply", "divide", "maximum", "minimum")


def kind(op: ir.Operation) -> str:
    """The kind of an operation is its name without the dialect."""
    return op.name.partition(".")[2]


def producer(value: ir.Value, *kinds: str) -> ir.Operation | None:
    """The operation that computes `value` is returned if it is of one of these kinds."""
    if isinstance(value.owner, ir.Block):
        return None
    op = value.owner.operation
    return op if kind(op) in kinds else None


def shape(value: ir.Value) -> list[int]:
    return list(ir.RankedTensorType(value.type).shape)


def size(value: ir.Value) -> int:
    return math.prod(shape(value))


def element(value: ir.Value) -> ir.Type:
    return ir.RankedTensorType(value.type).element_type


def is_float(value: ir.Value) -> bool:
    return isinstance(element(value), ir.FloatType)


def integer_bits(value: ir.Value) -> int:
    """The width of an integer type is returned, and 0 for any other type, bool included."""
    dtype = element(value)
    return dtype.width if isinstance(dtype, ir.IntegerType) and dtype.width > 1 else 0


def ints(op: ir.Operation, name: str) -> list[int]:
    """An attribute that lists integers is read, as empty if it is absent."""
    return list(ir.DenseI64ArrayAttr(op.attributes[name])) if name in op.attributes else []


def bounds(op: ir.Operation) -> tuple[list[int], list[int], list[int]]:
    """The bounds of a slice are its starts, limits and strides."""
    return ints(op, "start_indices"), ints(op, "limit_indices"), ints(op, "strides")


def window_padding(op: ir.Operation, rank: int) -> np.ndarray:
    """The padding of a window has a row of low and high for each axis."""
    if "padding" not in op.attributes:
        return np.zeros((rank, 2), np.int64)
    flat = list(ir.DenseIntElementsAttr(op.attributes["padding"]))
    return np.array(flat, np.int64).reshape(rank, 2)


def scalar(value: ir.Value) -> float | None:
    """The real number that fills `value` is returned, if it is such a constant."""
    if not (is_float(value) or integer_bits(value)):
        return None
    op = producer(value, "constant", "broadcast_in_dim", "convert")
    if op is None:
        return None
    if kind(op) == "constant":
        dense = op.attributes["value"]
        if isinstance(dense, ir.DenseElementsAttr) and dense.is_splat:
            return dense.get_splat_value().value
        return None
    number = scalar(op.operands[0])
    if number is None or is_float(value):
        return number
    return int(number) if math.isfinite(number) else None


def with_scalar(op: ir.Operation) -> tuple[ir.Value, ir.Value] | None:
    """The operands of a commutative operation are returned as a variable and a constant."""
    left, right = op.operands
    if (scalar(left) is None) == (scalar(right) is None):
        return None
    return (left, right) if scalar(left) is None else (right, left)


def terminator(region: ir.Region) -> ir.Operation:
    body = region.blocks[0].operations
    return body[len(body) - 1].operation


def combiner(op: ir.Operation) -> str | None:
    """The kind of the one operation in the body of a reduction or a scatter is returned."""
    body = op.regions[0].blocks[0].operations
    return kind(body[0].operation) if len(op.results) == 1 and len(body) == 2 else None
