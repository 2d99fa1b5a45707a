"""Sets and nonzero elements, each with the `size` that lets it be compiled."""

from functools import partial

import numpy as np

from fuzzops.core.dtypes import EVERY
from fuzzops.strategies.calls import DEFAULT, FLAG, an_axis_or_none
from fuzzops.strategies.jax import sets as calls
from fuzzops.suites.jax.function import ALL, family
from fuzzops.suites.jax.sorting import references_sets as ref

# No gradients are checked: any perturbation separates equal elements, so ties have no derivative.
_SHARED = {"dtypes": EVERY, "exact": True, "nondiff": ALL}
locate = family("jax.numpy", **_SHARED, shaping=calls.sparse)
unique = family("jax.numpy", **_SHARED, call=calls.deduplicating(), shaping=calls.with_repeats)
pair = family("jax.numpy", **_SHARED, shaping=calls.overlapping)

# The array API keeps every NaN apart.
_standard = partial(partial, ref.unique, equal_nan=False)
_MOSTLY = (DEFAULT, True, True)

FUNCTIONS = [
    *locate("nonzero", calls.locating(per_axis=True), reference=ref.nonzero, ranks=range(1, 9)),
    *locate("argwhere", calls.locating(per_axis=True), reference=ref.argwhere),
    *locate(
        "flatnonzero",
        calls.locating(per_axis=False),
        reference=lambda a, **padding: ref.nonzero(a.ravel(), **padding),
    ),
    *unique(
        "unique",
        calls.deduplicating(
            axis=an_axis_or_none,
            equal_nan=(DEFAULT, False),
            return_index=_MOSTLY,
            return_inverse=_MOSTLY,
            return_counts=_MOSTLY,
        ),
        reference=ref.unique,
    ),
    *unique(
        "unique_all",
        reference=_standard(return_index=True, return_inverse=True, return_counts=True),
    ),
    *unique("unique_counts", reference=_standard(return_counts=True)),
    *unique("unique_inverse", reference=_standard(return_inverse=True)),
    *unique("unique_values", reference=_standard()),
    *pair("isin", calls.membership, reference=ref.isin),
    *pair("union1d", calls.two_sets(), reference=ref.of_two_sets(np.union1d)),
    *pair("setdiff1d", calls.two_sets(assume_unique=FLAG), reference=ref.of_two_sets(np.setdiff1d)),
    *pair("setxor1d", calls.two_sets(assume_unique=FLAG), reference=ref.of_two_sets(np.setxor1d)),
    *pair(
        "intersect1d",
        calls.two_sets(assume_unique=FLAG, return_indices=_MOSTLY),
        reference=ref.intersect1d,
    ),
]
