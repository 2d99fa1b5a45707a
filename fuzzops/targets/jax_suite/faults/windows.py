"""Faults of convolutions and windowed reductions."""

from typing import Any

import numpy as np

from fuzzops.case import Call
from fuzzops.harm import Harm
from fuzzops.targets.jax_suite.fault import Fault, Seen, f32

_PATCHES = "jax.lax.conv_general_dilated_patches"
_LOCAL = "jax.lax.conv_general_dilated_local"
_WITH_INFINITY, _FEATURELESS = f32([[[1, np.inf]]]), f32(np.ones((1, 0, 1)))


def _spread_nan(lhs: Any, got: Any) -> Any:
    return np.isnan(got) & ~np.isfinite(lhs).all()


FAULTS = [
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
            Call(f32([1, 2]), -np.inf, "max", (1,), padding=((-1, 0),)),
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
