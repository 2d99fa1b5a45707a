"""Faults of convolutions and windowed reductions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, FLOAT, FLOAT16, FLOAT64
from fuzzops.oracle.extent import FINITE, NONFINITE
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f32, f64
from fuzzops.suites.jax.regions import jnp

_PATCHES = "jax.lax.conv_general_dilated_patches"
_LOCAL = "jax.lax.conv_general_dilated_local"
_WITH_INFINITY, _FEATURELESS = f32([[[1, np.inf]]]), f32(np.ones((1, 0, 1)))
_LONE_INFINITY = (f64([[[np.inf]]]), f64([[[1]]]), (1,), "VALID")


def _spread_nan(operand: Any, got: Any) -> Any:
    return np.isnan(got) & ~np.isfinite(operand).all()


def _crosses_groups(lhs: Any, rhs: Any, got: Any, *dtypes: Any) -> Any:
    """Mark the NaNs that may have spread between groups of one feature, in float64.

    Such a kernel has an axis of size 1, since one of its axes counts the features of a group.
    """
    in_float64 = any(each is not None and each == FLOAT64 for each in dtypes)
    return (in_float64 and 1 in rhs.shape) & _spread_nan(lhs, got)


def _crosses_own_groups(
    lhs: Any,
    rhs: Any,
    strides: Any,
    padding: Any,
    got: Any,
    dtype: Any,
    preferred_element_type: Any = None,
    feature_group_count: int = 1,
) -> Any:
    return feature_group_count > 1 and _crosses_groups(lhs, rhs, got, dtype, preferred_element_type)


def _batched(targets: str, pinned: Call, where: Callable[..., Any]) -> Seen:
    """Describe the fault under `vmap` of both operands, which makes each batch member a group."""
    return Seen(targets, "vmap", pinned, where, extent=NONFINITE, devices=("cpu",))


def _only_crops(
    x: Any,
    init: Any,
    name: str,
    sizes: Any,
    window_strides: Any = (),
    padding: Any = "VALID",
    base_dilation: Any = (),
    window_dilation: Any = (),
) -> bool:
    single = {*sizes, *window_strides, *base_dilation, *window_dilation} == {1}
    explicit = single and not isinstance(padding, str)
    return bool(explicit and name != "mul" and np.min(padding) < 0 and np.max(padding) <= 0)


FAULTS = [
    Fault(
        "pad's gradient for the fill value is a difference of two totals, which stall in 16 bits",
        Seen(
            "jax.lax.pad",
            "grad",
            Call(bf16(np.zeros((8, 8, 8, 8))), bf16(0), ((0, 0, 0),) * 3 + ((1, 0, 0),)),
            lambda x, fill, config, expected: expected.ndim == 0 and x.size > 64,
            extent=FINITE,
            dtypes=[FLOAT16, BFLOAT16],
            devices=("cpu",),
        ),
    ),
    Fault(
        "XLA takes a window of one element with negative padding for no window at all, and aborts",
        Seen(
            "jax.lax.reduce_window",
            "crash",
            Call(f32([1, 2]), 0.0, "add", (1,), padding=((-1, 0),)),
            _only_crops,
            fatal=True,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA aborts in compiling the gradient of a windowed maximum or minimum of rank 0",
        Seen(
            "jax.lax.reduce_window",
            "crash",
            Call(f32(1), -np.inf, "max", ()),
            lambda x, init, name, sizes, opaque=False: (
                not (x.ndim or opaque) and name in ("max", "min")
            ),
            dtypes=FLOAT,
            during="grad",
            fatal=True,
            devices=("cpu",),
        ),
    ),
    Fault(
        "With batch groups, an infinite weight gives NaN although it meets no zero of the input",
        Seen(
            "jax.lax.conv_general_dilated",
            "output",
            Call(
                f32(np.ones((2, 1, 2, 2))),
                f32([np.inf] + [1] * 15).reshape(4, 1, 2, 2),
                (1, 1),
                "VALID",
                batch_group_count=2,
            ),
            lambda lhs, rhs, strides, padding, got, batch_group_count=1: (
                batch_group_count > 1 and _spread_nan(rhs, got)
            ),
            extent=NONFINITE,
            devices=("cpu",),
        ),
    ),
    Fault(
        "In float64, groups of one feature are joined by zero weights, so NaN spreads among them",
        Seen(
            "jax.lax.conv_general_dilated",
            "output",
            Call(f64([[[np.inf], [1]]]), f64([[[1]], [[1]]]), (1,), "VALID", feature_group_count=2),
            _crosses_own_groups,
            extent=NONFINITE,
            devices=("cpu",),
        ),
        _batched(
            jnp("", lax="conv conv_general_dilated conv_transpose"),
            Call(*_LONE_INFINITY),
            lambda lhs, rhs, strides, padding, got, dtype, preferred_element_type=None: (
                _crosses_groups(lhs, rhs, got, dtype, preferred_element_type)
            ),
        ),
        _batched(
            "jax.lax.conv_with_general_padding",
            Call(*_LONE_INFINITY, None, None),
            lambda lhs, rhs, strides, pads, base, gaps, got, dtype, preferred_element_type=None: (
                _crosses_groups(lhs, rhs, got, dtype, preferred_element_type)
            ),
        ),
        _batched(
            jnp("convolve correlate polymul"),
            Call(f64([np.inf, 1]), f64([1])),
            lambda a, b, got, dtype, preferred_element_type=None: _crosses_groups(
                np.append(a, b), b[None], got, dtype, preferred_element_type
            ),
        ),
    ),
    Fault(
        "Patches are cut by convolving with an identity, so an infinity or NaN spoils its patch",
        Seen(
            _PATCHES,
            "output",
            Call(_WITH_INFINITY, (2,), (1,), "VALID"),
            lambda lhs, sizes, strides, padding, got: _spread_nan(lhs, got),
            extent=NONFINITE,
        ),
        Seen(
            _LOCAL,
            "output",
            Call(_WITH_INFINITY, f32([[[1], [1]]]), (1,), "VALID", (2,)),
            lambda lhs, rhs, strides, padding, sizes, got: _spread_nan(lhs, got),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "Patches are cut with one group for each feature, which is refused if there are none",
        Seen(
            _PATCHES,
            "crash",
            Call(_FEATURELESS, (1,), (1,), "VALID"),
            lambda lhs, *_: not lhs.size,
            saying="feature_group_count must be a positive",
        ),
        Seen(
            _LOCAL,
            "crash",
            Call(_FEATURELESS, _FEATURELESS, (1,), "VALID", (1,)),
            lambda lhs, *_: not lhs.size,
            saying="feature_group_count must be a positive",
        ),
    ),
    Fault(
        "reduce_window works out SAME padding before it gives the strides their default",
        Seen(
            "jax.lax.reduce_window",
            "crash",
            Call(f32([1]), 0.0, "add", (1,), padding="SAME"),
            lambda x, init, name, sizes, window_strides=None, padding="VALID": (
                window_strides is None and padding in ("SAME", "SAME_LOWER")
            ),
            saying="ValueError",
            jax="<0.12.2",
        ),
    ),
    Fault(
        "The gradient of a windowed maximum or minimum slices its padding off, even if negative",
        Seen(
            "jax.lax.reduce_window",
            "crash",
            Call(f32([1, 2, 3]), -np.inf, "max", (2,), padding=((-1, 0),)),
            lambda x, init, name, sizes, padding="VALID": (
                name in ("max", "min")
                and not isinstance(padding, str)
                and np.any(np.less(padding, 0))
            ),
            saying="check: slice",
            during="grad",
        ),
    ),
    Fault(
        "reduce_window has no reverse mode but for lax.add, lax.max and lax.min themselves",
        Seen(
            "jax.lax.reduce_window",
            "crash",
            Call(f32([1, 2]), 1.0, "mul", (2,)),
            lambda x, init, name, sizes, opaque=False: opaque or name == "mul",
            saying="Linearization failed",
            during="grad",
        ),
    ),
]
