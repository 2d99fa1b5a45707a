"""Calls of the convolutions and spectra of jax.scipy.signal."""

from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX64, FLOAT32, DType, is_inexact, part_dtype
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    Builder,
    Option,
    chosen,
    either_sign,
    flag,
    list_or_tuple,
    some_axes,
)
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, size, sizes

_MODES = (DEFAULT, "full", "same", "same", "valid", "valid")
_KERNEL_ROOM = 60  # elements
_RATES = (DEFAULT, DEFAULT, 2.0, 0.375, 8000)
_WINDOWS = (DEFAULT, DEFAULT, "hann", "boxcar", "hamming", "triang", ("tukey", 0.5), ("kaiser", 4))
_TRENDS = (DEFAULT, DEFAULT, False, "constant", "linear")
LESS_FIRST = "less first"
"""Stands for a function that subtracts its first sample from a segment: a case can hold none."""

_ON = (DEFAULT, DEFAULT, True, False, False)
_DEFAULT_SEGMENT = 256
_MOST_SEGMENTS = 40


def _partner(draw: Draw, dtype: DType) -> DType:
    """Draw the dtype of a second signal, which may be real beside a complex one, or the reverse."""
    return pick(draw, (FLOAT32, COMPLEX64)) if is_inexact(dtype) and one_in(draw, 6) else dtype


def _operands(draw: Draw, x: Tensor, axes: Any, valid: bool) -> list[Tensor]:
    """Draw two signals, in either order, whose sizes differ only along `axes`.

    For a `valid` convolution, one of them fits inside the other.
    """
    shape = list(x.shape)
    for axis, length in zip(axes, sizes(draw, len(axes), _KERNEL_ROOM)):
        shape[axis] = min(length, shape[axis]) if valid else length
    return shuffled(draw, [x, Tensor(tuple(shape), _partner(draw, x.dtype))])


def convolution(**options: Option) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        attrs = chosen(draw, x, mode=_MODES, precision=(DEFAULT, DEFAULT, "highest"), **options)
        return Call(*_operands(draw, x, range(x.ndim), attrs.get("mode") == "valid"), **attrs)

    return build


def method(draw: Draw, x: Tensor) -> Any:
    """Draw a method of convolution. XLA has no real FFT in 16 bits."""
    return pick(draw, (DEFAULT, "auto", "direct", *("fft", "fft") * (x.dtype.itemsize >= 4)))


def fft_convolution(draw: Draw, x: Tensor) -> Call:
    attrs, axes = chosen(draw, x, mode=_MODES), tuple(range(x.ndim))
    if flag(draw):
        axes = some_axes(draw, axes, x.ndim)
        attrs["axes"] = axes[0] if len(axes) == 1 and flag(draw) else list_or_tuple(draw, axes)
    return Call(*_operands(draw, x, axes, attrs.get("mode") == "valid"), **attrs)


def _along(draw: Draw, x: Tensor) -> dict[str, int]:
    return {} if flag(draw) else {"axis": either_sign(draw, pick(draw, range(x.ndim)), x.ndim)}


def detrend(draw: Draw, x: Tensor) -> Call:
    attrs = _along(draw, x) | chosen(draw, x, type=(DEFAULT, "linear", "constant"))
    if flag(draw):
        places = range(x.shape[attrs.get("axis", -1)] + 1)
        breaks = [pick(draw, places) for _ in range(pick(draw, (1, 2, 3)))]
        attrs["bp"] = breaks[0] if one_in(draw, 3) else list_or_tuple(draw, breaks)
    return Call(x, **attrs)


def _window(draw: Draw, x: Tensor, length: int) -> tuple[list[Any], dict[str, Any]]:
    """Draw a window of this length or a name of one, as further arguments and attributes."""
    if is_inexact(x.dtype) and one_in(draw, 4):
        return [{"window": Tensor((length,), part_dtype(x.dtype))}], {}
    return [], chosen(draw, x, window=_WINDOWS)


def _overlap(draw: Draw, segment: int, least_step: int = 1) -> dict[str, int]:
    if one_in(draw, 3):
        return {}
    steps = range(min(least_step, segment), segment + 1)
    return {"noverlap": segment - pick(draw, (steps[-1], steps[0], pick(draw, steps)))}


def _segmented(draw: Draw, x: Tensor, **options: Option) -> Call:
    """Draw a call that cuts `x` into windowed segments, and transforms each."""
    attrs = _along(draw, x) | chosen(
        draw, x, fs=_RATES, detrend=_TRENDS, return_onesided=_ON, **options
    )
    # For another axis than the last, SciPy's functions disagree on what such a function gets.
    if "axis" not in attrs and one_in(draw, 4):
        attrs["detrend"] = LESS_FIRST
    length = x.shape[attrs.get("axis", -1)]
    stated = not one_in(draw, 4)
    segment = size(draw, length) if stated else min(length, _DEFAULT_SEGMENT)
    window, named = _window(draw, x, segment)
    # stft's default of 256 counts as stated, and so must be the length of a given window.
    if stated or (window and "padded" in options):
        attrs["nperseg"] = segment
    if one_in(draw, 3):
        attrs["nfft"] = pick(draw, (segment, segment + 1, segment + 2, 2 * segment))
    overlap = _overlap(draw, segment, max(length // _MOST_SEGMENTS, 1))
    return Call(x, *window, **named, **attrs, **overlap)


def stft(draw: Draw, x: Tensor) -> Call:
    boundaries = (DEFAULT, None, "zeros", "even", "odd", "constant")
    return _segmented(draw, x, boundary=boundaries, padded=_ON)


def welch(draw: Draw, x: Tensor) -> Call:
    averages = (DEFAULT, "mean", "median", "median")
    return _segmented(draw, x, scaling=(DEFAULT, "density", "spectrum"), average=averages)


def csd(draw: Draw, x: Tensor) -> Call:
    call = welch(draw, x)
    axis = call.attrs.get("axis", -1) % x.ndim
    shape = tuple(1 if at != axis and one_in(draw, 4) else n for at, n in enumerate(x.shape))
    signals = shuffled(draw, [x, Tensor(shape, _partner(draw, x.dtype))])
    return Call(*signals, *call.args[1:], **call.attrs)


def istft(draw: Draw, x: Tensor) -> Call:
    attrs = chosen(draw, x, fs=_RATES, input_onesided=_ON, boundary=_ON)
    frequency, time = x.ndim - 2, x.ndim - 1
    if flag(draw):
        frequency, time = shuffled(draw, range(x.ndim))[:2]
        attrs["freq_axis"] = either_sign(draw, frequency, x.ndim)
        attrs["time_axis"] = either_sign(draw, time, x.ndim)
    bins, halved = x.shape[frequency], attrs.get("input_onesided", True)
    # A half spectrum stands for a transform of either an even or an odd length.
    usual = 2 * bins - 2 if halved else bins
    transform = usual + (halved and (not usual or flag(draw)))
    segment = transform if flag(draw) else size(draw, transform)
    if segment != usual or flag(draw):
        attrs["nperseg"] = segment
    if transform not in (usual, segment) or one_in(draw, 3):
        attrs["nfft"] = transform
    window, named = _window(draw, x, segment)
    return Call(x, *window, **named, **attrs, **_overlap(draw, segment))
