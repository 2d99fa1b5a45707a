"""Pooling, and the extraction of windows."""

import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops import floats, kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.dtypes import FLOAT, INT32, NUM
from fuzzops.ops.inputs import tensors
from fuzzops.ops.validation import Shape, Spec, check_rank
from fuzzops.ops.windows import Windows

__all__ = ["AvgPool", "MaxPool", "MaxPoolWithArgmax", "Unfold"]

_PAD_MODE = kinds.mode("valid", "same")
_NHWC_PAIR = kinds.sizes(kinds.ints(list, tuple), minimum=1, length=4).where(
    "of the form [1, row, col, 1]", lambda sizes: sizes[0] == sizes[3] == 1
)


class _Pool(Primitive):
    kernel_size = Attribute(kinds.PAIR, 1)
    strides = Attribute(kinds.PAIR, 1)
    pad_mode = Attribute(_PAD_MODE, "valid")
    inputs = tensors("x", FLOAT)

    @property
    def _windows(self) -> Windows:
        return Windows(self.kernel_size, self.strides)

    def _padding(self, image: Shape) -> Shape:
        return self._windows.padding(self.pad_mode, image)

    def _pooled(self, x: Spec) -> Spec:
        check_rank("x", x, 4)
        size = self._windows.output_size(x.shape, self._padding(x.shape))
        return x.with_shape(*x.shape[:2], *size)

    def infer_outputs(self, x: Spec) -> Spec | tuple[Spec, ...]:
        return self._pooled(x)

    def _first_maxima(self, x: Array) -> tuple[Array, Array]:
        """Return each window's first maximum, and its position in the flattened channel."""
        batch, channels, height, width = x.shape
        rows, columns = self._windows.cells(x.shape, self._padding(x.shape))
        # Padding repeats the nearest real cell, so it cannot win even against -inf.
        cells = jnp.clip(rows, 0, height - 1) * width + jnp.clip(columns, 0, width - 1)
        shape = (batch, channels, *cells.shape[2:])
        cells = lax.collapse(lax.collapse(cells, 2), 0, 2)
        flat = lax.collapse(x, 2)
        winners = lax.argmax(lax.stop_gradient(flat)[:, :, cells], 2, INT32)
        positions = cells[winners, jnp.arange(cells.shape[1], dtype=INT32)]
        return jnp.take_along_axis(flat, positions, 2).reshape(shape), positions.reshape(shape)


class MaxPool(_Pool):
    """The maximum of each window. The first one takes the whole gradient."""

    def compute(self, x: Array) -> Array:
        return self._first_maxima(x)[0]


class MaxPoolWithArgmax(_Pool):
    """MaxPool's values, and their indices (c * H + h) * W + w in the input."""

    def infer_outputs(self, x: Spec) -> tuple[Spec, Spec]:
        values = self._pooled(x)
        return values, Spec(values.shape, INT32)

    def compute(self, x: Array) -> tuple[Array, Array]:
        values, positions = self._first_maxima(x)
        channels = lax.broadcasted_iota(INT32, positions.shape, 1)
        return values, channels * (x.shape[2] * x.shape[3]) + positions


class AvgPool(_Pool):
    """The mean of each window's real cells."""

    def compute(self, x: Array) -> Array:
        padding = self._padding(x.shape)
        is_real = self._windows.positions(x.shape, padding) < x.shape[2] * x.shape[3]
        counts = jnp.sum(is_real, (0, 1), x.dtype)[..., None, None]
        means = floats.mean(self._windows.gather(x, padding), (0, 1), counts)
        return means[0, 0].transpose(2, 3, 0, 1)


class Unfold(Primitive):
    """Moves windows into channels: channel (i * kw + j) * C + c holds cell (i, j) of channel c."""

    ksizes = Attribute(_NHWC_PAIR)
    strides = Attribute(_NHWC_PAIR)
    rates = Attribute(_NHWC_PAIR)
    padding = Attribute(_PAD_MODE, "valid")
    inputs = tensors("x", NUM)

    @property
    def _windows(self) -> Windows:
        return Windows(self.ksizes[1:3], self.strides[1:3], self.rates[1:3])

    def infer_outputs(self, x: Spec) -> Spec:
        check_rank("x", x, 4)
        size = self._windows.output_size(x.shape, self._windows.padding(self.padding, x.shape))
        return x.with_shape(x.shape[0], self.ksizes[1] * self.ksizes[2] * x.shape[1], *size)

    def compute(self, x: Array) -> Array:
        windows = self._windows.gather(x, self._windows.padding(self.padding, x.shape))
        return lax.collapse(windows.transpose(4, 0, 1, 5, 2, 3), 1, 4)
