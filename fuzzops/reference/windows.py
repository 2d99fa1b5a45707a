"""Sliding windows over the last two axes, for convolution and pooling."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fuzzops.core.dtypes import Array
from fuzzops.reference.shapes import ints, require


def pair(value: Any) -> tuple[int, ...]:
    values = ints(value)
    return values * 2 if len(values) == 1 else values


def _same_padding(size: int, extent: int, stride: int) -> tuple[int, int]:
    last_start = (size - 1) // stride * stride
    padding = max(0, last_start + extent - size)
    return padding // 2, padding - padding // 2


class Windows:
    """The windows over images of one size. Patches are laid out (N, C, kh, kw, H', W')."""

    def __init__(
        self,
        image_shape: tuple[int, ...],
        kernel: Any,
        stride: Any,
        pad_mode: str,
        dilation: Any = 1,
        pad: Any = 0,
    ) -> None:
        require(len(image_shape) == 4, "images must have rank 4")
        self.size = image_shape[2:]
        self.kernel, self._stride, self._dilation = pair(kernel), pair(stride), pair(dilation)
        self._extent = tuple(d * (k - 1) + 1 for k, d in zip(self.kernel, self._dilation))
        pads = ints(pad) * (4 // len(ints(pad)))
        require(pad_mode.lower() == "pad" or not any(pads), "pad needs the mode 'pad'")
        if pad_mode.lower() == "same":
            self._padding = list(map(_same_padding, self.size, self._extent, self._stride))
        else:
            self._padding = [(pads[0], pads[1]), (pads[2], pads[3])]
        self._padded = tuple(n + sum(sides) for n, sides in zip(self.size, self._padding))
        self.count = tuple(
            len(range(0, n - extent + 1, step))
            for n, extent, step in zip(self._padded, self._extent, self._stride)
        )
        require(min(self.count) >= 1, "the window is larger than the image")

    def _canvas(self, like: Array, fill: float) -> tuple[Array, Array]:
        """Return two views of one new padded image: its unpadded region, and its patches."""
        canvas = np.full((*like.shape[:2], *self._padded), fill, like.dtype)
        (top, _), (left, _) = self._padding
        real = canvas[..., top : top + self.size[0], left : left + self.size[1]]
        (sh, sw), (dh, dw) = self._stride, self._dilation
        windows = sliding_window_view(canvas, self._extent, axis=(2, 3), writeable=True)
        return real, windows[:, :, ::sh, ::sw, ::dh, ::dw].transpose(0, 1, 4, 5, 2, 3)

    def gather(self, x: Array, fill: float = 0) -> Array:
        real, patches = self._canvas(x, fill)
        real[...] = x
        return patches

    def scatter(self, patches: Array) -> Array:
        """The transpose of `gather`: each cell sums what its windows hold for it."""
        real, targets = self._canvas(patches, 0)
        for i, j in np.ndindex(self.kernel):
            targets[:, :, i, j] += patches[:, :, i, j]
        return real

    def real_cells(self) -> Array:
        """Flags the patch cells that are not padding."""
        return self.gather(np.ones((1, 1, *self.size), bool))
