"""Resampling, from the definitions of its kernels. Pixel i covers [i, i + 1) in jax.image."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.reference.masks import masked

_ROUNDINGS = 8  # of a sample's position, or of a weighted sum


def _tent(t: Array) -> Array:
    return np.interp(t, [-1, 0, 1], [0, 1, 0])


def _cubic(slope: float, t: Array) -> Array:
    """Return the cubic Hermite spline through 1, 0, 0 at |t| = 0, 1, 2, with this slope at 1."""
    t = np.abs(t)
    inner = (1 - t) * ((1 - t) * (1 + 2 * t) - slope * t**2)
    return np.asarray(np.select([t < 1, t < 2], [inner, slope * (t - 1) * (2 - t) ** 2]))


def _lanczos(lobes: int, t: Array) -> Array:
    return np.where(
        (np.abs(t) < lobes) & ((t == 0) | (t % 1 != 0)), np.sinc(t) * np.sinc(t / lobes), 0
    )


_KERNELS: dict[str, Callable[[Array], Array]] = {
    "linear": _tent,
    "cubic": partial(_cubic, -0.5),
    "lanczos3": partial(_lanczos, 3),
    "lanczos5": partial(_lanczos, 5),
}
METHODS = (*_KERNELS, "cubic-pytorch", "area")
ALIASES = dict.fromkeys(("bilinear", "trilinear", "triangle"), "linear")
ALIASES |= dict.fromkeys(("bicubic", "tricubic"), "cubic") | {"bicubic-pytorch": "cubic-pytorch"}


def positions(count: int, scale: float, shift: float) -> Array:
    """Return where the centres of the result's pixels lie in the image."""
    return (np.arange(count) + 0.5 - shift) / scale


def _weights(length: int, centres: Array, scale: float, method: str, antialias: bool) -> Array:
    """Return a row for each sample, with the share that each pixel of the image has in it."""
    method, centres = ALIASES.get(method, method), centres[:, None]
    if method == "area":
        shares = np.diff(np.clip(np.arange(length + 1) - centres, -0.5 / scale, 0.5 / scale))
    elif method == "cubic-pytorch" and not antialias:
        # Four taps, of which those outside repeat the edge. PyTorch's filter is the usual cubic.
        taps = np.floor(centres - 0.5) + np.arange(-1, 3)
        pixels = taps.clip(0, length - 1)[..., None] == np.arange(length)
        shares = (_cubic(-0.75, taps + 0.5 - centres)[..., None] * pixels).sum(1)
    else:
        narrowing = min(scale, 1) if antialias else 1
        kernel = _KERNELS[method.removesuffix("-pytorch")]
        shares = kernel((np.arange(length) + 0.5 - centres) * narrowing)
    inside = (centres >= 0) & (centres <= length)
    return np.where(inside, shares, 0) / np.where(inside, shares.sum(1, keepdims=True), 1)


def _applied(weights: Array, image: Array, axis: int) -> Array:
    return np.moveaxis(np.tensordot(weights, image, (1, axis)), 0, axis)


def along(marks: Array, axis: int, rank: int) -> Array:
    return marks.reshape([-1 if at == axis % rank else 1 for at in range(rank)])


def _nearest(image: Array, shape: Sequence[int]) -> Array:
    tied = np.zeros(shape, bool)
    for axis, (length, count) in enumerate(zip(image.shape, shape, strict=True)):
        pixels, rests = np.divmod((2 * np.arange(count) + 1) * length, 2 * count)
        image = image.take(pixels, axis)
        tied |= along(rests == 0, axis, image.ndim)
    return masked(image, tied)


def resize(
    image: Array, shape: Sequence[int], method: str, antialias: bool = True, precision: Any = None
) -> Array:
    if method == "nearest":
        return _nearest(image, shape)
    image = image.astype(np.result_type(image, FLOAT64))
    for axis, (length, count) in enumerate(zip(image.shape, shape, strict=True)):
        if count != length:
            centres = positions(count, count / length, 0)
            image = _applied(
                _weights(length, centres, count / length, method, antialias), image, axis
            )
    return image


def scale_and_translate(
    image: Array,
    shape: Sequence[int],
    spatial_dims: Sequence[int],
    scale: Array,
    translation: Array,
    method: str,
    antialias: bool = True,
    precision: Any = None,
    *,
    limits: Any,
) -> Array:
    on_edge = np.full(shape, not (scale > 0).all())
    for axis, factor, shift in zip(spatial_dims, scale, translation, strict=True):
        length, centres = image.shape[axis], positions(shape[axis], factor, shift)
        image = _applied(_weights(length, centres, factor, method, antialias), image, axis)
        noise = float(limits.eps) * (np.abs(centres) + 2 * abs(shift / factor) + 1)
        gaps = np.minimum(np.abs(centres), np.abs(centres - length))
        on_edge |= along(gaps <= 2 * noise, axis, image.ndim)
    if image.shape != tuple(shape):
        raise ValueError("only the spatial axes may change their sizes")
    return masked(image, on_edge)


def _source(index: Array, length: int, mode: str) -> Array:
    """Map indices outside an axis to the pixels that they repeat, or to `length` for the fill."""
    if mode == "constant":
        return np.where((index >= 0) & (index < length), index, length)
    if mode == "nearest":
        return index.clip(0, length - 1)
    forth = np.arange(length)
    back = {"wrap": forth[:0], "reflect": forth[::-1], "mirror": forth[-2:0:-1]}[mode]
    period = np.concatenate([forth, back])
    return np.asarray(period[index % period.size])


def map_coordinates(
    input: Array,
    coordinates: Any,
    order: int,
    mode: str = "constant",
    cval: float = 0.0,
    *,
    limits: Any,
) -> Array:
    """Gather the cell around each point, and interpolate it along one axis after another."""
    points = np.array(list(coordinates), FLOAT64)
    if len(points) != input.ndim:
        raise ValueError("a point needs one coordinate for each axis")
    first = np.floor(points) if order else np.round(points)
    corners = np.indices((order + 1,) * input.ndim)[(..., *[None] * (points.ndim - 1))]
    indices = map(
        _source, map(np.add, corners, first.astype(int)), input.shape, [mode] * input.ndim
    )
    cell = np.pad(input, (0, 1), constant_values=cval)[tuple(indices)]
    if not order:
        return masked(cell[(0,) * input.ndim], (points % 1 == 0.5).any(0))
    largest = np.abs(1.0 * cell).max(tuple(range(input.ndim)))
    for part in points - first:
        cell = (1 - part) * cell[0] + part * cell[1]
    if input.dtype.kind in "fc":
        # A NaN that has no weight may spread or not, as in SciPy.
        return masked(cell, math.isnan(cval) & np.isnan(cell) & (points == first).any(0))
    tied = np.abs(cell % 1 - 0.5) <= _ROUNDINGS * float(limits.eps) * largest
    return masked(np.round(cell).astype(input.dtype), tied)
