"""Sliding windows over the two spatial axes of an NCHW image."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from fuzzops.ops.validation import Shape, WrongValue

NO_PADDING = (0, 0, 0, 0)


@dataclass(frozen=True)
class Windows:
    """The geometry of a window. A padding is (top, bottom, left, right)."""

    kernel: Shape
    stride: Shape
    dilation: Shape = (1, 1)

    def _extent(self, axis: int) -> int:
        return self.dilation[axis] * (self.kernel[axis] - 1) + 1

    def padding(self, pad_mode: str, image: Shape, explicit: Shape = NO_PADDING) -> Shape:
        if pad_mode != "same":
            return explicit
        sides: list[int] = []
        for axis, size in enumerate(image[2:]):
            last_start = (size - 1) // self.stride[axis] * self.stride[axis]
            total = max(0, last_start + self._extent(axis) - size)
            sides += total // 2, total - total // 2
        return tuple(sides)

    def output_size(self, image: Shape, padding: Shape) -> Shape:
        counts = []
        for axis, name in enumerate(("height", "width")):
            padded = image[2 + axis] + padding[2 * axis] + padding[2 * axis + 1]
            if padded < self._extent(axis):
                expected = f"at least the window's ({self._extent(axis)})"
                raise WrongValue(f"the input's {name} with padding", expected, padded)
            counts.append((padded - self._extent(axis)) // self.stride[axis] + 1)
        return tuple(counts)

    def cells(self, image: Shape, padding: Shape) -> tuple[Array, Array]:
        """The row and the column in the unpadded image of each cell of each window.

        They broadcast to (kernel height, kernel width, output height, output width).
        """
        rows, columns = (
            jnp.arange(self.kernel[axis], dtype=jnp.int32)[:, None] * self.dilation[axis]
            + jnp.arange(count, dtype=jnp.int32) * self.stride[axis]
            - padding[2 * axis]
            for axis, count in enumerate(self.output_size(image, padding))
        )
        return rows[:, None, :, None], columns[None, :, None, :]

    def positions(self, image: Shape, padding: Shape) -> Array:
        """Return `cells` as indices into a flat channel. Padding gets the index past its end."""
        height, width = image[2:]
        rows, columns = self.cells(image, padding)
        is_real = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return jnp.where(is_real, rows * width + columns, height * width)

    def gather(self, x: Array, padding: Shape) -> Array:
        """Return all windows, zero-padded, as (kernel height, kernel width, H', W', N, C)."""
        # With pixels leading, each index moves one contiguous block.
        pixels = x.transpose(2, 3, 0, 1).reshape(-1, *x.shape[:2])
        pixels = jnp.pad(pixels, ((0, 1), (0, 0), (0, 0)))
        return pixels.at[self.positions(x.shape, padding)].get(mode="promise_in_bounds")

    def scatter(self, windows: Array, image: Shape, padding: Shape) -> Array:
        """The transpose of `gather`: add each cell to the pixel that it came from."""
        batch, channels, height, width = image
        pixels = jnp.zeros((height * width + 1, batch, channels), windows.dtype)
        pixels = pixels.at[self.positions(image, padding)].add(windows, mode="promise_in_bounds")
        return pixels[:-1].reshape(height, width, batch, channels).transpose(2, 3, 0, 1)
