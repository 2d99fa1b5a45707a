"""Faults of convolutions and windowed reductions."""

from typing import Any

import numpy as np

from fuzzops.case import Call
from fuzzops.dtypes import BFLOAT16, FLOAT, FLOAT16, FLOAT32
from fuzzops.harm import Harm
from fuzzops.targets.jax_suite.fault import Fault, Seen, f32

_PATCHES = "jax.lax.conv_general_dilated_patches"
_LOCAL = "jax.lax.conv_general_dilated_local"
_WITH_INFINITY, _FEATURELESS = f32([[[1, np.inf]]]), f32(np.ones((1, 0, 1)))


def _spread_nan(operand: Any, got: Any) -> Any:
    return np.isnan(got) & ~np.isfinite(operand).all()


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
        "A windowed maximum or minimum over 4,096 elements or more, a batch's included, drops NaN",
        Seen(
            "jax.lax.reduce_window",
            "output",
            Call(f32([np.nan, 1] * 2048), np.inf, "min", (2,), window_strides=(2,)),
            lambda x, init, name, sizes: (
                name in ("max", "min") and x.size >= 2048 and np.isnan(x).any()
            ),
            harms=[Harm.NONFINITE],
            dtypes=(FLOAT32, FLOAT16, BFLOAT16),
            jax="<0.12.1",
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
            harms=[Harm.NONFINITE],
            devices=("cpu",),
        ),
    ),
    Fault(
        "Patches are cut by convolving with an identity, so an infinity or NaN spoils its patch",
        Seen(
            _PATCHES,
            "output",
            Call(_WITH_INFINITY, (2,), (1,), "VALID"),
            lambda lhs, sizes, strides, padding, got: _spread_nan(lhs, got),
            harms=[Harm.NONFINITE],
        ),
        Seen(
            _LOCAL,
            "output",
            Call(_WITH_INFINITY, f32([[[1], [1]]]), (1,), "VALID", (2,)),
            lambda lhs, rhs, strides, padding, sizes, got: _spread_nan(lhs, got),
            harms=[Harm.NONFINITE],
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
