"""The abort of XLA in swapping the operands of a convolution, or of one of its two gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import Array
from fuzzops.reference.sliding import Sliding, channels_last
from fuzzops.suites.jax.fault import Fault, Seen
from fuzzops.suites.jax.windows.references import axis_orders, transposed_padding


def _aborts(size: Any, kernel: Any, stride: Any, base: Any, gap: Any, unpadded: Any) -> bool:
    """Whether XLA swaps the convolution's operands and then aborts.

    A kernel longer than the input triggers the swap, in which an axis is mistaken for a group.
    """
    grouped = (base == kernel) & (stride == kernel - 1) & (gap == 1) & unpadded
    return bool((grouped & (size != kernel)).any() and (~grouped & (kernel > size)).any())


def _any_aborts(shape: Sequence[int], sliding: Sliding) -> bool:
    steps = (sliding.sizes, sliding.strides, sliding.base_dilation, sliding.window_dilation)
    kernel, stride, base, gap = (np.array(sliding.steps(each)) for each in steps)
    size, (low, high) = np.array(shape), np.transpose(sliding.sides(shape))
    span = (size - 1) * base + 1
    results = (low + span + high - sliding.extents) // stride + 1
    reach = (results - 1) * stride + sliding.extents
    return (
        _aborts(size, kernel, stride, base, gap, (low == 0) & (high == 0))
        or _aborts(
            results, kernel, base, stride, gap, (low == kernel - 1) & (reach == span + 2 * low)
        )
        or _aborts(size, results, gap, base, stride, (low == 0) & (reach == span))
    )


def _spatial(x: Array, side: int, numbers: Any) -> list[int]:
    return [x.shape[at] for at in axis_orders(numbers, x.ndim)[side][2:]]


def _of_patches(
    lhs: Array,
    sizes: Any,
    strides: Any,
    padding: Any,
    lhs_dilation: Any = None,
    rhs_dilation: Any = None,
    dimension_numbers: Any = None,
) -> bool:
    sliding = Sliding(sizes, strides, padding, lhs_dilation, rhs_dilation)
    return lhs.ndim > 3 and _any_aborts(_spatial(lhs, 0, dimension_numbers), sliding)


def _of_conv(
    lhs: Array,
    rhs: Array,
    strides: Any,
    padding: Any,
    lhs_dilation: Any = None,
    rhs_dilation: Any = None,
    dimension_numbers: Any = None,
) -> bool:
    sizes = _spatial(rhs, 1, dimension_numbers)
    return _of_patches(lhs, sizes, strides, padding, lhs_dilation, rhs_dilation, dimension_numbers)


def _of_local(
    lhs: Array,
    rhs: Array,
    strides: Any,
    padding: Any,
    sizes: Any,
    lhs_dilation: Any = None,
    rhs_dilation: Any = None,
    dimension_numbers: Any = None,
) -> bool:
    return _of_patches(lhs, sizes, strides, padding, lhs_dilation, rhs_dilation, dimension_numbers)


def _of_transpose(
    lhs: Array,
    rhs: Array,
    strides: Any,
    padding: Any,
    rhs_dilation: Any = None,
    dimension_numbers: Any = None,
    use_consistent_padding: bool = False,
) -> bool:
    numbers = dimension_numbers or channels_last(lhs.ndim - 2)
    forward = Sliding(_spatial(rhs, 1, numbers), strides, padding, None, rhs_dilation)
    sides = transposed_padding(forward, use_consistent_padding)
    return _of_conv(lhs, rhs, None, sides, strides, rhs_dilation, numbers)


def _seen(names: str, pinned: Call, where: Callable[..., bool]) -> Seen:
    targets = " ".join(f"jax.lax.{name}" for name in names.split())
    return Seen(targets, "crash", pinned, where, fatal=True, devices=("cpu",))


def _ones(*shape: int) -> Array:
    return np.ones(shape, np.float32)


_IMAGE, _SIZES, _SIDES = _ones(1, 1, 2, 3), (3, 2), ((1, 0), (0, 0))

FAULTS = [
    Fault(
        "XLA aborts in swapping a convolution's operands, if an axis is dilated by the kernel's "
        "length and has a stride of one less",
        _seen(
            "conv_general_dilated conv_with_general_padding",
            Call(_IMAGE, _ones(1, 1, *_SIZES), (1, 1), _SIDES, (1, 2), (1, 1)),
            _of_conv,
        ),
        _seen(
            "conv_transpose",
            Call(_ones(1, 2, 3, 1), _ones(*_SIZES, 1, 1), (1, 2), _SIDES),
            _of_transpose,
        ),
        _seen(
            "conv_general_dilated_patches",
            Call(_IMAGE, _SIZES, (1, 1), _SIDES, lhs_dilation=(1, 2)),
            _of_patches,
        ),
        _seen(
            "conv_general_dilated_local",
            Call(_IMAGE, _ones(1, 6, 1, 4), (1, 1), _SIDES, _SIZES, lhs_dilation=(1, 2)),
            _of_local,
        ),
    )
]
