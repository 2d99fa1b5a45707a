"""Convolutions, as matrix products over gathered patches."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.builders import Function, define
from fuzzops.reference.conversion import as_factor, product_dtype
from fuzzops.reference.masks import masked
from fuzzops.reference.precision import accumulates, sum_to
from fuzzops.reference.shapes import ints, require, require_shape
from fuzzops.reference.windows import Windows


class _Convolution:
    """A grouped convolution of images of one shape, and its two transposes."""

    def __init__(
        self,
        x_shape: tuple[int, ...],
        w: Array,
        *,
        out_channel: int,
        kernel_size: Any,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Any = 0,
        pad_list: Any = None,
        stride: Any = 1,
        dilation: Any = 1,
        group: int = 1,
    ) -> None:
        if pad_list is not None:
            pad_mode, pad = "pad", pad_list
        self._windows = Windows(x_shape, kernel_size, stride, pad_mode, dilation, pad)
        self._batch, self._channels = x_shape[:2]
        self._groups, filters = int(group), int(out_channel)
        require(
            self._channels % self._groups == filters % self._groups == 0,
            "group must divide both channel counts",
        )
        self._w_shape = (filters, self._channels // self._groups, *self._windows.kernel)
        require_shape(w, self._w_shape)
        self.y_shape = (self._batch, filters, *self._windows.count)

    def _filters(self, w: Array) -> Array:
        """Reshape the weights to (group, filter, tap)."""
        return as_factor(w).reshape(self._groups, len(w) // self._groups, -1)

    def _columns(self, images: Array) -> Array:
        """Reshape patches to (N, group, tap, position), outputs to (N, group, filter, position)."""
        rows, columns = self._windows.count
        return as_factor(images).reshape(self._batch, self._groups, -1, rows * columns)

    def _output(self, x: Array, w: Array) -> Any:
        return (self._filters(w) @ self._columns(self._windows.gather(x))).reshape(self.y_shape)

    def _dx(self, dout: Array, w: Array) -> Array:
        patches = self._filters(w).mT @ self._columns(dout)
        windows = self._windows
        return windows.scatter(
            patches.reshape(self._batch, self._channels, *windows.kernel, *windows.count)
        )

    def _dw(self, x: Array, dout: Array) -> Any:
        per_image = self._columns(dout) @ self._columns(self._windows.gather(x)).mT
        return per_image.sum(0).reshape(self._w_shape)

    def output(self, x: Array, w: Array) -> Array:
        return _apply(self._output, x, w, lambda flags: flags.sum((1, 2, 3))[:, None, None])

    def dx(self, dout: Array, w: Array) -> Array:
        def per_input_channel(flags: Array) -> Any:
            grouped = flags.reshape(self._groups, -1, *flags.shape[1:])
            return grouped.sum((1, 3, 4)).reshape(-1, 1, 1)

        return _apply(self._dx, dout, w, per_input_channel)

    def dw(self, x: Array, dout: Array) -> Array:
        return _apply(self._dw, x, dout, lambda flags: flags.sum((0, 2, 3))[:, None, None, None])


def _apply(product: Function, image: Array, weights: Array, count_weights: Function) -> Array:
    """Return `product(image, weights)`, masked where a non-finite weight meets padding.

    A kernel may either multiply by the padding or skip it.

    `count_weights` sums a tensor like `weights` over all that each result element would use if
    the image had no edges and no gaps.
    """
    result: Array = accumulates(product)(image, weights)
    if np.isfinite(weights).all():
        return result
    flags = (~np.isfinite(weights)).astype(float)
    return masked(result, product(np.ones(image.shape), flags) < count_weights(flags))


def _conv2d(x: Array, w: Array, **attrs: Any) -> Array:
    return _Convolution(x.shape, w, **attrs).output(x, w)


def _conv2d_vjp(dout: Array, x: Array, w: Array, **attrs: Any) -> tuple[Array, Array]:
    convolution = _Convolution(x.shape, w, **attrs)
    return convolution.dx(dout, w), convolution.dw(x, dout)


def _backprop_input(dout: Array, w: Array, x_size: Any, **attrs: Any) -> Array:
    require(all(size >= 1 for size in x_size), "x_size must be positive")
    convolution = _Convolution(ints(x_size), w, **attrs)
    require_shape(dout, convolution.y_shape)
    return convolution.dx(dout, w)


def _backprop_input_vjp(ddx: Array, dout: Array, w: Array, x_size: Any, **attrs: Any) -> Any:
    convolution = _Convolution(ints(x_size), w, **attrs)
    return convolution.output(ddx, w), convolution.dw(ddx, dout)


def _as_grouped(
    x: Array, w: Array, *, channel_multiplier: int, group: int = 1, **attrs: Any
) -> tuple[Array, dict[str, Any]]:
    """Return the weight and attributes of the equivalent Conv2D, with one group per channel."""
    require(x.ndim == w.ndim == 4, "x and w must have rank 4")
    channels, multiplier = x.shape[1], int(channel_multiplier)
    require(w.shape[:2] in ((multiplier, channels), (1, channels)), "w does not fit x")
    channel, copy = np.divmod(np.arange(channels * multiplier), multiplier)
    filters = w[copy % len(w), channel, None]
    return filters, {**attrs, "out_channel": len(filters), "group": channels}


def _depthwise(x: Array, w: Array, **attrs: Any) -> Array:
    filters, attrs = _as_grouped(x, w, **attrs)
    return _conv2d(x, filters, **attrs)


def _depthwise_vjp(dout: Array, x: Array, w: Array, **attrs: Any) -> tuple[Array, Array]:
    filters, attrs = _as_grouped(x, w, **attrs)
    dx, dfilters = _conv2d_vjp(dout, x, filters, **attrs)
    return dx, sum_to(dfilters.reshape(w.shape[1], -1, *w.shape[2:]).swapaxes(0, 1), w)


REFERENCES = {
    "Conv2D": define(_conv2d, _conv2d_vjp, dtypes=product_dtype),
    "DepthwiseConv2dNative": define(_depthwise, _depthwise_vjp, dtypes=product_dtype),
    "Conv2DBackpropInput": define(_backprop_input, _backprop_input_vjp, dtypes=product_dtype),
}
