"""Ranges, patterns and windows."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import EVERY, FLOAT, FLOAT32, INEXACT, INT8, INT32, NUMBER
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.jax import creation
from fuzzops.strategies.jax.products import NON_FINITE
from fuzzops.suites.jax.creation import references as made
from fuzzops.suites.jax.function import family


def arange_and_whole(*ends: Any, **options: Any) -> Any:
    """Return arange's values, and the same as integers, so that whole numbers must be exact."""
    values = jnp.arange(*ends, **options)
    return values, values.real.astype(jnp.int32)


def blackman_below_peak(size: int) -> Any:
    """Return 1 - blackman(size), since a window of two is all zeros and gives errors no scale."""
    return 1 - jnp.blackman(size)


pattern = family("jax.numpy", exact=True)
# The error of a sample is relative to the ends of its range, or to the peak of its window.
sampled = family("jax.numpy")
spaced = family("jax.numpy", dtypes=(*INEXACT, INT32, INT8), ranks=range(4))

FUNCTIONS = [
    *sampled("arange", creation.arange, NUMBER, made.arange, adapter=arange_and_whole),
    *spaced("linspace", creation.linspace, reference=made.linspace, domain=creation.ends_of_lines),
    *spaced(
        "logspace",
        creation.logspace,
        reference=made.logspace,
        domain=[Domain(-4, 4), Domain(-4, 4), Domain(0.125, 10)],
    ),
    *spaced(
        "geomspace",
        creation.geomspace,
        reference=made.geomspace,
        domain=MODERATE,
        shaping=creation.of_one_sign,
        limited=True,
    ),
    *pattern("eye", creation.pattern, EVERY, made.eye, domain=creation.offsets),
    *pattern("tri", creation.pattern, EVERY, made.tri, domain=creation.offsets),
    *pattern("tril_indices triu_indices", creation.triangle, [INT32]),
    *pattern(
        "vander",
        creation.vander,
        EVERY,
        made.vander,
        exact=False,
        ranks=range(1, 2),
        domain=Domain(-8, 8, NON_FINITE),
    ),
    *sampled(
        "blackman",
        creation.window,
        [FLOAT32],
        lambda size: 1 - np.blackman(size),
        adapter=blackman_below_peak,
    ),
    *sampled("bartlett hamming hanning", creation.window, [FLOAT32]),
    *sampled(
        "kaiser",
        creation.kaiser,
        (*FLOAT, INT32),
        made.kaiser,
        ranks=range(1),
        domain=MODERATE,
        widens=True,
    ),
]
