"""The rules of the sums of products: matrix products, convolutions and Fourier transforms."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fuzzops.core.dtypes import (
    FLOAT32,
    Array,
    DType,
    finfo,
    is_inexact,
    part_dtype,
    widen,
    widest,
)
from fuzzops.core.platform import algorithm_bits
from fuzzops.core.precision import finer
from fuzzops.shadow.indexing import Shape, padded
from fuzzops.shadow.module import Operation
from fuzzops.shadow.run import Run, finite_magnitudes, rule

_PRECISION = re.compile(r"precision (\w+)")
_FFT_ROUNDINGS = 4  # for each halving of the length
_TRANSFORMS: dict[str, Callable[..., Array]] = {
    "FFT": np.fft.fftn,
    "IFFT": np.fft.ifftn,
    "RFFT": np.fft.rfftn,
    "IRFFT": np.fft.irfftn,
}


def _matmul(run: Run, op: Operation, x: Array, y: Array) -> Array:
    """Multiply stacks of matrices. Devices accumulate 16-bit products in float32."""
    dtype = widest(op.dtype)
    rivals = _rival_dtypes(op)
    if rivals:
        x, y = (run.arithmetic.rounded(op, each.astype(dtype), op.dtype) for each in (x, y))
    x, y = (_as_multiplied(run, op, *each) for each in enumerate((x, y)))
    product: Array = x.astype(dtype, copy=False) @ y.astype(dtype, copy=False)
    if not is_inexact(op.dtype):
        return product

    def magnitude() -> Array:
        return finite_magnitudes(x) @ finite_magnitudes(y)

    for rival in rivals:
        if is_inexact(rival) and float(finfo(rival).max) > float(finfo(op.dtype).max):
            product = run.arithmetic.rounded(op, product, rival)
    return run.summed(op, product, magnitude, x.shape[-1], finer(part_dtype(op.dtype), FLOAT32))


def _rival_dtypes(op: Operation) -> list[DType]:
    """List the operands' other dtypes that are no shorter than the result's.

    XLA may cast such operands to the result's dtype, or compute in theirs if its range is wider.
    """
    others = dict.fromkeys(x.dtype for x in op.operand_types if x.dtype != op.dtype)
    return [x for x in others if is_inexact(op.dtype) and x.itemsize >= op.dtype.itemsize]


def _as_multiplied(run: Run, op: Operation, position: int, operand: Array) -> Array:
    """An accelerator drops bits of a float32 operand, unless the product asks for the highest."""
    if not run.operand_bits or part_dtype(op.operand_types[position].dtype) != FLOAT32:
        return operand
    if algorithm := op["algorithm"]:
        stated = algorithm[f"{('lhs', 'rhs')[position]}_precision_type"]
        bits = algorithm_bits(stated, algorithm["num_primitive_operations"])
    else:
        asked = _PRECISION.findall(op.attribute_text("precision_config")) or ["DEFAULT"] * 2
        bits = run.operand_bits.get(asked[position])
    return operand if bits is None else run.arithmetic.shortened(op, operand, bits)


def _as_matrices(x: Array, batch: Shape, contracted: Shape) -> Array:
    order, sizes = _matrix_layout(x.shape, batch, contracted)
    return x.transpose(order).reshape(sizes)


@lru_cache(maxsize=1024)
def _matrix_layout(shape: Shape, batch: Shape, contracted: Shape) -> tuple[Shape, Shape]:
    free = tuple(axis for axis in range(len(shape)) if axis not in batch + contracted)
    sizes = (math.prod(shape[axis] for axis in group) for group in (batch, free, contracted))
    return batch + free + contracted, tuple(sizes)


@rule("dot_general")
def dot_general(run: Run, op: Operation, x: Array, y: Array) -> Array:
    numbers = op["dot_dimension_numbers"]
    left, right = (
        _as_matrices(
            each, numbers[f"{side}_batching_dimensions"], numbers[f"{side}_contracting_dimensions"]
        )
        for each, side in ((x, "lhs"), (y, "rhs"))
    )
    return _matmul(run, op, left, right.mT).reshape(op.types[0].shape)


@rule("convolution")
def convolution(run: Run, op: Operation, x: Array, kernel: Array) -> Array:
    """Lay the windows out as the rows of a matrix, one matrix for each group."""
    if 0 in op.types[0].shape or not kernel.size:
        return widen(np.zeros(op.types[0].shape, op.dtype))
    layouts = [each.split(", ") for each in re.findall(r"\[(.*?)\]", op["dimension_numbers"])]
    spatial = [str(axis) for axis in range(x.ndim - 2)]
    x = x.transpose([layouts[0].index(name) for name in ("b", "f", *spatial)])
    kernel = kernel.transpose([layouts[1].index(name) for name in ("o", "i", *spatial)])
    ones, axes = (1,) * len(spatial), tuple(range(2, x.ndim))
    strides, spacings = op["window_strides"] or ones, op["rhs_dilation"] or ones
    edges = [(0, 0)] * len(spatial) if op["padding"] is None else op["padding"]
    x = padded(x, 0, [(0, 0), (0, 0), *edges], (1, 1, *(op["lhs_dilation"] or ones)))
    kernel = np.flip(kernel, tuple(compress(axes, op["window_reversal"] or ())))
    spans = [(size - 1) * spacing + 1 for size, spacing in zip(kernel.shape[2:], spacings)]
    steps = (slice(None, None, step) for step in (*strides, *spacings))
    windows = sliding_window_view(x, spans, axes)[:, :, *steps]
    by_batch, groups = op["batch_group_count"], op["batch_group_count"] * op["feature_group_count"]
    windows = np.moveaxis(np.stack(np.split(windows, groups, 0 if by_batch > 1 else 1)), 2, x.ndim)
    filters = kernel.reshape(groups, len(kernel) // groups, -1)
    result = _matmul(run, op, windows.reshape(groups, -1, filters.shape[2]), filters.mT)
    result = np.moveaxis(result, 0, 1).reshape(*windows.shape[1 : x.ndim], len(kernel))
    return result.transpose([["b", *spatial, "f"].index(name) for name in layouts[2]])


@rule("fft")
def fft(run: Run, op: Operation, x: Array) -> Array:
    lengths, kind = op["fft_length"], op["fft_type"]
    axes, size = tuple(range(-len(lengths), 0)), math.prod(lengths)
    result = _TRANSFORMS[kind](x, lengths, axes)
    run.trace.normwise = True

    def magnitude() -> Array:
        total = finite_magnitudes(x).sum(axes, keepdims=True) / (size if kind[0] == "I" else 1)
        return np.broadcast_to(total, result.shape)

    return run.summed(op, result, magnitude, _FFT_ROUNDINGS * size.bit_length(), op.dtype)
