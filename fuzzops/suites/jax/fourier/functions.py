"""jax.numpy.fft and jax.scipy.fft."""

import numpy as np
import scipy.fft

from fuzzops.core.dtypes import (
    BFLOAT16,
    COMPLEX,
    COMPLEX64,
    EVERY,
    FLOAT,
    FLOAT32,
    FLOAT64,
    INEXACT,
    INT32,
)
from fuzzops.strategies.calls import axes_or_none, one
from fuzzops.strategies.domain import MODERATE
from fuzzops.strategies.jax.fourier import COSINE_NORMS, along_one, along_several, frequencies
from fuzzops.suites.jax.function import family

_REAL = (FLOAT32, FLOAT64, INT32)
_ANY = (*_REAL, *COMPLEX)
_ANY_OR_NARROW = (*_ANY, BFLOAT16)
_TWO_AXES = range(2, 6)

# How far an infinity or a NaN spreads depends on the algorithm, so none is drawn.
fourier = family("jax.numpy.fft", ranks=range(1, 7), domain=MODERATE)
cosine = family("jax.scipy.fft", ranks=range(1, 6), domain=MODERATE, widens=True)
helper = family("jax.numpy.fft")

FUNCTIONS = [
    *fourier("fft ifft", along_one(), _ANY_OR_NARROW),
    *fourier("rfft ihfft", along_one(), _REAL),
    *fourier("irfft hfft", along_one(halved=True), _ANY),
    *fourier("fft2 ifft2", along_several(2), _ANY_OR_NARROW, ranks=_TWO_AXES),
    *fourier("rfft2", along_several(2), _REAL, ranks=_TWO_AXES),
    *fourier("irfft2", along_several(2, halved=True), _ANY, ranks=_TWO_AXES),
    # NumPy has deprecated `s` without `axes`.
    *fourier("fftn", along_several(), _ANY_OR_NARROW, scipy.fft.fftn),
    *fourier("ifftn", along_several(), _ANY_OR_NARROW, scipy.fft.ifftn),
    *fourier("rfftn", along_several(), _REAL, scipy.fft.rfftn),
    *fourier("irfftn", along_several(halved=True), _ANY, scipy.fft.irfftn),
    *cosine("dct idct", along_one(COSINE_NORMS), (*INEXACT, INT32)),
    *cosine("dctn idctn", along_several(norms=COSINE_NORMS), (*INEXACT, INT32)),
    *helper("fftshift ifftshift", one(axes=axes_or_none), EVERY, ranks=range(1, 7), exact=True),
    *helper(
        "fftfreq",
        frequencies,
        (*FLOAT, COMPLEX64),
        lambda n, d=1.0, dtype=FLOAT32: np.fft.fftfreq(n, d).astype(np.result_type(dtype, FLOAT64)),
    ),
    *helper("rfftfreq", frequencies, FLOAT, lambda n, d=1.0, dtype=None: np.fft.rfftfreq(n, d)),
]
