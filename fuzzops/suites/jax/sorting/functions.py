"""Sorting and searching. Where an order is unspecified, an adapter gives what is specified."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import EVERY, ORDERED
from fuzzops.strategies.calls import DEFAULT, FLAG, an_axis_or_none
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax import sorting as calls
from fuzzops.suites.jax.differences import Difference
from fuzzops.suites.jax.function import ALL, family
from fuzzops.suites.jax.sorting import references as ref

NEGATIVE_NAN = Difference(
    "To `partition` and `top_k`, a NaN with its sign bit set is the smallest value.",
    "They use XLA's total order of floats.",
)


def argsort(a: Any, axis: int | None = -1, stable: bool = True, **options: Any) -> Any:
    order = jnp.argsort(a, axis, stable=stable, **options)
    return order if stable else (jnp.take_along_axis(a, order, axis), jnp.sort(order, axis))


def sides_sorted(parted: Any, kth: int, axis: int) -> Any:
    at = kth % parted.shape[axis]
    sides = jnp.split(parted, [at, at + 1], axis)
    return jnp.concatenate([jnp.sort(side, axis) for side in sides], axis)


def partition(a: Any, kth: int, axis: int = -1) -> Any:
    return sides_sorted(jnp.partition(a, kth, axis), kth, axis)


def argpartition(a: Any, kth: int, axis: int = -1) -> Any:
    order = jnp.argpartition(a, kth, axis)
    return sides_sorted(jnp.take_along_axis(a, order, axis), kth, axis), jnp.sort(order, axis)


def if_offered(**options: Any) -> dict[str, Any]:
    """Return the keywords, or none of them on a JAX before 0.12.1, which lacks them."""
    return options if jax.__version_info__ >= (0, 12, 1) else {}


def lexsort(keys: Any, axis: int = -1, **options: Any) -> Any:
    return jnp.lexsort(keys, axis, **if_offered(**options))


def picked(a: Any, indices: Any, axis: int) -> Any:
    """Return the values that the indices pick, and whether the indices are all distinct."""
    return jnp.take_along_axis(a, indices, axis), jnp.diff(jnp.sort(indices, axis), axis=axis).all()


def top_k(operand: Any, k: int, axis: int = -1, is_stable: bool = True) -> Any:
    values, indices = jax.lax.top_k(operand, k, axis=axis, **if_offered(is_stable=is_stable))
    return values, indices if is_stable else picked(operand, indices, axis)


def numpy_top_k(a: Any, k: int, axis: int = -1, **options: Any) -> Any:
    values, indices = getattr(jnp, "top_k")(a, k, axis=axis, **options)  # noqa: B009
    return values, picked(a, indices, axis)


_SHARED = {"exact": True, "ranks": range(1, 9), "shaping": calls.with_ties}
numpy, lax = family("jax.numpy", **_SHARED), family("jax.lax", **_SHARED)
search = family("jax.numpy", exact=True)
parting = family("jax.numpy", **_SHARED, empty=False, differs=[NEGATIVE_NAN])

FUNCTIONS = [
    *numpy(
        "sort",
        calls.bounded(axis=an_axis_or_none, stable=calls.STABLE, descending=FLAG),
        EVERY,
        ref.sort,
    ),
    *numpy(
        "argsort", calls.argsort_call, EVERY, ref.argsort, adapter=argsort, nondiff=ALL, widens=True
    ),
    *numpy(
        "sort_complex", calls.bounded(), EVERY, lambda a: np.sort(a).astype(complex), exact=False
    ),
    *numpy(
        "lexsort", calls.lexical, EVERY, ref.lexsort, adapter=lexsort, shaping=calls.stacked_ties
    ),
    *lax("sort", calls.by_keys, EVERY, ref.sort_together),
    *lax(
        "sort_key_val",
        calls.key_and_value,
        EVERY,
        lambda keys, values, **options: ref.sort_together([keys, values], **options),
    ),
    *parting("partition", calls.partitioning, ORDERED, ref.partition, adapter=partition),
    *parting(
        "argpartition",
        calls.partitioning,
        ORDERED,
        ref.argpartition,
        adapter=argpartition,
        nondiff=ALL,
    ),
    *numpy(
        "top_k",
        calls.selecting_top(mode=(DEFAULT, "smallest"), sorted=FLAG),
        ORDERED,
        partial(ref.top_k, is_stable=False),
        adapter=numpy_top_k,
        differs=[NEGATIVE_NAN],
    ),
    *lax(
        "top_k",
        calls.selecting_top(is_stable=calls.STABLE),
        ORDERED,
        ref.top_k,
        adapter=top_k,
        differs=[NEGATIVE_NAN],
    ),
    *search("searchsorted", calls.searching, EVERY, ref.searchsorted, shaping=calls.sorted_table),
    *search(
        "digitize",
        calls.digitizing,
        ORDERED,
        ref.digitize,
        domain=(EVERYTHING, Domain(-np.inf, np.inf, (-np.inf, np.inf))),
        shaping=calls.monotonic_bins,
    ),
]
