"""Faults of jax.numpy.fft."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, finfo
from fuzzops.oracle.extent import NONFINITE, ZERO, Extent
from fuzzops.suites.jax.fault import Fault, Seen
from fuzzops.suites.jax.regions import eps


def _is_near_the_jump(n: int, dtype: Any) -> Any:
    """Mark the indices that rounding may move to the other side of the highest frequency."""
    return np.abs(np.arange(n) - n / 2) <= 1 + 2 * eps(dtype or FLOAT32) * n


FAULTS = [
    Fault(
        "fftfreq wraps its indices around in the result's dtype, which may be too coarse for them",
        Seen(
            "jax.numpy.fft.fftfreq",
            "output",
            Call(200, dtype=BFLOAT16),
            lambda n, dtype: n + n // 2 > 2 / float(finfo(dtype or FLOAT32).eps),
            extent=NONFINITE | Extent(0.1),
            error=_is_near_the_jump,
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
