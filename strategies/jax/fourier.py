"""Calls of the Fourier and cosine transforms."""

import math
from collections.abc import Sequence

from fuzzops.core.case import Call
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, Builder, chosen, either_sign, flag, list_or_tuple
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, size

_NORMS = (DEFAULT, "backward", "ortho", "ortho", "forward", "forward")
COSINE_NORMS = (DEFAULT, "backward", "ortho", "ortho")
_ROOM = 6000  # elements


def _resized(draw: Draw, shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    """Draw a length for each of `axes` that crops it, pads it or leaves it as it is."""
    resized = list(shape)
    for axis in axes:
        own = shape[axis]
        others = math.prod(resized) // resized[axis] or 1
        near = (own, own - 1, own + 1, own // 2, 2 * own - 2, 2 * own - 1, 2 * own, 1, 2, 3)
        resized[axis] = pick(draw, [n for n in near if 0 < n <= max(own + 1, _ROOM // others)])
    return [resized[axis] for axis in axes]


def _transformable(x: Tensor, axes: Sequence[int], halved: bool) -> Tensor:
    """Lengthen the transformed axes to at least 1, or the last to at least 2 if `halved`.

    A half spectrum of one element would stand for an empty signal.
    """
    shape = list(x.shape)
    for axis in axes:
        shape[axis] = max(shape[axis], 2 if halved and axis == axes[-1] else 1)
    return Tensor(tuple(shape), x.dtype)


def along_one(norms: Sequence[str] = _NORMS, halved: bool = False) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        axis, resizes = pick(draw, range(x.ndim)), not one_in(draw, 3)
        x = _transformable(x, [axis], halved and not resizes)
        length = {"n": _resized(draw, x.shape, [axis])[0]} if resizes else {}
        axis = either_sign(draw, axis, x.ndim)
        return Call(x, **length, axis=axis, **chosen(draw, x, norm=norms))

    return build


def along_several(count: int = 0, norms: Sequence[str] = _NORMS, halved: bool = False) -> Builder:
    """Return a builder of transforms along `count` axes, or along any number if that is 0."""

    def build(draw: Draw, x: Tensor) -> Call:
        named, resizes = not one_in(draw, 4), not one_in(draw, 3)
        number = count or (pick(draw, range(1, x.ndim + 1)) if named or resizes else x.ndim)
        axes = (shuffled(draw, range(x.ndim)) if named else range(x.ndim))[-number:]
        x = _transformable(x, axes, halved and not resizes)
        attrs = chosen(draw, x, norm=norms)
        if resizes:
            attrs["s"] = list_or_tuple(draw, _resized(draw, x.shape, axes))
        if named:
            attrs["axes"] = list_or_tuple(draw, [either_sign(draw, at, x.ndim) for at in axes])
        return Call(x, **attrs)

    return build


def frequencies(draw: Draw, x: Tensor) -> Call:
    spacing = {"d": pick(draw, (2, 0.5, 0.375, -1.5, 96.0, 2.0**-10))} if flag(draw) else {}
    return Call(size(draw, 5000), **spacing, dtype=x.dtype)
