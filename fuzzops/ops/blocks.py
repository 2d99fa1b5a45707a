"""Operators that move spatial blocks into the channels or the batch, and back."""

import jax.numpy as jnp
from jax import Array

from fuzzops.ops import kinds
from fuzzops.ops.arrays import Rearrangement
from fuzzops.ops.base import Attribute
from fuzzops.ops.dtypes import NUM
from fuzzops.ops.inputs import tensors
from fuzzops.ops.validation import Shape, Spec, WrongValue, check_rank, exact_quotient

__all__ = [
    "BatchToSpace",
    "BatchToSpaceND",
    "DepthToSpace",
    "SpaceToBatch",
    "SpaceToBatchND",
    "SpaceToDepth",
]

Margins = tuple[Shape, ...]

_INTS = kinds.ints(list, tuple)
_BLOCK_SIZE = kinds.int_from(2)
_BLOCK_SHAPE = kinds.sizes(_INTS, minimum=1, length=2)
_MARGINS = (
    kinds.Kind[Margins](
        "a list or tuple of lists or tuples of ints",
        lambda rows: isinstance(rows, list | tuple) and all(map(_INTS.has_type, rows)),
        lambda rows: tuple(map(_INTS.normalize, rows)),
    )
    .where("[[top, bottom], [left, right]]", lambda rows: list(map(len, rows)) == [2, 2])
    .where("at least 0 in every entry", lambda rows: min(map(min, rows)) >= 0)
)


def _image_shape(x: Spec) -> Shape:
    check_rank("x", x, 4)
    return x.shape


def _split_blocks(x: Array, block_height: int, block_width: int) -> Array:
    """Reshape x to (N, C, block row, row in the block, block column, column in the block)."""
    return x.reshape(*x.shape[:2], -1, block_height, x.shape[3] // block_width, block_width)


class SpaceToDepth(Rearrangement):
    """out[n, (i * b + j) * C + c, h, w] = x[n, c, h * b + i, w * b + j]."""

    block_size = Attribute(_BLOCK_SIZE)

    def infer_outputs(self, x: Spec) -> Spec:
        batch, channels, height, width = _image_shape(x)
        height = exact_quotient("the height", height, self.block_size)
        width = exact_quotient("the width", width, self.block_size)
        return x.with_shape(batch, channels * self.block_size**2, height, width)

    def compute(self, x: Array) -> Array:
        blocks = _split_blocks(x, self.block_size, self.block_size).transpose(0, 3, 5, 1, 2, 4)
        return blocks.reshape(x.shape[0], -1, *blocks.shape[4:])


class DepthToSpace(Rearrangement):
    """The inverse of SpaceToDepth."""

    block_size = Attribute(_BLOCK_SIZE)

    def infer_outputs(self, x: Spec) -> Spec:
        batch, channels, height, width = _image_shape(x)
        channels = exact_quotient("the number of channels", channels, self.block_size**2)
        return x.with_shape(batch, channels, height * self.block_size, width * self.block_size)

    def compute(self, x: Array) -> Array:
        (batch, _, height, width), size = x.shape, self.block_size
        blocks = x.reshape(batch, size, size, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
        return blocks.reshape(batch, -1, height * size, width * size)


class _BatchBlocks(Rearrangement):
    block_size: Attribute[int]
    inputs = tensors("x", NUM)

    @property
    def _block(self) -> Shape:
        return self._attributes.get("block_shape") or (self.block_size, self.block_size)


class _ToBatch(_BatchBlocks):
    paddings: Attribute[Margins]

    def infer_outputs(self, x: Spec) -> Spec:
        batch, channels, height, width = _image_shape(x)
        block_height, block_width = self._block
        height = exact_quotient("the padded height", height + sum(self.paddings[0]), block_height)
        width = exact_quotient("the padded width", width + sum(self.paddings[1]), block_width)
        return x.with_shape(batch * block_height * block_width, channels, height, width)

    def compute(self, x: Array) -> Array:
        padded = jnp.pad(x, ((0, 0), (0, 0), *self.paddings))
        blocks = _split_blocks(padded, *self._block).transpose(3, 5, 0, 1, 2, 4)
        return blocks.reshape(-1, *blocks.shape[3:])


class _FromBatch(_BatchBlocks):
    crops: Attribute[Margins]

    def infer_outputs(self, x: Spec) -> Spec:
        batch, channels, height, width = _image_shape(x)
        block_height, block_width = self._block
        batch = exact_quotient("the batch size", batch, block_height * block_width)
        height, width = height * block_height, width * block_width
        cropped = height - sum(self.crops[0]), width - sum(self.crops[1])
        if min(cropped) < 1:
            raise WrongValue("crops", f"smaller than the {height}x{width} image", self.crops)
        return x.with_shape(batch, channels, *cropped)

    def compute(self, x: Array) -> Array:
        blocks = x.reshape(*self._block, -1, *x.shape[1:]).transpose(2, 3, 4, 0, 5, 1)
        height, width = x.shape[2] * self._block[0], x.shape[3] * self._block[1]
        (top, bottom), (left, right) = self.crops
        image = blocks.reshape(*blocks.shape[:2], height, width)
        return image[:, :, top : height - bottom, left : width - right]


class SpaceToBatchND(_ToBatch):
    """out[(i * bw + j) * N + n, c, h, w] = padded[n, c, h * bh + i, w * bw + j]."""

    block_shape = Attribute(_BLOCK_SHAPE)
    paddings = Attribute(_MARGINS)


class BatchToSpaceND(_FromBatch):
    """The inverse of SpaceToBatchND, with crops in place of paddings."""

    block_shape = Attribute(_BLOCK_SHAPE)
    crops = Attribute(_MARGINS)


class SpaceToBatch(_ToBatch):
    """SpaceToBatchND with square blocks."""

    block_size = Attribute(_BLOCK_SIZE)
    paddings = Attribute(_MARGINS)


class BatchToSpace(_FromBatch):
    """BatchToSpaceND with square blocks."""

    block_size = Attribute(_BLOCK_SIZE)
    crops = Attribute(_MARGINS)
