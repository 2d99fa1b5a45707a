"""Moves blocks of an image to the channel or batch axis, and back."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.builders import movement
from fuzzops.reference.shapes import ints, require
from fuzzops.reference.windows import pair

_BATCH, _DEPTH = 0, 1


def _from_space(x: Array, block: Any, axis: int, paddings: Any = ((0, 0), (0, 0))) -> Array:
    require(x.ndim == 4, "x must have rank 4")
    bh, bw = pair(block)
    x = np.pad(x, [(0, 0), (0, 0), *map(ints, paddings)])
    require(x.shape[2] % bh == x.shape[3] % bw == 0, "the block must divide the image")
    return np.concatenate([x[:, :, i::bh, j::bw] for i, j in np.ndindex(bh, bw)], axis)


def _to_space(x: Array, block: Any, axis: int, crops: Any = ((0, 0), (0, 0))) -> Array:
    require(x.ndim == 4, "x must have rank 4")
    bh, bw = pair(block)
    require(x.shape[axis] % (bh * bw) == 0, "the block's area must divide the axis")
    parts = np.split(x, bh * bw, axis)
    batch, channels, height, width = parts[0].shape
    image = np.empty((batch, channels, height * bh, width * bw), x.dtype)
    for (i, j), part in zip(np.ndindex(bh, bw), parts):
        image[:, :, i::bh, j::bw] = part
    (top, bottom), (left, right) = map(ints, crops)
    require(top + bottom < height * bh and left + right < width * bw, "the crops leave nothing")
    return image[:, :, top : height * bh - bottom, left : width * bw - right]


REFERENCES = {
    "SpaceToDepth": movement(lambda x, block_size: _from_space(x, block_size, _DEPTH)),
    "DepthToSpace": movement(lambda x, block_size: _to_space(x, block_size, _DEPTH)),
    "SpaceToBatch": movement(
        lambda x, block_size, paddings: _from_space(x, block_size, _BATCH, paddings)
    ),
    "BatchToSpace": movement(lambda x, block_size, crops: _to_space(x, block_size, _BATCH, crops)),
    "SpaceToBatchND": movement(
        lambda x, block_shape, paddings: _from_space(x, block_shape, _BATCH, paddings)
    ),
    "BatchToSpaceND": movement(
        lambda x, block_shape, crops: _to_space(x, block_shape, _BATCH, crops)
    ),
}
