"""Tiled, quantised and fused matrix products."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import pallas as pl

from .base import Fault, Subject, sparse, witness
from .blocks import einsum, pad_to_multiple, stored_as, widen

TILE = 32
ROW_TILES_PER_GROUP = 2
QUANTIZED_ROWS, QUANTIZED_COLUMNS = 16, 128


def build_matmul(fault: str | None) -> Callable:
    def kernel(a_ref, b_ref, acc_ref):
        @pl.when(pl.program_id(1) == 0)
        def _():
            acc_ref[...] = jnp.zeros_like(acc_ref)

        acc = acc_ref[...] + einsum("mk,kn->mn", *widen(a_ref[...], b_ref[...]))
        if fault == "accumulates_in_input_dtype":
            acc = stored_as(acc, a_ref.dtype)
        acc_ref[...] = acc

    def matmul(a: Array, b: Array) -> Array:
        (m, k), n = a.shape, b.shape[1]
        a, b = (pad_to_multiple(pad_to_multiple(x, TILE, 0), TILE, 1) for x in (a, b))
        row_tiles, column_tiles = pl.cdiv(m, TILE), pl.cdiv(n, TILE)
        steps = max(k // TILE, 1) if fault == "drops_k_tail" else pl.cdiv(k, TILE)

        def tile(program):
            # Walk groups of rows column by column, so that tiles of b are reused from cache.
            group, place = divmod(program, ROW_TILES_PER_GROUP * column_tiles)
            first_row = group * ROW_TILES_PER_GROUP
            height = jnp.minimum(row_tiles - first_row, ROW_TILES_PER_GROUP)
            if fault == "last_tile_group_assumed_full":
                height = ROW_TILES_PER_GROUP
            return jnp.minimum(first_row + place % height, row_tiles - 1), place // height

        out = pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct((a.shape[0], b.shape[1]), jnp.float32),
            grid=(row_tiles * column_tiles, steps),
            in_specs=[
                pl.BlockSpec((TILE, TILE), lambda program, step: (tile(program)[0], step)),
                pl.BlockSpec((TILE, TILE), lambda program, step: (step, tile(program)[1])),
            ],
            out_specs=pl.BlockSpec((TILE, TILE), lambda program, step: tile(program)),
            interpret=True,
        )(a, b)
        return out[:m, :n].astype(a.dtype)

    return matmul


def matmul_reference(a, b):
    return a @ b


def build_quantized_matmul(fault: str | None) -> Callable:
    """Weights are int8, with a zero point and a scale for each column."""

    def kernel(x_ref, weights_ref, zero_points_ref, scales_ref, out_ref):
        wide = jnp.int8 if fault == "zero_point_subtracted_in_int8" else jnp.int32
        levels = weights_ref[...].astype(wide) - zero_points_ref[...].astype(wide)
        product = einsum("mk,kn->mn", *widen(x_ref[...], levels))
        out_ref[...] = (product * scales_ref[...]).astype(out_ref.dtype)

    def quantized_matmul(x: Array, weights: Array, zero_points: Array, scales: Array) -> Array:
        (m, k), n = x.shape, weights.shape[1]
        per_column = scales_spec = pl.BlockSpec((QUANTIZED_COLUMNS,), lambda i, j: (j,))
        if fault == "scales_from_first_tile":
            scales_spec = pl.BlockSpec((QUANTIZED_COLUMNS,), lambda i, j: (0,))
        return pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct((m, n), x.dtype),
            grid=(m // QUANTIZED_ROWS, pl.cdiv(n, QUANTIZED_COLUMNS)),
            in_specs=[
                pl.BlockSpec((QUANTIZED_ROWS, k), lambda i, j: (i, 0)),
                pl.BlockSpec((k, QUANTIZED_COLUMNS), lambda i, j: (0, j)),
                per_column,
                scales_spec,
            ],
            out_specs=pl.BlockSpec((QUANTIZED_ROWS, QUANTIZED_COLUMNS), lambda i, j: (i, j)),
            interpret=True,
        )(x, weights, zero_points, scales)

    return quantized_matmul


def quantized_matmul_reference(x, weights, zero_points, scales):
    return x @ ((weights.astype(np.int32) - zero_points) * scales)


def build_dense(fault: str | None) -> Callable:
    """A batched product with fused bias and ReLU. The batch may share one weight matrix."""

    def forward(x, w, bias, relu):
        batched = jnp.broadcast_to(w, (len(x), *w.shape[1:]))
        product = einsum("bmk,bkn->bmn", *widen(x, batched))
        if fault == "rounds_before_bias":
            product = stored_as(product, x.dtype)
        out = product + bias.astype(jnp.float32)
        active = (out > 0) | (not relu)
        return jnp.where(active, out, 0).astype(x.dtype), (x, batched, w, active)

    def backward(relu, saved, d_out):
        x, batched, w, active = saved
        x, batched, d_out = widen(x, batched, jnp.where(active, d_out, 0))
        if fault == "square_weights_not_transposed" and w.shape[1] == w.shape[2]:
            batched = batched.mT
        d_x = einsum("bmn,bkn->bmk", d_out, batched)
        d_w = einsum("bmk,bmn->bkn", x, d_out)
        if len(w) == 1:
            d_w = d_w[:1] if fault == "shared_weight_gradient_not_summed" else d_w.sum(0)[None]
        return tuple(grad.astype(w.dtype) for grad in (d_x, d_w, d_out.sum((0, 1))))

    @partial(jax.custom_vjp, nondiff_argnums=(3,))
    def fused(x, w, bias, relu):
        return forward(x, w, bias, relu)[0]

    fused.defvjp(forward, backward)

    def dense(x: Array, w: Array, bias: Array, *, relu: bool) -> Array:
        return fused(x, w, bias, relu)

    return dense


def dense_reference(x, w, bias, *, relu):
    out = x @ w + bias
    return np.maximum(out, 0) if relu else out


SUBJECTS = [
    Subject(
        "matmul",
        build_matmul,
        matmul_reference,
        "m k, k n -> m n",
        {"dtypes": ["float32", "bfloat16"], "compute": "float32"},
        [
            Fault(
                "drops_k_tail",
                "tiling",
                witness([sparse(33, {32: 1})], np.ones((33, 1))),
                {"k": 33},
            ),
            Fault(
                "last_tile_group_assumed_full",
                "tiling",
                witness([[1]], np.ones((1, 33))),
                {"n": 33},
            ),
            Fault(
                "accumulates_in_input_dtype",
                "accumulator",
                witness(
                    [sparse(33, {0: 256, 1: 1, 32: -256})], np.ones((33, 1)), dtype=jnp.bfloat16
                ),
                {"k": 33},
            ),
        ],
    ),
    Subject(
        "quantized_matmul",
        build_quantized_matmul,
        quantized_matmul_reference,
        "m k, k n, n, n -> m n",
        {
            "dtypes": {
                "weights": "int8",
                "zero_points": "int8",
                "scales": "float32",
                "*": ["bfloat16"],
            },
            "dims": {"m": range(16, 257, 16)},
            "compute": "float32",
        },
        [
            Fault(
                "zero_point_subtracted_in_int8",
                "overflow",
                witness(
                    np.ones((16, 1)),
                    np.int8([[120]]),
                    np.int8([-10]),
                    np.float32([1]),
                    dtype=jnp.bfloat16,
                ),
                {},
            ),
            Fault(
                "scales_from_first_tile",
                "tiling",
                witness(
                    np.ones((16, 1)),
                    np.ones((1, 129), np.int8),
                    np.zeros(129, np.int8),
                    np.float32([1] * 128 + [2]),
                    dtype=jnp.bfloat16,
                ),
                {"n": 129},
            ),
        ],
        {"scales": {"low": 0.001, "high": 10}},
    ),
    Subject(
        "dense",
        build_dense,
        dense_reference,
        "b m k, #b k n, n -> b m n",
        {"attrs": {"relu": [False, True]}, "dtypes": ["float32", "bfloat16"], "compute": "float32"},
        [
            Fault(
                "rounds_before_bias",
                "accumulator",
                witness([[[17]]], [[[17]]], [-288], dtype=jnp.bfloat16, relu=False),
                {},
            ),
            Fault(
                "square_weights_not_transposed",
                "backward",
                witness([[[1, 2]]], [[[0, 1], [0, 0]]], [0, 0], relu=False),
                {"k": 2, "n": 2},
            ),
            Fault(
                "shared_weight_gradient_not_summed",
                "broadcasting",
                witness([[[1]], [[2]]], [[[1]]], [0], relu=False),
                {"b": 2},
            ),
        ],
    ),
]
