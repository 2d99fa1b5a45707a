"""Faults of jax.scipy.signal and jax.image."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, Array
from fuzzops.oracle.extent import FINITE, NONZERO
from fuzzops.strategies.jax.signals import LESS_FIRST
from fuzzops.suites.jax.fault import Fault, Seen, c64, f32, f64
from fuzzops.suites.jax.signals.references_images import along, positions

_S = "jax.scipy.signal."
_WARP = "jax.image.scale_and_translate"
_DEFAULT_SEGMENT = 256
_FLAT_TOP = 1e-3  # the distance from its centre within which JAX takes a Lanczos kernel for 1


def _is_odd_by_inference(
    z: Array, nperseg: int = 0, nfft: int = 0, input_onesided: bool = True, freq_axis: int = -2
) -> bool:
    return input_onesided and not nfft and nperseg == 2 * z.shape[freq_axis] - 1


def _has_few_segments(
    z: Array,
    nperseg: int = 0,
    noverlap: int = 0,
    input_onesided: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
) -> bool:
    """Whether the steps of all segments add up to less than one segment's length."""
    bins = z.shape[freq_axis]
    length = nperseg or (2 * bins - 2 if input_onesided else bins)
    return bool(z.shape[time_axis] * (length - (noverlap or length // 2)) < length)


def _neither_fits(a: Array, b: Array) -> bool:
    return {-1, 1} <= set(np.sign(np.subtract(a.shape, b.shape)))


def _is_one_long_segment(
    x: Array, y: Any = None, nperseg: int = 0, window: Any = None, axis: int = -1
) -> bool:
    return not nperseg and not isinstance(window, np.ndarray) and x.shape[axis] > _DEFAULT_SEGMENT


def _long_segment(name: str, signals: int) -> Seen:
    pinned = Call(*[f32(np.ones(_DEFAULT_SEGMENT + 2))] * signals)
    return Seen(_S + name, "output", pinned, _is_one_long_segment, saying="expected", jax="<0.12.1")


def _detrends_by_function(x: Array, y: Any = None, detrend: Any = None) -> bool:
    return bool(detrend == LESS_FIRST)


def _custom_trend(names: str, signals: int) -> Seen:
    pinned = Call(*[f32([1, 2, 4, 8])] * signals, nperseg=2, detrend=LESS_FIRST)
    return Seen(names, "output", pinned, _detrends_by_function, extent=FINITE, jax="<0.12.2")


def _is_padded_outside(
    image: Array,
    shape: Any,
    axes: Any,
    scale: Array,
    shift: Array,
    method: str,
    antialias: bool = True,
) -> Array:
    outside = np.zeros(shape, bool)
    for axis, factor, offset in zip(axes, scale, shift):
        centres = positions(shape[axis], factor, offset)
        outside |= along((centres < 0) | (centres > image.shape[axis]), axis, image.ndim)
    return np.asarray(outside & (method.endswith("pytorch") and not antialias))


def _is_beside_a_pixel(
    image: Array,
    shape: Any,
    axes: Any,
    scale: Array,
    shift: Array,
    method: str,
    antialias: bool = True,
) -> Array:
    beside = np.zeros(shape, bool)
    for axis, factor, offset in zip(axes, scale, shift):
        gaps = np.abs(positions(shape[axis], factor, offset) % 1 - 0.5)
        gaps = gaps * (min(factor, 1) if antialias else 1)
        beside |= along((gaps > 0) & (gaps <= _FLAT_TOP), axis, image.ndim)
    return np.asarray(beside & method.startswith("lanczos"))


FAULTS = [
    Fault(
        "istft takes an overlap of 0 for no argument, and overlaps the segments by half",
        Seen(
            f"{_S}istft",
            "output",
            Call(c64(np.ones((2, 2))), window="boxcar", noverlap=0, boundary=False),
            lambda z, noverlap=None: noverlap == 0,
            saying="expected",
        ),
    ),
    Fault(
        "istft infers an odd length for its transform, and then uses the even one below",
        Seen(
            f"{_S}istft",
            "crash",
            Call(c64(np.ones((2, 2))), nperseg=3),
            _is_odd_by_inference,
            saying="incompatible shapes",
        ),
        Seen(
            f"{_S}istft",
            "crash",
            Call(c64([[1]]), nperseg=1),
            lambda z, nfft=0, input_onesided=True, freq_axis=-2: _is_odd_by_inference(
                z, 1, nfft, input_onesided, freq_axis
            ),
            saying="ZeroDivisionError",
            during="grad",
        ),
    ),
    Fault(
        "istft pads its overlap-add by the number of segments, and so cuts and mixes a few",
        Seen(
            f"{_S}istft",
            "output",
            Call(c64(np.ones((3, 1))), window="boxcar", boundary=False),
            _has_few_segments,
            saying="expected",
        ),
    ),
    Fault(
        "correlate2d swaps its operands for a valid result and does not conjugate it, as in SciPy",
        Seen(
            f"{_S}correlate2d",
            "output",
            Call(c64([[1j]]), c64([[1, 2]]), mode="valid"),
            lambda a, b, mode="full": mode == "valid" and a.size < b.size,
            gives=lambda a, b: Call(a.conj(), b.conj(), mode="valid"),
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "convolve demands in every mode that one operand fit inside the other, as only valid must",
        Seen(
            f"{_S}convolve {_S}correlate {_S}convolve2d {_S}correlate2d",
            "crash",
            Call(f32([[1, 2]]), f32([[1], [2]])),
            _neither_fits,
            saying="One input must be smaller",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "By default, welch and csd take the whole signal as a segment, and not 256 samples",
        _long_segment("welch", 1),
        _long_segment("csd", 2),
    ),
    Fault(
        "A function given as detrend gets the axes of its segments in the wrong order",
        _custom_trend(f"{_S}stft {_S}welch", 1),
        _custom_trend(f"{_S}csd", 2),
    ),
    Fault(
        "PyTorch's cubic repeats the edge for samples outside the image, which are documented as 0",
        Seen(
            _WARP,
            "output",
            Call(f32([1]), (2,), (0,), f32([1]), f32([0]), "cubic-pytorch", antialias=False),
            _is_padded_outside,
            extent=NONZERO,
            echo=FINITE,
        ),
    ),
    Fault(
        "The Lanczos kernel is taken for 1 within 0.001 of its centre, in float64 too",
        Seen(
            _WARP,
            "output",
            Call(f64([0, 1]), (2,), (0,), f64([1]), f64([0.0009]), "lanczos3"),
            _is_beside_a_pixel,
            error=lambda *_: (np.pi * _FLAT_TOP) ** 2,
            echo=FINITE,
        ),
    ),
]
