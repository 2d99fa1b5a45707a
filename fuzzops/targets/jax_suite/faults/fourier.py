"""Faults of jax.numpy.fft."""

from fuzzops.case import Call
from fuzzops.dtypes import BFLOAT16, FLOAT16, FLOAT32, finfo
from fuzzops.extent import ZERO
from fuzzops.targets.jax_suite.fault import Fault, Seen

FAULTS = [
    Fault(
        "fftfreq wraps its indices around in the result's dtype, which may be too coarse for them",
        Seen(
            "jax.numpy.fft.fftfreq",
            "output",
            Call(200, dtype=BFLOAT16),
            lambda n, dtype: n + n // 2 > 2 / float(finfo(dtype or FLOAT32).eps),
        ),
    ),
    Fault(
        "Frequencies are divided by d n in float16, which overflows though they are in range",
        Seen(
            "jax.numpy.fft.fftfreq jax.numpy.fft.rfftfreq",
            "output",
            Call(1000, d=96.0, dtype=FLOAT16),
            lambda n, dtype, d=1: dtype == FLOAT16 and abs(d * n) > float(finfo(FLOAT16).max),
            extent=ZERO,
        ),
    ),
]
