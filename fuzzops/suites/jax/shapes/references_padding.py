"""The reference for `pad`."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.creation.references import linspace


def pairs(stated: Any, rank: int) -> Array:
    """Broadcast an argument of `pad` to one (before, after) pair for each axis."""
    return np.broadcast_to(stated, (rank, 2))


def _numbered(row: Array, widths: tuple[int, int], axis: int, options: object) -> None:
    row[: widths[0]] = axis + 1


def _ramps(x: Array, axis: int, widths: Array, ends: Array) -> Array:
    before, after = (
        linspace(end, np.take(x, edge, axis), width, False, dtype=x.dtype, axis=axis)
        for edge, width, end in zip((0, -1), widths, ends)
    )
    padded: Array = np.ma.concatenate([before, x, np.flip(after, axis)], axis)
    return padded


def _rounded_axis_by_axis(x: Array, widths: Array, mode: str, options: dict[str, Any]) -> Array:
    """Pad integers axis by axis, masking those that an error in a float's last bit would change."""
    doubtful = np.zeros(x.shape, bool)
    for axis in range(x.ndim):
        alone = widths * (np.arange(x.ndim) == axis)[:, None]
        if mode == "linear_ramp":
            ramps = _ramps(x, axis, widths[axis], pairs(options.get("end_values", 0), x.ndim)[axis])
            doubtful = np.pad(doubtful, alone, "edge") | np.ma.getmaskarray(ramps)
            x = np.ma.getdata(ramps)
        else:
            means = np.pad(x.astype(FLOAT64), alone, "mean", **options)
            doubtful = np.pad(doubtful, alone, "maximum", **options) | (means % 1 == 0.5)
            x = np.rint(means).astype(x.dtype)
    return masked(x, doubtful)


def pad(x: Array, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    widths = pairs(pad_width, x.ndim)
    if mode == "empty":
        return masked(np.pad(x, widths), np.pad(np.zeros(x.shape, bool), widths, constant_values=1))
    padded: Array = np.pad(x, widths, _numbered if mode == "callable" else mode, **options)
    if mode in ("linear_ramp", "mean") and x.dtype.kind in "iu" and x.size:
        return _rounded_axis_by_axis(x, widths, mode, options)
    return padded
