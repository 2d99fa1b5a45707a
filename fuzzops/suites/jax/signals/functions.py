"""jax.scipy.signal, jax.scipy.ndimage and jax.image."""

from typing import Any

import jax
import scipy.signal

from fuzzops.core.dtypes import COMPLEX, FLOAT32, FLOAT64, INEXACT, INT32, UINT8
from fuzzops.strategies.calls import DEFAULT
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.jax import images, signals
from fuzzops.suites.jax.differences import Difference
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.signals import references as twins
from fuzzops.suites.jax.signals import references_images as resampled
from fuzzops.suites.jax.signals.references import with_trend

GRID_BORDERS = Difference(
    "In `map_coordinates`, `constant` and `wrap` are SciPy's `grid-constant` and `grid-wrap`.",
    "It is documented so. SciPy mended those modes under new names.",
)
EQUALLY_NEAR = Difference(
    "A sample halfway between two pixels may take either, and one on an image's edge may be 0.",
    "No rule is documented, and the rounding of its position decides.",
)


def stft(x: Any, **options: Any) -> Any:
    return jax.scipy.signal.stft(x, **with_trend(options))


def welch(x: Any, **options: Any) -> Any:
    return jax.scipy.signal.welch(x, **with_trend(options))


def csd(x: Any, y: Any, **options: Any) -> Any:
    return jax.scipy.signal.csd(x, y, **with_trend(options))


_TRANSFORMED = (FLOAT32, FLOAT64, *COMPLEX, INT32)
_PIXELS = (*INEXACT, INT32, UINT8)
_TAPER = Domain(0.125, 1)
_KERNELS = [*resampled.METHODS * 2, *resampled.ALIASES]
_PLANAR = signals.convolution(boundary=(DEFAULT, "fill"), fillvalue=(DEFAULT, 0))

# Where an infinity meets padding or a zero weight depends on the algorithm, so none is drawn.
_SHARED = {"ranks": range(1, 4), "empty": False, "domain": MODERATE, "most_elements": 300}
signal = family("jax.scipy.signal", **_SHARED)
spectrum = family("jax.scipy.signal", **_SHARED | {"most_elements": 600}, dtypes=_TRANSFORMED)
image = family("jax.image", **_SHARED | {"ranks": range(1, 5)}, differs=[EQUALLY_NEAR], share=2)

FUNCTIONS = [
    *signal("convolve", signals.convolution(method=signals.method), _PIXELS, twins.convolve),
    *signal("correlate", signals.convolution(method=signals.method), _PIXELS, twins.correlate),
    *signal("convolve2d", _PLANAR, _PIXELS, twins.convolve2d, ranks=range(2, 3)),
    *signal("correlate2d", _PLANAR, _PIXELS, twins.correlate2d, ranks=range(2, 3)),
    *signal("fftconvolve", signals.fft_convolution, _TRANSFORMED, twins.fftconvolve),
    *signal("detrend", signals.detrend, _TRANSFORMED, twins.detrend),
    *spectrum(
        "stft",
        signals.stft,
        reference=twins.on_floats(scipy.signal.stft),
        adapter=stft,
        domain=[MODERATE, _TAPER],
    ),
    *spectrum(
        "istft",
        signals.istft,
        reference=twins.on_floats(scipy.signal.istft),
        ranks=range(2, 5),
        domain=[MODERATE, _TAPER],
    ),
    *spectrum(
        "welch", signals.welch, reference=twins.welch, adapter=welch, domain=[MODERATE, _TAPER]
    ),
    *spectrum(
        "csd", signals.csd, reference=twins.csd, adapter=csd, domain=[MODERATE, MODERATE, _TAPER]
    ),
    *family("jax.scipy.ndimage", **_SHARED)(
        "map_coordinates",
        images.coordinates,
        _PIXELS,
        resampled.map_coordinates,
        domain=images.coordinate_domains,
        differs=[GRID_BORDERS, EQUALLY_NEAR],
        limited=True,
        widens=True,
        share=2,
    ),
    *image(
        "resize",
        images.resize([*_KERNELS, *["nearest"] * 4]),
        _PIXELS,
        resampled.resize,
        empty=True,
    ),
    *image(
        "scale_and_translate",
        images.scale_and_translate(_KERNELS),
        _PIXELS,
        resampled.scale_and_translate,
        domain=images.warp_domains,
        limited=True,
    ),
]
