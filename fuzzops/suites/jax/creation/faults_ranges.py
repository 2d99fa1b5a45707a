"""Faults of arange, linspace and their kin."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, FLOAT16, INT32, INTEGER
from fuzzops.oracle.extent import NONFINITE, OUT_OF_RANGE, Extent
from fuzzops.suites.jax.creation import references as creation
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f16, f32, i32
from fuzzops.suites.jax.regions import eps, log_size, rounding, tiny, top

_NARROW = (BFLOAT16, FLOAT16)
_ONE_BELOW = Extent(1e-5, absolute=2)  # A large integer is also rounded to float32.


def _whole_samples(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, axis: int = 0, dtype: Any = None
) -> Any:
    samples = creation.linspace(start, stop, num, endpoint, axis=axis)
    return dtype in INTEGER and np.isclose(samples, np.rint(samples), 0, 1e-9)


def _misplaced_base(start: Any, stop: Any, num: int = 50, base: Any = 10, axis: int = 0) -> bool:
    return np.size(base) != 1 and axis % (max(start.ndim, stop.ndim) + 1) != 0


def _logspace(num: int, check: str, saying: str = "") -> Seen:
    pinned = Call(f32([0, 0]), f32([1, 1]), num, {"base": f32([2, 3])}, axis=1)
    return Seen(
        "jax.numpy.logspace",
        check,
        pinned,
        _misplaced_base,
        gives=_with_base_last,
        saying=saying,
        jax="<0.12.2",
    )


def _coarse_logarithms(start: Any, stop: Any, num: int, dtype: Any) -> bool:
    large = any((np.abs(log_size(each)) > 2).any() for each in (start, stop))
    return large and dtype in _NARROW


def _ends_underflow(start: Any, stop: Any, num: int, dtype: Any) -> bool:
    return dtype == FLOAT16 and any((np.abs(each) < tiny(dtype)).any() for each in (start, stop))


def _counts_coarsely(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if stop is None or step is not None or start == 0 or dtype not in _NARROW:
        return False
    return np.arange(np.ceil(stop - start)) > 2 / eps(dtype)


def _step_underflows(start: Any, stop: Any, num: int, dtype: Any) -> bool:
    return dtype == FLOAT16 and bool(((stop != 0) & (np.abs(stop) < num * tiny(dtype))).any())


def _summed_slopes(name: str, pinned: Call, peak: Callable[..., Any], jax: str = "") -> Seen:
    """Describe a float16 gradient that overflows when it sums the samples' derivatives.

    `peak` takes an endpoint and the base, and gives the largest derivative of any sample.
    """

    def overflow(start: Any, stop: Any, num: int, dtype: Any, base: Any = 10) -> bool:
        peaks = np.maximum(peak(start * 1.0, base), peak(stop * 1.0, base))
        return dtype == FLOAT16 and bool(4 * num**2 * peaks.sum() > top(dtype))

    return Seen(f"jax.numpy.{name}", "grad", pinned, overflow, extent=NONFINITE, jax=jax)


def _error_of_logarithms(start: Any, stop: Any, num: int, dtype: Any) -> Any:
    return rounding(np.fmax(np.abs(log_size(start)), np.abs(log_size(stop))).max() / 2, dtype)


def _with_base_last(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10, axis: int = 0
) -> Any:
    return base ** creation.linspace(start * 1.0, stop * 1.0, num, endpoint, axis=axis)


FAULTS = [
    Fault(
        "Without a step, arange counts in a 16-bit dtype and so skips numbers that the dtype holds",
        Seen(
            "jax.numpy.arange",
            "output",
            Call(-300.0, 2.0, dtype=BFLOAT16),
            _counts_coarsely,
            extent=Extent(0.02, absolute=8),
        ),
    ),
    Fault(
        "geomspace keeps logarithms in a 16-bit dtype, so that it misses even its own ends",
        Seen(
            "jax.numpy.geomspace",
            "output",
            Call(bf16(1.3e-8), bf16(1.7e-8), 5),
            _coarse_logarithms,
            error=_error_of_logarithms,
        ),
    ),
    Fault(
        "geomspace casts its ends to float16 first, and one that underflows spoils every sample",
        Seen(
            "jax.numpy.geomspace",
            "output",
            Call(f32(1e-8), f32(1), 5, dtype=FLOAT16),
            _ends_underflow,
            extent=OUT_OF_RANGE,
        ),
    ),
    Fault(
        "linspace weighs its two ends in floats, so an integer sample is floored to the one below",
        Seen(
            "jax.numpy.linspace",
            "output",
            Call(i32(7), i32(7), 11, dtype=INT32),
            _whole_samples,
            extent=_ONE_BELOW,
        ),
        Seen(
            "jax.numpy.pad",
            "output",
            Call(i32([7]), (10, 0), mode="linear_ramp", end_values=7),
            lambda x, widths, mode="constant": mode == "linear_ramp",
            extent=_ONE_BELOW,
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "logspace broadcasts an array of bases against the result, wherever the samples lie",
        _logspace(2, "output"),
        _logspace(1, "output", "expected"),
        _logspace(3, "crash", "shapes for broadcasting"),
    ),
    Fault(
        "linspace runs as stop / steps * index, whose quotient or gradient leaves float16's range",
        Seen(
            "jax.numpy.linspace",
            "output",
            Call(f16(0), f16(0.00104), 5000),
            _step_underflows,
        ),
        _summed_slopes(
            "linspace", Call(f16(1), f16(2), 3000), lambda end, _: np.ones_like(end), ">=0.12.1"
        ),
        _summed_slopes(
            "logspace", Call(f16(1), f16(3), 40), lambda end, base: base**end, ">=0.12.1"
        ),
    ),
    Fault(
        "The gradient of geomspace sums the samples before it divides by an end, and overflows",
        _summed_slopes(
            "geomspace", Call(f16(1000), f16(np.full(3000, 1000)), 2), lambda end, _: abs(end)
        ),
    ),
]
