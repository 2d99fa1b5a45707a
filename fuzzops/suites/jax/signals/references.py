"""SciPy's convolutions and spectra, computed in double precision whatever the operands' dtypes."""

import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.signal

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.strategies.jax.signals import LESS_FIRST


def with_trend(options: Any) -> Any:
    """Put a function in the place of the name that stands for it."""
    if options.get("detrend") == LESS_FIRST:
        return options | {"detrend": lambda segments: segments - segments[..., :1]}
    return options


def on_floats(function: Callable[..., Any], **fixed: Any) -> Callable[..., Any]:
    """Wrap a function of SciPy so that it promotes its operands to one float dtype, as JAX does."""

    def reference(*signals: Array, precision: str | None = None, **options: Any) -> Any:
        dtype = np.result_type(*signals, FLOAT64)
        # SciPy warns when it shortens a segment or returns both sides of a spectrum.
        with warnings.catch_warnings(action="ignore"):
            return function(
                *(each.astype(dtype) for each in signals), **with_trend(options) | fixed
            )

    return reference


# Direct sums keep the digits of a small element beside large ones, which an FFT does not.
convolve = on_floats(scipy.signal.convolve, method="direct")
correlate = on_floats(scipy.signal.correlate, method="direct")
convolve2d = on_floats(scipy.signal.convolve2d)
welch = on_floats(scipy.signal.welch)


def correlate2d(in1: Array, in2: Array, mode: str = "full", **options: Any) -> Any:
    """Use `correlate` for the valid part, which SciPy's `correlate2d` may conjugate."""
    if mode == "valid":
        return correlate(in1, in2, mode=mode)
    return on_floats(scipy.signal.correlate2d)(in1, in2, mode=mode, **options)


def csd(x: Array, y: Array, **options: Any) -> tuple[Array, Array]:
    frequencies, density = on_floats(scipy.signal.csd)(x, y, **options)
    return frequencies, density.astype(complex)


def fftconvolve(in1: Array, in2: Array, mode: str = "full", axes: Any = None) -> Array:
    axes = range(in1.ndim) if axes is None else np.atleast_1d(axes).tolist()
    last = range(-len(axes), 0)
    core = [",".join(f"{name}{at}" for at in range(len(axes))) for name in "abc"]
    each = np.vectorize(
        lambda a, b: convolve(a, b, mode=mode), signature="({}),({})->({})".format(*core)
    )
    result: Array = each(np.moveaxis(in1, axes, last), np.moveaxis(in2, axes, last))
    return np.moveaxis(result, last, axes)


def detrend(data: Array, axis: int = -1, type: str = "linear", bp: Any = 0) -> Array:
    """Remove each piece's mean, and for a linear trend its component along a centred ramp."""
    x = np.moveaxis(data.astype(np.result_type(data, FLOAT64)), axis, -1)
    breaks = np.atleast_1d(bp).tolist() if type == "linear" else []
    if max(breaks, default=0) > x.shape[-1]:
        raise ValueError("a breakpoint lies past the end")
    for start, stop in pairwise(sorted({0, *breaks, x.shape[-1]})):
        piece = x[..., start:stop]
        piece -= piece.mean(-1, keepdims=True)
        if type == "linear" and stop - start > 1:
            ramp = np.arange(stop - start) - (stop - start - 1) / 2
            piece -= (piece @ ramp)[..., None] * ramp / (ramp @ ramp)
    return np.moveaxis(x, -1, axis)
