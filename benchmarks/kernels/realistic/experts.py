"""A mixture of experts: its router, and its grouped and quantised products."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from scipy import special

from ..base import Fault, Subject, witness
from ..blocks import pad_to_multiple, split_blocks, widen

TOKEN_TILE = 8
GROUP_ROWS = 32
SCALE_GROUP = 64
GRADIENT_ROWS = 24
INT8 = {"low": -128, "high": 127}

dot = partial(jnp.matmul, precision="highest")


def build_capacity_router(fault: str | None) -> Callable:
    """Softmax over each token's top `k` experts, ties to the first. A full expert drops tokens."""

    def admit(capacity, load, chosen):
        places = load + chosen.cumsum(0, dtype=jnp.int32)
        load = chosen.sum(0, dtype=jnp.int32) if fault == "load_of_last_tile_only" else places[-1]
        return load, places <= capacity

    def route_fwd(k, capacity, logits):
        experts, chosen = jnp.arange(logits.shape[1]), jnp.zeros(logits.shape, bool)
        for _ in range(k):
            chosen |= experts == jnp.where(chosen, -jnp.inf, logits).argmax(1, keepdims=True)
        if fault == "chooses_by_threshold":
            chosen = logits >= jnp.where(chosen, logits, jnp.inf).min(1, keepdims=True)
        p = jax.nn.softmax(jnp.where(chosen, logits, -jnp.inf))
        empty = jnp.zeros(len(experts), jnp.int32)
        _, fits = lax.scan(partial(admit, capacity), empty, split_blocks(chosen, TOKEN_TILE, 0))
        fits = lax.collapse(fits, 0, 2)[: len(logits)]
        return p * fits, (p, fits)

    def route_bwd(k, capacity, residuals, d_gates):
        p, fits = residuals
        if fault == "backward_reuses_dropped_gates":
            p *= fits
        dp = d_gates * fits
        return (p * (dp - (p * dp).sum(1, keepdims=True)),)

    route = jax.custom_vjp(lambda *args: route_fwd(*args)[0], nondiff_argnums=(0, 1))
    route.defvjp(route_fwd, route_bwd)

    def capacity_router(logits: Array, *, k: int, capacity: int) -> Array:
        return route(k, capacity, logits.astype(jnp.float32)).astype(logits.dtype)

    return capacity_router


def capacity_router_reference(logits, *, k, capacity):
    chosen = np.argsort(-logits, axis=1, kind="stable").argsort(1) < k
    gates = special.softmax(np.where(chosen, logits, -np.inf), axis=1)
    return gates * (chosen.cumsum(0) <= capacity)


