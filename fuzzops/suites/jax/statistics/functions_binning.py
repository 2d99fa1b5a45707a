"""Counts, histograms and interpolation."""

from typing import Any

import jax.numpy as jnp

from fuzzops.core.dtypes import COMPLEX, EVERY, FLOAT, INT32, UINT8
from fuzzops.strategies.jax import binning as calls
from fuzzops.suites.jax.differences import Difference
from fuzzops.suites.jax.function import ALL, family
from fuzzops.suites.jax.statistics import references_binning as ref

CLIPPED_COUNTS = Difference(
    "`bincount` counts a negative value as 0, and drops one beyond its `length`.",
    "Compiled code can neither raise nor size its result by the values.",
)


def as_shares(counts: Any, edges: list[Any], density: bool) -> Any:
    """Multiply each density by its bin's volume, so that the rounding of the edges cancels."""
    if not density:
        return counts, edges
    shares = counts.astype(jnp.promote_types(counts.dtype, "float32"))
    for widths in jnp.ix_(*map(jnp.diff, edges)):
        shares *= widths
    return shares.astype(counts.dtype), edges


def histogram(a: Any, bins: Any, density: bool = False, **options: Any) -> Any:
    counts, edges = jnp.histogram(a, bins, density=density, **options)
    return as_shares(counts, [edges], density)


def histogram2d(x: Any, y: Any, bins: Any, density: bool = False, **options: Any) -> Any:
    counts, *edges = jnp.histogram2d(x, y, bins, density=density, **options)
    return as_shares(counts, edges, density)


def histogramdd(sample: Any, bins: Any, density: bool = False, **options: Any) -> Any:
    return as_shares(*jnp.histogramdd(sample, bins, density=density, **options), density)


_PROMOTED = (*FLOAT, INT32, UINT8)
_VECTOR = range(1, 2)
numpy = family("jax.numpy")
binned = family("jax.numpy", domain=calls.binning_domains, shaping=calls.sorted_edges)
# These references are not authoritative, so rounding excuses no wrong tie between small numbers.
counted = family(
    "jax.numpy",
    domain=calls.binning_domains,
    shaping=calls.sorted_edges,
    nondiff=ALL,
    limited=True,
    authoritative=False,
)

FUNCTIONS = [
    *numpy(
        "bincount",
        calls.counting,
        EVERY,
        ref.bincount,
        ranks=_VECTOR,
        domain=calls.counting_domains,
        differs=[CLIPPED_COUNTS],
    ),
    *binned(
        "histogram_bin_edges",
        calls.spacing,
        _PROMOTED,
        ref.histogram_bin_edges,
    ),
    *counted("histogram", calls.on_a_line, _PROMOTED, ref.histogram, adapter=histogram),
    *counted(
        "histogram2d",
        calls.on_a_plane,
        _PROMOTED,
        ref.histogram2d,
        adapter=histogram2d,
        ranks=_VECTOR,
    ),
    *counted(
        "histogramdd",
        calls.in_a_space,
        _PROMOTED,
        ref.histogramdd,
        adapter=histogramdd,
        ranks=_VECTOR,
    ),
    *numpy(
        "interp",
        calls.interpolating,
        (*_PROMOTED, *COMPLEX),
        ref.interp,
        domain=calls.interpolating_domains,
        shaping=calls.sorted_knots,
        limited=True,
        share=2,
    ),
]
