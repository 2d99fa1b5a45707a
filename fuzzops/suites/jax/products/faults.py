"""Faults of the products of tensors and of polynomials."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BOOL, FLOAT16, FLOAT32
from fuzzops.oracle.extent import ANY, NONFINITE, ZERO
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, f16, f32, i32

_NEARLY_THE_LARGEST_FLOAT16 = 65_000


def _kernel_meets_padding(first: Any, second: Any, mode: Any = "full") -> Any:
    """Mark the outputs at which a non-finite kernel overlaps the padding.

    The kernel is the shorter operand, which slides along the longer one.
    """
    kernel = first if len(first) < len(second) else second
    if np.isfinite(kernel).all():
        return False
    overhangs = np.convolve(np.ones(len(first)), np.ones(len(second)), mode) < len(kernel)
    return overhangs | overhangs[::-1]


def _padded(targets: str, **attrs: Any) -> Seen:
    pinned = Call(f32([1, 1, 1]), f32([1, 1, np.inf]), **attrs)
    return Seen(targets, "output", pinned, _kernel_meets_padding, extent=NONFINITE)


def _divisors_overflow(p: Any, m: int = 1, k: Any = None) -> Any:
    return np.pad(np.polyder(np.ones(len(p) + m), m) > _NEARLY_THE_LARGEST_FLOAT16, (0, m))


def _false_meets_nonfinite(*args: Any) -> bool:
    arrays = [each for each in args if isinstance(each, np.ndarray)]
    false = any(each.dtype == BOOL and not each.all() for each in arrays)
    return false and not all(np.isfinite(each).all() for each in arrays)


def _selected(targets: str, pinned: Call) -> Seen:
    return Seen(targets, "output", pinned, _false_meets_nonfinite, extent=NONFINITE)


def _sums_over_a_pair(a: Any, b: Any) -> bool:
    """Whether kron's gradient has a large sum of rank 8 or more, with an operand of two elements.

    kron doubles the rank, and XLA uses other code for float32 sums of 4,096 elements or more.
    """
    small, large = sorted((np.size(a), np.size(b)))
    return max(np.ndim(a), np.ndim(b)) >= 4 and small == 2 and small * large >= 4096


def _in_numpy(names: str) -> str:
    return " ".join(f"jax.numpy.{name}" for name in names.split())


_FALSE, _NAN = np.array([[False]]), f32([[np.nan]])
_OF_MATRICES = _in_numpy("dot vdot inner outer kron matmul matvec vecmat vecdot tensordot")

FAULTS = [
    Fault(
        "XLA's CPU backend fuses the sum in kron's gradient wrongly at rank 8, and returns "
        "whatever its memory held",
        Seen(
            "jax.numpy.kron",
            "grad",
            Call(f32([1, 2]), f32(np.ones((16, 2, 32, 4)))),
            _sums_over_a_pair,
            extent=ANY,
            dtypes=[FLOAT32],
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        shared_causes.BOOLEAN_PRODUCT,
        _selected(f"{_OF_MATRICES} jax.lax.dot", Call(_FALSE, _NAN)),
        _selected(_in_numpy("convolve correlate polymul"), Call(_FALSE[0], _NAN[0])),
        _selected("jax.numpy.einsum", Call("ab,ab", _FALSE, _NAN)),
        _selected("jax.numpy.cross", Call(np.zeros(3, bool), f32([np.nan] * 3))),
        _selected("jax.lax.dot_general", Call(_FALSE, _NAN, (((1,), (0,)), ((), ())))),
        _selected("jax.lax.ragged_dot", Call(_FALSE, _NAN[None], i32([1]))),
    ),
    Fault(
        "A convolution multiplies its padding by the kernel, so one infinity there spreads NaN",
        _padded("jax.numpy.convolve jax.numpy.correlate", mode="full"),
        _padded("jax.numpy.polymul"),
    ),
    Fault(
        "ragged_dot multiplies every group's matrix by zeros, so one infinity spoils all groups",
        Seen(
            "jax.lax.ragged_dot",
            "output",
            Call(f32([[1], [1]]), f32([[[1]], [[np.inf]]]), i32([1, 1])),
            lambda rows, matrices, groups: ~np.isfinite(matrices).all((0, 1)),
            extent=NONFINITE,
            devices=("cpu",),
        ),
    ),
    Fault(
        "kron multiplies with lax.mul, which refuses booleans",
        Seen(
            "jax.numpy.kron",
            "crash",
            Call(np.array([True]), np.array([True])),
            lambda a, b: a.dtype == b.dtype == BOOL,
            saying="does not accept dtype bool",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "polyadd adds an empty polynomial to the slice [-0:], which is all of the other one",
        Seen(
            "jax.numpy.polyadd jax.numpy.polysub",
            "crash",
            Call(f32([1, 2]), f32([])),
            lambda first, second: not (first.size and second.size),
            saying="ncompatible",
            jax="<0.12.2",
        ),
    ),
    Fault(
        "polyint and polyder form a product of exponents that overflows in float16",
        Seen(
            "jax.numpy.polyder",
            "output",
            Call(f16(np.zeros(19)), m=4),
            lambda p, m=1: np.polyder(np.ones(len(p)), m) > _NEARLY_THE_LARGEST_FLOAT16,
            extent=NONFINITE,
            dtypes=[FLOAT16],
        ),
        Seen(
            "jax.numpy.polyint",
            "output",
            Call(f16(np.full(40, 1000)), 3, None),
            _divisors_overflow,
            extent=ZERO | NONFINITE,
            dtypes=[FLOAT16],
        ),
    ),
]
