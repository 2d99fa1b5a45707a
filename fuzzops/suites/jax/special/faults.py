"""The special functions' hangs, and what the tables of their other faults share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType, finfo, is_inexact, part_dtype
from fuzzops.suites.jax.fault import Fault, Seen, bf16, c64, f32, f64, i32

OLD, NEW = "<0.12.1", ">0.10.2"
EARLIER, LATEST = "<0.12.2", ">0.12.1"
NARROW = (FLOAT16, BFLOAT16)
COTANGENT = 64
"""An upper bound on the cotangents that the checks use."""

_MANY_STEPS = 1000  # Too many iterations for a loop that every element of a tensor waits for.


def _on_floats(rule: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(rule)
    def converting(*args: Any, **keywords: Any) -> Any:
        return rule(*(np.asarray(each) * 1.0 for each in args), **keywords)

    return converting


def seen(names: str, check: str, pinned: Call, where: Callable[..., Any], **options: Any) -> Seen:
    """Make a `Seen` for special functions. A name without a dot is in jax.scipy.special.

    `where` and `error` get integers and scalars as float arrays.
    """
    if "error" in options:
        options["error"] = _on_floats(options["error"])
    paths = (f"jax.{x}" if "." in x else f"jax.scipy.special.{x}" for x in names.split())
    return Seen(" ".join(paths), check, pinned, _on_floats(where), **options)


def _limits(dtype: DType) -> Any:
    return finfo(part_dtype(dtype) if is_inexact(dtype) else FLOAT32)


def eps(dtype: DType) -> float:
    return float(_limits(dtype).eps)


def top(dtype: DType) -> float:
    return float(_limits(dtype).max)


def tiny(dtype: DType) -> float:
    return float(_limits(dtype).tiny)


def widened(dtype: DType) -> DType:
    """Return the dtype in which most primitives compute: float32 for a 16-bit float."""
    return FLOAT32 if dtype in NARROW else dtype


def log_top(dtype: DType) -> float:
    return float(np.log(top(dtype)))


def _counts_too_far(steps: Any, dtype: DType) -> Any:
    """Mark loops that are too long, or whose float counter stalls since adding 1 has no effect."""
    return np.abs(steps) >= min(_MANY_STEPS, 1.9 / eps(dtype))


def _near_huge_mean(a: Any, x: Any, dtype: DType) -> Any:
    return (a > 1e7) & (np.abs(x / a - 1) < max(1e-3, 8 * eps(dtype)))


def _fraction_stalls(n: Any, x: Any, dtype: DType) -> Any:
    """Mark where expn's continued fraction never converges, at order n or (for the slope) n - 1."""
    limit = np.select([n == 0, n < 7, n < 12], [1e-6, 0.04, 1e-3], 1e-9)
    return (x > 0) & (x < limit) & (dtype != FLOAT16)


FAULTS = [
    Fault(
        "The incomplete gamma series has no limit on its steps, and needs √a or more where x ≈ a",
        seen(
            "gammainc gammaincc",
            "hang",
            Call(f64(2.0**54), f64(2.0**54 - 4)),
            _near_huge_mean,
        ),
        seen("lax.igamma_grad_a", "hang", Call(f64(2.0**54), f64(2.0**54 - 4)), _near_huge_mean),
    ),
    Fault(
        "The complex loggamma steps from a negative real part to a positive one, one by one",
        seen(
            "loggamma",
            "hang",
            Call(c64(-2e9 + 1j)),
            lambda z: np.iscomplexobj(z) & (z.real < -_MANY_STEPS),
        ),
    ),
    Fault(
        "For a tensor, expn runs its continued fraction at small x too, where that never converges",
        seen("expn", "hang", Call(1, f64([1e-30, 1])), _fraction_stalls, jax=OLD),
        seen(
            "exp1",
            "hang",
            Call(f64([1e-30, 1])),
            lambda x, dtype: _fraction_stalls(1, x, dtype),
            jax=OLD,
        ),
        seen(
            "expi",
            "hang",
            Call(f64([-1e-30, 1])),
            lambda x, dtype: _fraction_stalls(1, -x, dtype),
            jax=OLD,
        ),
    ),
    Fault(
        "expn counts up to n in a 16-bit float, which stops short of it",
        seen(
            "expn",
            "hang",
            Call(i32(512), bf16(0.5)),
            lambda n, x, dtype: n > 2 / eps(dtype),
            dtypes=NARROW,
        ),
    ),
    Fault(
        "hyp2f1 always runs the loop for a polynomial of degree a, with a counter that stalls",
        seen(
            "hyp2f1",
            "hang",
            Call(f32(1e8), f32(1e8), f32(1), f32(0)),
            lambda a, b, c, x, dtype: (
                _counts_too_far(np.fmax(a + b, c), dtype) | _counts_too_far(np.fmax(a, b), dtype)
            ),
            jax=EARLIER,
        ),
    ),
    Fault(
        "hyp2f1 takes up to 2³¹ steps for a whole c - a, c - b or c - a - b, long after its sum "
        "has overflowed or settled",
        seen(
            "hyp2f1",
            "hang",
            Call(f32([2e9] * 64), f32(2e9), f32(1), f32(0.5)),
            lambda a, b, c, x: (np.abs(a) + np.abs(b) + np.abs(c) > _MANY_STEPS) & (x != 0),
            jax=LATEST,
        ),
    ),
]