def build_grouped_matmul(fault: str | None) -> Callable:
    """Consecutive rows share an expert's weights. It visits each tile once for each group in it."""

    @jax.custom_vjp
    def product(x, weights, sizes):
        tiles, ends = split_blocks(x, GROUP_ROWS, 0), jnp.cumsum(sizes)
        starts = ends - sizes
        spans = jnp.where(sizes > 0, (ends - 1) // GROUP_ROWS - starts // GROUP_ROWS + 1, 0)
        if fault == "span_ignores_alignment":
            spans = (sizes + GROUP_ROWS - 1) // GROUP_ROWS
        visits = jnp.cumsum(spans)

        def visit(out, slot):
            step = jnp.minimum(slot, visits[-1] - 1)
            group = (visits <= step).sum()
            tile = starts[group] // GROUP_ROWS + step - (visits - spans)[group]
            rows = tile * GROUP_ROWS + jnp.arange(GROUP_ROWS)[:, None]
            owned = (starts[group] <= rows) & (rows < ends[group])
            if fault != "spare_visits_not_skipped":
                owned &= slot == step
            return out.at[tile].add(jnp.where(owned, dot(tiles[tile], weights[group]), 0)), None

        zeros = jnp.zeros((len(tiles), GROUP_ROWS, weights.shape[2]), jnp.float32)
        # The schedule has room for every boundary between groups to split a tile.
        out, _ = lax.scan(visit, zeros, jnp.arange(len(tiles) + len(sizes) - 1))
        return lax.collapse(out, 0, 2)[: len(x)]

    def product_bwd(inputs, dy):
        x, weights, sizes = inputs
        edges = jnp.zeros(len(x), jnp.int32).at[jnp.cumsum(sizes)[:-1]]
        mark = edges.set if fault == "coinciding_boundaries_merge" else edges.add
        owners = jax.nn.one_hot(mark(1, mode="drop").cumsum(), len(sizes), dtype=jnp.float32)

        def add_tile(d_weights, tile):
            return d_weights + jnp.einsum("mg,mk,mn->gkn", *tile, precision="highest"), None

        tiles = [split_blocks(part, GROUP_ROWS, 0) for part in (owners, x, dy)]
        d_weights, _ = lax.scan(add_tile, jnp.zeros_like(weights), tiles)
        return product(dy, weights.swapaxes(1, 2), sizes), d_weights, None

    product.defvjp(lambda *inputs: (product(*inputs), inputs), product_bwd)

    def grouped_matmul(x: Array, weights: Array, sizes: Array) -> Array:
        return product(*widen(x, weights), sizes).astype(x.dtype)

    return grouped_matmul


def grouped_matmul_reference(x, weights, sizes):
    groups = np.split(x, np.cumsum(sizes)[:-1])
    return np.concatenate([rows @ matrix for rows, matrix in zip(groups, weights)])


def build_dequantising_matmul(fault: str | None) -> Callable:
    """Int8 weights, with a zero point and a trained scale for each group of input features."""

    def centre(codes, zeros):
        if fault == "zero_point_subtracted_in_int8":
            return (codes - zeros).astype(jnp.float32)
        return codes.astype(jnp.float32) - zeros.astype(jnp.float32)

    @jax.custom_vjp
    def product(x, scales, codes, zeros):
        def add_group(out, group):
            features, scale, block, zero = group
            return out + dot(features.T, centre(block, zero)) * scale, None

        features, blocks = (split_blocks(part, SCALE_GROUP, 0) for part in (x.T, codes))
        start = jnp.zeros((len(x), codes.shape[1]), jnp.float32)
        return lax.scan(add_group, start, (features, scales, blocks, zeros))[0]

    def product_bwd(inputs, dy):
        x, scales, codes, zeros = inputs
        size = pl.cdiv(len(codes), len(scales)) if fault == "group_size_inferred" else SCALE_GROUP
        groups = np.arange(len(codes)) // size
        levels = centre(codes, zeros[groups])
        parts = x, dy
        # Without padding, the last slice is moved back until it fits.
        if fault != "last_slice_overlaps" or len(x) < GRADIENT_ROWS:
            parts = [pad_to_multiple(part, GRADIENT_ROWS, 0) for part in parts]

        def add_rows(d_weights, start):
            rows, cotangents = (lax.dynamic_slice_in_dim(p, start, GRADIENT_ROWS) for p in parts)
            return d_weights + dot(rows.T, cotangents), None

        starts = jnp.arange(0, len(x), GRADIENT_ROWS)
        d_weights, _ = lax.scan(add_rows, jnp.zeros_like(levels), starts)
        d_scales = jax.ops.segment_sum(d_weights * levels, groups, len(scales))
        return dot(dy, (levels * scales[groups]).T), d_scales, None, None

    product.defvjp(lambda *inputs: (product(*inputs), inputs), product_bwd)

    def dequantising_matmul(x: Array, scales: Array, codes: Array, zeros: Array) -> Array:
        return product(*widen(x, scales), codes, zeros).astype(x.dtype)

    return dequantising_matmul


def dequantising_matmul_reference(x, scales, codes, zeros):
    groups = np.arange(len(codes)) // SCALE_GROUP
    return x @ ((codes.astype(np.float64) - zeros[groups]) * scales[groups])


ROUTER_FAULTS = [
    Fault("chooses_by_threshold", "ties", witness([[1, 1]], k=1, capacity=4), {"e": 2}),
    Fault(
        "load_of_last_tile_only",
        "accumulator",
        witness(np.ones((17, 1)), k=1, capacity=12),
        {"n": 17},
    ),
    Fault(
        "backward_reuses_dropped_gates",
        "backward",
        witness([[2, 1, 0]] * 4 + [[2, 0, 1]], k=2, capacity=4),
        {"n": 5, "e": 3},
    ),
]
GROUPED_FAULTS = [
    Fault(
        "span_ignores_alignment",
        "tiling",
        witness(np.ones((33, 1)), np.ones((2, 1, 1)), np.int32([1, 32])),
        {"m": 33, "g": 2},
    ),
    Fault(
        "spare_visits_not_skipped",
        "mask",
        witness([[1]], np.ones((2, 1, 1)), np.int32([1, 0])),
        {"g": 2},
    ),
    Fault(
        "coinciding_boundaries_merge",
        "backward",
        witness([[1]], np.ones((3, 1, 1)), np.int32([0, 0, 1])),
        {"g": 3},
    ),
]
DEQUANTISING_FAULTS = [
    Fault(
        "zero_point_subtracted_in_int8",
        "overflow",
        witness([[1]], [[0.5]], np.int8([[120]]), np.int8([[-10]])),
        {},
    ),
    Fault(
        "group_size_inferred",
        "backward",
        witness(np.ones((1, 65)), [[0.5], [0.25]], np.ones((65, 1), np.int8), np.int8([[0], [0]])),
        {"k": 65},
    ),
    Fault(
        "last_slice_overlaps",
        "backward",
        witness(np.ones((25, 1)), [[0.5]], np.int8([[1]]), np.int8([[0]])),
        {"m": 25},
    ),
]

SUBJECTS = [
    Subject(
        "capacity_router",
        build_capacity_router,
        capacity_router_reference,
        "n e -> n e",
        {
            "attrs": {"k": lambda e: range(1, min(e, 4) + 1), "capacity": [4, 12, 64]},
            "dtypes": ["float32", "bfloat16", "float16"],
            "compute": "float32",
        },
        ROUTER_FAULTS,
    ),
    Subject(
        "grouped_matmul",
        build_grouped_matmul,
        grouped_matmul_reference,
        "m k, g k n, g -> m n",
        {"dtypes": {"sizes": "int32", "*": ["float32", "bfloat16"]}, "compute": "float32"},
        GROUPED_FAULTS,
        {"sizes": {"low": 0, "sums_to": "m"}},
    ),
    Subject(
        "dequantising_matmul",
        build_dequantising_matmul,
        dequantising_matmul_reference,
        "m k, b n, k n, b n -> m n",
        {
            "dims": {"b": lambda k: [pl.cdiv(k, SCALE_GROUP)]},
            "dtypes": {"codes": "int8", "zeros": "int8", "*": ["float32", "bfloat16"]},
            "compute": "float32",
        },
        DEQUANTISING_FAULTS,
        {"scales": {"low": 0, "high": 1}, "codes": INT8, "zeros": INT8},
    ),
]
