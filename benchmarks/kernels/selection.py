"""Kernels that pick elements, by rank or by index."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl

from .base import Fault, Subject, sparse, witness
from .blocks import block_positions, pad_to_multiple, split_blocks, stored_as, widen

ARGMAX_BLOCK = 128
TOP_K_BLOCK = 32
LOWEST_KEY = np.iinfo(np.int32).min


def sort_keys(x: Array) -> Array:
    """Integers ordered as the floats are. Comparing floats would flush subnormals to zero."""
    integer = jnp.dtype(f"int{8 * x.dtype.itemsize}")
    bits = lax.bitcast_convert_type(x, integer)
    return jnp.where(bits < 0, -(bits & jnp.iinfo(integer).max), bits).astype(jnp.int32)


def build_argmax(fault: str | None) -> Callable:
    def argmax(x: Array) -> Array:
        def kernel(keys_ref, index_ref):
            def step(block, carry):
                best, best_index = carry
                keys = keys_ref[pl.ds(block * ARGMAX_BLOCK, ARGMAX_BLOCK)]
                top, index = keys.max(), block * ARGMAX_BLOCK + keys.argmax()
                if fault == "index_in_input_dtype":
                    index = stored_as(index.astype(jnp.float32), x.dtype)
                better = top >= best if fault == "later_block_wins_ties" else top > best
                return jnp.maximum(top, best), jnp.where(better, jnp.int32(index), best_index)

            start = jnp.int32(LOWEST_KEY), jnp.int32(0)
            index_ref[0] = lax.fori_loop(0, keys_ref.shape[0] // ARGMAX_BLOCK, step, start)[1]

        keys = pad_to_multiple(sort_keys(x), ARGMAX_BLOCK, 1, LOWEST_KEY)
        return pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct((len(x),), jnp.int32),
            grid=(len(x),),
            in_specs=[pl.BlockSpec((None, keys.shape[1]), lambda row: (row, 0))],
            out_specs=pl.BlockSpec((1,), lambda row: (row,)),
            interpret=True,
        )(keys)

    return argmax


def argmax_reference(x):
    return np.argmax(x, axis=1)


def build_top_k(fault: str | None) -> Callable:
    """Merges the best of each block into a running list. Ties go to the lower index."""

    def top_k(x: Array, *, k: int) -> tuple[Array, Array]:
        per_block = min(k, 8 if fault == "eight_candidates_per_block" else TOP_K_BLOCK)

        def merge(best, block):
            keys, positions = block
            keys, places = lax.top_k(keys, per_block)
            lists = [best, (keys, positions[places])]
            if fault == "merge_prefers_new_block":
                lists.reverse()
            keys, indices = (jnp.concatenate(parts, -1) for parts in zip(*lists))
            keys, places = lax.top_k(keys, k)
            return (keys, jnp.take_along_axis(indices, places, -1)), None

        empty = jnp.zeros((*x.shape[:-1], k), jnp.int32)
        keys = split_blocks(sort_keys(x), TOP_K_BLOCK, -1, LOWEST_KEY)
        positions = block_positions(x.shape[-1], TOP_K_BLOCK)
        (_, indices), _ = lax.scan(merge, (empty + LOWEST_KEY, empty), (keys, positions))
        return jnp.take_along_axis(x, indices, -1), indices

    return top_k


def top_k_reference(x, *, k):
    indices = np.argsort(-x, axis=-1, kind="stable")[..., :k]
    return np.take_along_axis(x, indices, -1), indices


def build_max_pool(fault: str | None) -> Callable:
    """The last windows may overhang the end. Equal maxima share the gradient."""

    def windows(x, window, stride):
        rows = np.arange(0, len(x), stride)[:, None] + np.arange(window)
        fill = 0 if fault == "pads_with_zero" else -np.inf
        return x.at[rows].get(mode="fill", fill_value=fill), rows

    @partial(jax.custom_vjp, nondiff_argnums=(1, 2))
    def pool(x, window, stride):
        return windows(x, window, stride)[0].max(1)

    def backward(window, stride, x, d_out):
        values, rows = windows(x, window, stride)
        shares = (values == values.max(1, keepdims=True)).astype(x.dtype)
        if fault != "every_tie_gets_whole_gradient":
            shares /= shares.sum(1, keepdims=True)
        return (jnp.zeros_like(x).at[rows].add(shares * d_out[:, None], mode="drop"),)

    pool.defvjp(lambda x, window, stride: (pool(x, window, stride), x), backward)

    def max_pool(x: Array, *, window: int, stride: int) -> Array:
        return pool(x, window, stride)

    return max_pool


def max_pool_reference(x, *, window, stride):
    return np.stack([x[start : start + window].max(0) for start in range(0, len(x), stride)])


def build_embedding_bag(fault: str | None) -> Callable:
    """Weighted sums of table rows, taking one slot of every bag at a time."""

    @jax.custom_vjp
    def lookup(table, ids, weights):
        def add_slot(bags, slot):
            rows, weight = widen(table[slot[0]], slot[1])
            bags += rows * weight[:, None]
            return stored_as(bags, table.dtype) if fault == "sums_in_input_dtype" else bags, None

        start = jnp.zeros((len(ids), table.shape[1]), jnp.float32)
        return lax.scan(add_slot, start, (ids.T, weights.T))[0].astype(table.dtype)

    def backward(saved, d_bags):
        table, ids, weights = saved

        def scatter_slot(d_table, slot):
            rows, weight = slot
            update = jnp.multiply(*widen(d_bags, weight[:, None]))
            if fault == "repeated_ids_lose_updates":
                return d_table.at[rows].set(d_table[rows] + update), None
            return d_table.at[rows].add(update), None

        d_table, _ = lax.scan(scatter_slot, jnp.zeros(table.shape, jnp.float32), (ids.T, weights.T))
        return d_table.astype(table.dtype), None, None

    lookup.defvjp(lambda *args: (lookup(*args), args), backward)

    def embedding_bag(table: Array, ids: Array, weights: Array) -> Array:
        return lookup(table, ids, weights)

    return embedding_bag


def embedding_bag_reference(table, ids, weights):
    return (table[ids] * weights[..., None]).sum(1)


SUBJECTS = [
    Subject(
        "argmax",
        build_argmax,
        argmax_reference,
        "b n -> b",
        {"dtypes": ["float32", "float16", "bfloat16"]},
        [
            Fault("later_block_wins_ties", "ties", witness(np.zeros((1, 129))), {"n": 129}),
            Fault(
                "index_in_input_dtype",
                "dtype",
                witness([sparse(258, {257: 1})], dtype=jnp.bfloat16),
                {"n": 258},
            ),
        ],
    ),
    Subject(
        "top_k",
        build_top_k,
        top_k_reference,
        "... n -> ... _, ... _",
        {"attrs": {"k": lambda n: range(1, n + 1)}, "dtypes": ["float32", "bfloat16"]},
        [
            Fault("eight_candidates_per_block", "tiling", witness(-np.arange(9.0), k=9), {"n": 9}),
            Fault("merge_prefers_new_block", "ties", witness(np.zeros(33), k=1), {"n": 33}),
        ],
    ),
    Subject(
        "max_pool",
        build_max_pool,
        max_pool_reference,
        "n c -> _ c",
        {"attrs": {"window": [2, 3, 5], "stride": [1, 2, 3]}, "dtypes": ["float32", "float16"]},
        [
            Fault("pads_with_zero", "constant", witness([[-1]], window=2, stride=2), {}),
            Fault(
                "every_tie_gets_whole_gradient",
                "ties",
                witness([[1], [1]], window=2, stride=2),
                {"n": 2},
            ),
        ],
    ),
    Subject(
        "embedding_bag",
        build_embedding_bag,
        embedding_bag_reference,
        "v d, b l, b l -> b d",
        {
            "dtypes": ["float32", "bfloat16"],
            "indices": {"ids": "v"},
            "nondiff": ["weights"],
            "compute": "float32",
        },
        [
            Fault(
                "sums_in_input_dtype",
                "accumulator",
                witness([[191]], np.int32([[0, 0]]), [[191, -190]], dtype=jnp.bfloat16),
                {"l": 2},
            ),
            Fault(
                "repeated_ids_lose_updates",
                "backward",
                witness([[1]], np.int32([[0], [0]]), [[1], [1]]),
                {"b": 2},
            ),
        ],
    ),
]
