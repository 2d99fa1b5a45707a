"""Two-dimensional convolutions, as matrix products over gathered windows.

`lax.conv_general_dilated` is avoided for two reasons. Its transpose multiplies by zeros that it
inserts itself, so one infinite weight or pixel puts NaN in gradients that do not depend on it.
And GPUs have no int32 convolution.
"""

import jax.numpy as jnp
from jax import Array

from fuzzops.ops import kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.dtypes import FLOAT, INT8, INT32
from fuzzops.ops.inputs import Constant, tensors
from fuzzops.ops.matrices import contract, product_dtype
from fuzzops.ops.validation import Shape, Spec, WrongValue, check_rank, check_shape, exact_quotient
from fuzzops.ops.windows import Windows

__all__ = ["Conv2D", "Conv2DBackpropInput", "DepthwiseConv2dNative"]

_DTYPES = (*FLOAT, INT32, INT8)
_COUNT = kinds.int_from(1)
_PAD_MODE = kinds.mode("valid", "same", "pad")
_PAD = kinds.sizes(kinds.int_or_ints(tuple, repeat=4), minimum=0, length=4)
_SQUARE = kinds.PAIR.where("square", lambda pair: pair[0] == pair[1])


class _Convolution(Primitive):
    # Each operator declares these attributes itself, since their positional order differs.
    kernel_size: Attribute[Shape]
    pad_mode: Attribute[str]
    pad: Attribute[Shape]
    stride: Attribute[Shape]
    dilation: Attribute[Shape]

    inputs = tensors("x w", _DTYPES)

    @property
    def _windows(self) -> Windows:
        return Windows(self.kernel_size, self.stride, self.dilation)

    def check_attributes(self) -> None:
        if self.pad_mode != "pad" and any(self.pad):
            raise WrongValue("pad", f"0 when pad_mode is {self.pad_mode!r}", self.pad)

    def derive(self, x: Spec, w: Spec) -> dict[str, Shape]:
        check_rank("x", x, 4)
        check_rank("w", w, 4)
        return {"pad_list": self._windows.padding(self.pad_mode, x.shape, self.pad)}

    def _output(self, x: Spec, channels: int, pad_list: Shape) -> Spec:
        size = self._windows.output_size(x.shape, pad_list)
        return Spec((x.shape[0], channels, *size), product_dtype(x.dtype))

    def _grouped_output(self, x: Spec, w: Spec, channels: int, group: int, pad_list: Shape) -> Spec:
        group_width = exact_quotient("the input channels, for group,", x.shape[1], group)
        exact_quotient("out_channel, for group,", channels, group)
        check_shape("w", w, (channels, group_width, *self.kernel_size))
        return self._output(x, channels, pad_list)


def _split_groups(x: Array, axis: int, group: int) -> Array:
    return x.reshape(*x.shape[:axis], group, -1, *x.shape[axis + 1 :])


class Conv2D(_Convolution):
    """The cross-correlation of x (N, C, H, W) with w (out_channel, C / group, kh, kw)."""

    out_channel = Attribute(_COUNT)
    kernel_size = Attribute(kinds.PAIR)
    mode = Attribute(kinds.exactly(kinds.INT, 1), 1)
    pad_mode = Attribute(_PAD_MODE, "valid")
    pad = Attribute(_PAD, 0)
    stride = Attribute(kinds.PAIR, 1)
    dilation = Attribute(kinds.PAIR, 1)
    group = Attribute(_COUNT, 1)

    def infer_outputs(self, x: Spec, w: Spec, pad_list: Shape) -> Spec:
        return self._grouped_output(x, w, self.out_channel, self.group, pad_list)

    def compute(self, x: Array, w: Array, pad_list: Shape) -> Array:
        windows = _split_groups(self._windows.gather(x, pad_list), 5, self.group)
        y = contract("ijhwngc,gocij->ngohw", windows, _split_groups(w, 0, self.group))
        return y.reshape(x.shape[0], self.out_channel, *y.shape[3:])


class DepthwiseConv2dNative(_Convolution):
    """Filters each channel alone: output channel c * multiplier + j is channel c under w[j, c]."""

    channel_multiplier = Attribute(_COUNT)
    kernel_size = Attribute(kinds.PAIR)
    mode = Attribute(kinds.exactly(kinds.INT, 3), 3)
    pad_mode = Attribute(_PAD_MODE, "valid")
    pad = Attribute(_PAD, 0)
    stride = Attribute(_SQUARE, 1)
    dilation = Attribute(_SQUARE, 1)
    group = Attribute(_COUNT, 1)

    def infer_outputs(self, x: Spec, w: Spec, pad_list: Shape) -> Spec:
        filters = (x.shape[1], *self.kernel_size)
        check_shape("w", w, (self.channel_multiplier, *filters), (1, *filters))
        return self._output(x, x.shape[1] * self.channel_multiplier, pad_list)

    def compute(self, x: Array, w: Array, pad_list: Shape) -> Array:
        w = jnp.broadcast_to(w, (self.channel_multiplier, *w.shape[1:]))
        y = contract("ijhwnc,mcij->ncmhw", self._windows.gather(x, pad_list), w)
        return y.reshape(x.shape[0], -1, *y.shape[3:])


class Conv2DBackpropInput(_Convolution):
    """The gradient of the input, of shape x_size, of the matching Conv2D."""

    out_channel = Attribute(_COUNT)
    kernel_size = Attribute(kinds.PAIR)
    pad_mode = Attribute(_PAD_MODE, "valid")
    pad = Attribute(_PAD, 0)
    pad_list = Attribute(kinds.optional(kinds.sizes(kinds.ints(tuple), minimum=0, length=4)), None)
    mode = Attribute(kinds.exactly(kinds.INT, 1), 1)
    stride = Attribute(kinds.PAIR, 1)
    dilation = Attribute(kinds.PAIR, 1)
    group = Attribute(_COUNT, 1)
    inputs = (
        *tensors("dout w", _DTYPES),
        Constant("x_size", kinds.sizes(kinds.ints(tuple), minimum=1, length=4)),
    )

    def derive(self, dout: Spec, w: Spec, x_size: Shape) -> dict[str, Shape]:  # type: ignore[override]
        return {"pad_list": self.pad_list or self._windows.padding(self.pad_mode, x_size, self.pad)}

    def infer_outputs(self, dout: Spec, w: Spec, x_size: Shape, pad_list: Shape) -> Spec:
        x = dout.with_shape(*x_size)
        y = self._grouped_output(x, w, self.out_channel, self.group, pad_list)
        check_shape("dout", dout, y.shape)
        return Spec(x_size, y.dtype)

    def compute(self, dout: Array, w: Array, x_size: Shape, pad_list: Shape) -> Array:
        dout, w = _split_groups(dout, 1, self.group), _split_groups(w, 0, self.group)
        windows = contract("ngohw,gocij->ijhwngc", dout, w)
        return self._windows.scatter(windows.reshape(*windows.shape[:5], -1), x_size, pad_list)
