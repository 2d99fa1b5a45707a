"""Sums over segments, windows and features."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from numpy.lib.stride_tricks import sliding_window_view

from ..base import Fault, Subject, sparse, witness
from ..blocks import pad_to_multiple, stored_as, widen

SEGMENT_ROWS = 32
POINT_TILE = 16
FEATURE_TILE = 24


def build_segment_sum(fault: str | None) -> Callable:
    """Adds rows into `totals` by a one-hot product, which needs no scatter."""

    @jax.custom_vjp
    def accumulate(rows, ids, totals):
        def kernel(rows_ref, ids_ref, totals_ref, sums_ref):
            @pl.when(pl.program_id(0) == 0)
            def load_totals():
                sums_ref[...] = totals_ref[...].astype(jnp.float32)

            wanted, segments = ids_ref[...], jnp.arange(sums_ref.shape[0], dtype=jnp.int32)
            if fault == "ids_compared_in_input_dtype":
                wanted, segments = (stored_as(i, rows.dtype) for i in widen(wanted, segments))
            one_hot, block = widen(segments[:, None] == wanted, rows_ref[...])
            sums = sums_ref[...] + jnp.dot(one_hot, block, precision="highest")
            sums_ref[...] = stored_as(sums, rows.dtype) if fault == "narrow_running_sums" else sums

        padded_rows = pad_to_multiple(rows, SEGMENT_ROWS, 0)
        padded_ids = pad_to_multiple(ids, SEGMENT_ROWS, 0, -1)
        if fault == "tail_repeats_last_row":
            source = jnp.minimum(jnp.arange(len(padded_ids)), len(ids) - 1)
            if len(ids) > SEGMENT_ROWS:
                padded_rows, padded_ids = jnp.asarray(rows)[source], jnp.asarray(ids)[source]
        whole = pl.BlockSpec(totals.shape, lambda i: (0, 0))
        return pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct(totals.shape, jnp.float32),
            grid=(len(padded_ids) // SEGMENT_ROWS,),
            in_specs=[
                pl.BlockSpec((SEGMENT_ROWS, rows.shape[1]), lambda i: (i, 0)),
                pl.BlockSpec((SEGMENT_ROWS,), lambda i: (i,)),
                whole,
            ],
            out_specs=whole,
            interpret=True,
        )(padded_rows, padded_ids, totals).astype(rows.dtype)

    accumulate.defvjp(
        lambda rows, ids, totals: (accumulate(rows, ids, totals), ids),
        lambda ids, d_sums: (jnp.take(d_sums, ids, 0), None, d_sums),
    )

    def segment_sum(rows: Array, ids: Array, totals: Array) -> Array:
        return accumulate(rows, ids, totals)

    return segment_sum


def segment_sum_reference(rows, ids, totals):
    sums = totals.copy()
    np.add.at(sums, ids, rows)
    return sums


def build_average_pool(fault: str | None) -> Callable:
    """Pads by `window - 1`, the odd element on the right. Padding is left out of the mean."""

    def average_pool(x: Array, *, window: int, stride: int) -> Array:
        left, right = (window - 1) // 2, window // 2
        if fault == "odd_padding_on_left":
            left, right = right, left
        length = x.shape[1]
        padded = jnp.pad(x.astype(jnp.float32), ((0, 0), (left, right)))
        starts = np.arange(0, length, stride)

        def add_tap(sums, tap):
            return sums + lax.dynamic_slice_in_dim(padded, tap, length, 1)[:, ::stride], None

        if fault == "prefix_sum_differences":
            prefix = jnp.pad(padded.cumsum(1), ((0, 0), (1, 0)))
            sums = prefix[:, starts + window] - prefix[:, starts]
        else:
            zeros = jnp.zeros((len(x), len(starts)), jnp.float32)
            sums, _ = lax.scan(add_tap, zeros, jnp.arange(window))
        end = len(starts) * stride if fault == "length_rounded_to_stride" else length
        first, stop = np.maximum(starts - left, 0), np.minimum(starts + right + 1, end)
        counts = stop - first
        if fault == "one_edge_clipped_at_a_time":
            counts = np.where(starts < left, starts + right + 1, counts)
        return (sums / counts.astype(np.float32)).astype(x.dtype)

    return average_pool


def average_pool_reference(x, *, window, stride):
    def window_sums(values):
        padded = np.pad(values, ((0, 0), ((window - 1) // 2, window // 2)))
        return sliding_window_view(padded, window, axis=1)[:, ::stride].sum(2)

    return window_sums(x) / window_sums(np.ones_like(x))


def build_squared_distances(fault: str | None) -> Callable:
    """Tiled over both sets of points and the features, so no m x n x d array is formed."""

    def kernel(x_ref, y_ref, out_ref):
        x, y = widen(x_ref[...], y_ref[...])
        if fault == "expands_the_square":
            cross = jnp.dot(x, y.T, precision="highest")
            part = jnp.maximum((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * cross, 0)
        else:
            part = jnp.square(x[:, None] - y).sum(2)
        out_ref[...] = jnp.where(pl.program_id(2) == 0, 0, out_ref[...]) + part

    def y_tile(i, j, k):
        # The faulty map is right while either set of points fits in one tile.
        return (jnp.maximum(j - i, 0) if fault == "tile_offset_leaks" else j), k

    @jax.custom_vjp
    def distances(x, y):
        xs, ys = (
            pad_to_multiple(pad_to_multiple(p, POINT_TILE, 0), FEATURE_TILE, 1) for p in (x, y)
        )
        tile = POINT_TILE, FEATURE_TILE
        out = pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct((len(xs), len(ys)), jnp.float32),
            grid=(len(xs) // POINT_TILE, len(ys) // POINT_TILE, xs.shape[1] // FEATURE_TILE),
            in_specs=[pl.BlockSpec(tile, lambda i, j, k: (i, k)), pl.BlockSpec(tile, y_tile)],
            out_specs=pl.BlockSpec((POINT_TILE, POINT_TILE), lambda i, j, k: (i, j)),
            interpret=True,
        )(xs, ys)
        return out[: len(x), : len(y)].astype(x.dtype)

    def distances_bwd(points, d_out):
        x, y, weights = widen(*points, d_out)
        if fault == "square_cotangent_transposed" and len(x) == len(y):
            weights = weights.T

        def one_point(d_y, row):
            point, weight = row
            pulls = 2 * weight[:, None] * (point - y)
            return d_y - pulls, pulls.sum(0)

        d_y, d_x = lax.scan(one_point, jnp.zeros_like(y), (x, weights))
        return d_x.astype(d_out.dtype), d_y.astype(d_out.dtype)

    distances.defvjp(lambda x, y: (distances(x, y), (x, y)), distances_bwd)

    def squared_distances(x: Array, y: Array) -> Array:
        return distances(x, y)

    return squared_distances


def squared_distances_reference(x, y):
    return ((x[:, None] - y[None]) ** 2).sum(2)


SEGMENT_SUM_FAULTS = [
    Fault(
        "ids_compared_in_input_dtype",
        "dtype",
        witness([[1]], np.int32([257]), np.zeros((258, 1)), dtype=jnp.bfloat16),
        {"s": 258},
    ),
    Fault(
        "narrow_running_sums",
        "accumulator",
        witness(
            sparse(33, {0: 512, 32: -512})[:, None],
            np.zeros(33, np.int32),
            [[1]],
            dtype=jnp.bfloat16,
        ),
        {"n": 33},
    ),
    Fault(
        "tail_repeats_last_row",
        "mask",
        witness(np.ones((33, 1)), np.zeros(33, np.int32), [[0]]),
        {"n": 33},
    ),
]
AVERAGE_POOL_FAULTS = [
    Fault("odd_padding_on_left", "attribute", witness([[1, 2]], window=2, stride=1), {"n": 2}),
    Fault(
        "prefix_sum_differences",
        "cancellation",
        witness([[1000, 1e-5]], window=2, stride=1),
        {"n": 2},
    ),
    Fault("length_rounded_to_stride", "mask", witness([[1]], window=2, stride=2), {}),
    Fault("one_edge_clipped_at_a_time", "mask", witness([[1]], window=3, stride=1), {}),
]
DISTANCE_FAULTS = [
    Fault("expands_the_square", "cancellation", witness([[1000]], [[999.99]]), {}),
    Fault(
        "tile_offset_leaks",
        "tiling",
        witness(np.zeros((17, 1)), sparse(17, {16: 1})[:, None]),
        {"m": 17, "n": 17},
    ),
    Fault(
        "square_cotangent_transposed",
        "backward",
        witness([[0], [1]], [[2], [4]]),
        {"m": 2, "n": 2},
    ),
]

SUBJECTS = [
    Subject(
        "segment_sum",
        build_segment_sum,
        segment_sum_reference,
        "n d, n, s d -> s d",
        {"indices": {"ids": "s"}, "dtypes": ["float32", "bfloat16"], "compute": "float32"},
        SEGMENT_SUM_FAULTS,
    ),
    Subject(
        "average_pool",
        build_average_pool,
        average_pool_reference,
        "c n -> c _",
        {"attrs": {"window": [2, 3, 4, 7], "stride": [1, 2, 3]}, "dtypes": ["float32", "float16"]},
        AVERAGE_POOL_FAULTS,
    ),
    Subject(
        "squared_distances",
        build_squared_distances,
        squared_distances_reference,
        "m d, n d -> m n",
        {"dtypes": ["float32", "bfloat16"]},
        DISTANCE_FAULTS,
    ),
]
