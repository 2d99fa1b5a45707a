"""XLA's padding, convolutions and windowed reductions, over any number of axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array, DType, is_inexact
from fuzzops.reference.masks import masked
from fuzzops.reference.shapes import require
from fuzzops.reference.sliding import UFUNCS, Padding, Sliding, Steps, channels_last, identity


def reduce_window(
    operand: Array,
    init_value: Any,
    computation: str,
    window_dimensions: Sequence[int],
    window_strides: Steps = None,
    padding: Padding = "VALID",
    opaque: bool = False,
    *,
    limits: Any,
    **dilations: Steps,
) -> Array:
    ufunc = UFUNCS[computation]
    require(init_value == identity(ufunc, operand.dtype), "the initial value is no identity")
    require(len(window_dimensions) == operand.ndim, "the ranks differ")
    sliding = Sliding(window_dimensions, window_strides, padding, **dilations)
    windows = sliding.windows(operand, init_value)
    result = ufunc.reduce(windows, -1, operand.dtype)
    if ufunc is not np.multiply or not is_inexact(operand.dtype):
        return np.asarray(result)
    # Whether a partial product overflows or vanishes depends on the order of its factors.
    logs = np.nan_to_num(np.log(abs(windows)), posinf=0, neginf=0)
    reach = np.maximum(logs.clip(0).sum(-1), (-logs).clip(0).sum(-1))
    return masked(result, reach > -math.log(limits.tiny))


def axis_orders(numbers: Sequence[str] | None, rank: int) -> list[list[int]]:
    """Return the axis orders of lhs, rhs and the result.

    Each has N and C, or O and I, and then the spatial axes in the order that they have in rhs.
    """
    if numbers is None:
        return [list(range(rank))] * 3
    spatial = numbers[1].replace("O", "").replace("I", "")
    require(all(len(each) == rank for each in numbers), "the ranks differ")
    return [[x.index(c) for c in two + spatial] for x, two in zip(numbers, ("NC", "OI", "NC"))]


def _accumulating(x: Array, dtype: DType | None) -> Array:
    """Cast integers to the accumulator's dtype. Floats keep the precision that the caller chose."""
    return x if dtype is None or is_inexact(x.dtype) else x.astype(dtype)


def _correlate(windows: Array, kernel: Array, feature_groups: int, batch_groups: int) -> Array:
    """Correlate windows (N, C, positions, elements) with a kernel (O, I, elements), by groups."""
    groups, positions = feature_groups * batch_groups, windows.shape[2:-1]
    require(1 in (feature_groups, batch_groups), "both kinds of group at once")
    parts = np.split(windows, groups, 1 if feature_groups > 1 else 0)
    require(parts[0].shape[1] == kernel.shape[1] and len(kernel) % groups == 0, "features disagree")
    depth, count = math.prod(kernel.shape[1:]), math.prod(positions)
    columns = np.moveaxis(np.stack(parts), -1, 3).reshape(groups, len(parts[0]), depth, count)
    products = kernel.reshape(groups, 1, len(kernel) // groups, depth) @ columns
    return np.asarray(products.swapaxes(0, 1).reshape(len(parts[0]), len(kernel), *positions))


def conv(
    lhs: Array,
    rhs: Array,
    window_strides: Steps,
    padding: Padding,
    lhs_dilation: Steps = None,
    rhs_dilation: Steps = None,
    dimension_numbers: Sequence[str] | None = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    precision: str | None = None,
    preferred_element_type: DType | None = None,
) -> Array:
    *orders, result_order = axis_orders(dimension_numbers, lhs.ndim)
    x, w = (
        _accumulating(a, preferred_element_type).transpose(b) for a, b in zip((lhs, rhs), orders)
    )
    sliding = Sliding(w.shape[2:], window_strides, padding, lhs_dilation, rhs_dilation)
    kernel = w.reshape(*w.shape[:2], math.prod(w.shape[2:]))
    groups = (feature_group_count, batch_group_count)
    result = _correlate(sliding.windows(x), kernel, *groups)
    if not np.isfinite(kernel).all():
        # Padding may be skipped, or be a zero that an infinite weight turns into NaN.
        holes = sliding.windows(np.zeros(x.shape), 1)
        result = masked(result, _correlate(holes, ~np.isfinite(kernel), *groups) > 0)
    return result.transpose(np.argsort(result_order).tolist())


def _undoing(padding: str | Sequence[int], extent: int, stride: int) -> tuple[int, int]:
    """Return a transposed convolution's padding along one axis, given the forward one's."""
    excess = extent - stride
    if padding == "SAME":
        padding = (max(excess, 0) // 2, excess - max(excess, 0) // 2)
    low, high = (0, min(excess, 0)) if isinstance(padding, str) else padding
    return extent - 1 - low, extent - 1 - high


def transposed_padding(forward: Sliding, consistent: bool) -> Padding:
    padding = forward.padding
    if not isinstance(padding, str) and not consistent:
        return padding
    each = [padding] * len(forward.sizes) if isinstance(padding, str) else padding
    return list(map(_undoing, each, forward.extents, forward.steps(forward.strides)))


def conv_transpose(
    lhs: Array,
    rhs: Array,
    strides: Sequence[int],
    padding: Padding,
    rhs_dilation: Steps = None,
    dimension_numbers: Sequence[str] | None = None,
    transpose_kernel: bool = False,
    use_consistent_padding: bool = False,
    **options: Any,
) -> Array:
    numbers = dimension_numbers or channels_last(lhs.ndim - 2)
    outputs, inputs, *axes = axis_orders(numbers, lhs.ndim)[1]
    forward = Sliding([rhs.shape[at] for at in axes], strides, padding, None, rhs_dilation)
    padding = transposed_padding(forward, use_consistent_padding)
    if transpose_kernel:
        rhs = np.flip(rhs, tuple(axes)).swapaxes(outputs, inputs)
    return conv(lhs, rhs, None, padding, strides, rhs_dilation, numbers, **options)


def patches(
    lhs: Array,
    filter_shape: Sequence[int],
    window_strides: Steps,
    padding: Padding,
    lhs_dilation: Steps = None,
    rhs_dilation: Steps = None,
    dimension_numbers: Sequence[str] | None = None,
    precision: str | None = None,
    preferred_element_type: DType | None = None,
) -> Array:
    order, _, result_order = axis_orders(dimension_numbers, len(filter_shape) + 2)
    x = _accumulating(lhs, preferred_element_type).transpose(order)
    windows = Sliding(filter_shape, window_strides, padding, lhs_dilation, rhs_dilation).windows(x)
    shape = (len(x), x.shape[1] * windows.shape[-1], *windows.shape[2:-1])
    return np.moveaxis(windows, -1, 2).reshape(shape).transpose(np.argsort(result_order).tolist())


def conv_local(
    lhs: Array, rhs: Array, strides: Steps, padding: Padding, filter_shape: Any, **options: Any
) -> Array:
    _, order, result_order = axis_orders(options.get("dimension_numbers"), lhs.ndim)
    x = patches(lhs, filter_shape, strides, padding, **options).transpose(result_order)
    w = rhs.transpose(order)
    require(x.shape[1:] == w.shape[1:], "the kernel does not fit the patches")
    return np.asarray(np.einsum("ni...,oi...->no...", x, w)).transpose(
        np.argsort(result_order).tolist()
    )
