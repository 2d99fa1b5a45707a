"""Memory-bound layers: rotary embedding, short causal convolution and the residual norm."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from scipy import special

from ..base import Fault, Subject, sparse, witness
from ..blocks import pad_to_multiple, split_blocks, stored_as, widen

MAX_POSITIONS = 4096
ROPE_BASE = 10_000.0
TIME_TILE = 64
NORM_ROWS, NORM_COLUMNS, PARTIAL_SUMS = 8, 96, 4
WEIGHTS = {"low": -4, "high": 4}


def build_partial_rotary(fault: str | None) -> Callable:
    """Rotates up to `rotary_dim` features of a head, times YaRN's `scale`, and keeps the rest."""

    def turn(x, positions, rotary_dim, scale, sign):
        half = min(rotary_dim, x.shape[2]) // 2
        angles = np.outer(np.arange(MAX_POSITIONS), sign * ROPE_BASE ** (-np.arange(half) / half))
        cos, sin = (
            jnp.take(np.float32(scale * table), positions, 0, mode="clip")[:, None]
            for table in (np.cos(angles), np.sin(angles))
        )
        first, second, rest = jnp.split(x, [half, 2 * half], 2)
        return jnp.concatenate([first * cos - second * sin, second * cos + first * sin, rest], 2)

    @partial(jax.custom_vjp, nondiff_argnums=(0, 1))
    def rotate(rotary_dim, scale, x, positions):
        return turn(x, positions, rotary_dim, scale, 1)

    def rotate_bwd(rotary_dim, scale, positions, dy):
        if fault == "backward_counts_from_first_position":
            positions = positions[0] + jnp.arange(len(positions))
        if fault == "backward_scales_whole_head":
            return scale * turn(dy, positions, rotary_dim, 1.0, -1), None
        return turn(dy, positions, rotary_dim, scale, -1), None

    rotate.defvjp(lambda *args: (rotate(*args), args[-1]), rotate_bwd)

    def partial_rotary(x: Array, positions: Array, *, rotary_dim: int, scale: float) -> Array:
        if fault == "positions_in_input_dtype":
            positions = stored_as(positions.astype(jnp.float32), x.dtype).astype(jnp.int32)
        return rotate(rotary_dim, scale, x.astype(jnp.float32), positions).astype(x.dtype)

    return partial_rotary


def partial_rotary_reference(x, positions, *, rotary_dim, scale):
    half = min(rotary_dim, x.shape[2]) // 2
    angles = positions[:, None, None] / ROPE_BASE ** (np.arange(half) / half)
    turned = scale * (x[..., :half] + 1j * x[..., half : 2 * half]) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag, x[..., 2 * half :]], 2)


def build_causal_conv(fault: str | None) -> Callable:
    """Dilated depthwise convolution with a bias and SiLU. Each tile loads a halo of past rows."""

    def convolve(x, taps, dilation, loaded):
        """`x` has whole tiles, and `loaded` rows of each halo are read."""
        halo, channels = (len(taps) - 1) * dilation, x.shape[1]

        def kernel(rows_ref, taps_ref, out_ref):
            out_ref[...] = sum(
                rows_ref[0, pl.ds(j * dilation, TIME_TILE)] * taps_ref[j] for j in range(len(taps))
            )

        rows = np.arange(0, len(x), TIME_TILE)[:, None] + np.arange(loaded + TIME_TILE)
        windows = jnp.pad(x, ((loaded, 0), (0, 0)))[rows]
        return pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct(x.shape, jnp.float32),
            grid=(len(rows),),
            in_specs=[
                pl.BlockSpec((1, halo + TIME_TILE, channels), lambda i: (i, 0, 0)),
                pl.BlockSpec(taps.shape, lambda i: (0, 0)),
            ],
            out_specs=pl.BlockSpec((TIME_TILE, channels), lambda i: (i, 0)),
            interpret=True,
        )(jnp.pad(windows, ((0, 0), (halo - loaded, 0), (0, 0))), taps)

    def mix_fwd(dilation, x, taps, bias):
        loaded = (len(taps) - 1) * dilation
        if fault == "halo_from_one_tile_only":
            loaded = min(loaded, TIME_TILE)
        z = convolve(pad_to_multiple(x, TIME_TILE, 0), taps, dilation, loaded)[: len(x)] + bias
        return z * lax.logistic(z), (x, taps, z)

    def mix_bwd(dilation, residuals, dy):
        x, taps, z = residuals
        dz = dy * lax.logistic(z) * (1 + z * lax.logistic(-z))
        loaded = (len(taps) - 1) * (1 if fault == "backward_halo_ignores_dilation" else dilation)
        # The transpose is the same convolution, backwards in time.
        dx = convolve(pad_to_multiple(dz, TIME_TILE, 0)[::-1], taps, dilation, loaded)[::-1]
        longest = len(x) - 1 if fault == "lag_clamped_to_last_row" else len(x)
        lags = [min(j * dilation, longest) for j in reversed(range(len(taps)))]
        d_taps = jnp.stack([(dz[lag:] * x[: len(x) - lag]).sum(0) for lag in lags])
        return dx[: len(x)], d_taps, dz.sum(0)

    mix = jax.custom_vjp(lambda *args: mix_fwd(*args)[0], nondiff_argnums=(0,))
    mix.defvjp(mix_fwd, mix_bwd)

    def causal_conv_silu(x: Array, taps: Array, bias: Array, *, dilation: int) -> Array:
        return mix(dilation, *widen(x, taps, bias)).astype(x.dtype)

    return causal_conv_silu


def causal_conv_reference(x, taps, bias, *, dilation):
    padded = np.pad(x, (((len(taps) - 1) * dilation, 0), (0, 0)))
    z = bias + sum(tap * padded[j * dilation :][: len(x)] for j, tap in enumerate(taps))
    return z * special.expit(z)


def build_add_rms_norm(fault: str | None) -> Callable:
    """Adds to the residual stream, and returns its norm, scaled by `1 + weight`, and the stream."""

    def norm_fwd(eps, x, residual, weight):
        stream, width = x + residual, x.shape[1]
        sums = jnp.square(split_blocks(stream.T, NORM_COLUMNS, 0)).sum(1)
        mean = sums.sum(0) / width
        if fault == "mean_of_tile_means":
            counts = np.minimum(width - np.arange(0, width, NORM_COLUMNS), NORM_COLUMNS)
            mean = (sums / np.float32(counts[:, None])).mean(0)
        rstd = lax.rsqrt(jnp.maximum(mean, eps) if fault == "eps_as_floor" else mean + eps)[:, None]
        return (stream * rstd * (1 + weight), stream), (stream, rstd, weight)

    def norm_bwd(eps, residuals, cotangents):
        stream, rstd, weight = residuals

        def add_tile(partials, tile):
            index, (rows, scale, dy, d_stream) = tile
            white, pull = rows * scale, dy * (1 + weight)
            dx = d_stream + scale * (pull - white * (pull * white).mean(1, keepdims=True))
            # Tiles take turns at a few partial sums of the weight's gradient.
            slot = partials.at[index % PARTIAL_SUMS]
            store = slot.set if fault == "partial_sum_overwritten" else slot.add
            return store((dy * white).sum(0)), dx

        tiles = [split_blocks(part, NORM_ROWS, 0) for part in (stream, rstd, *cotangents)]
        zeros = jnp.zeros((PARTIAL_SUMS, len(weight)), jnp.float32)
        partials, dx = lax.scan(add_tile, zeros, (jnp.arange(len(tiles[0])), tiles))
        dx = lax.collapse(dx, 0, 2)[: len(stream)]
        return dx, dx, partials.sum(0)

    norm = jax.custom_vjp(lambda *args: norm_fwd(*args)[0], nondiff_argnums=(0,))
    norm.defvjp(norm_fwd, norm_bwd)

    def add_rms_norm(x: Array, residual: Array, weight: Array, *, eps: float) -> tuple:
        return tuple(out.astype(x.dtype) for out in norm(eps, *widen(x, residual, weight)))

    return add_rms_norm


def add_rms_norm_reference(x, residual, weight, *, eps):
    stream = x + residual
    return stream / np.sqrt((stream**2).mean(1, keepdims=True) + eps) * (1 + weight), stream


ROTARY_FAULTS = [
    Fault(
        "positions_in_input_dtype",
        "dtype",
        witness([[[1, 0]]], np.int32([257]), dtype=jnp.bfloat16, rotary_dim=16, scale=1.0),
        {},
    ),
    Fault(
        "backward_counts_from_first_position",
        "backward",
        witness(np.ones((2, 1, 2)), np.int32([5, 0]), rotary_dim=16, scale=1.0),
        {"n": 2},
    ),
    Fault(
        "backward_scales_whole_head",
        "backward",
        witness(np.ones((1, 1, 18)), np.int32([0]), rotary_dim=16, scale=1.2),
        {"d": 18},
    ),
]
CONV_FAULTS = [
    Fault(
        "halo_from_one_tile_only",
        "tiling",
        witness(np.ones((129, 1)), np.ones((4, 1)), [0], dilation=32),
        {"t": 129, "k": 4},
    ),
    Fault(
        "backward_halo_ignores_dilation",
        "backward",
        witness(np.ones((66, 1)), np.ones((2, 1)), [0], dilation=2),
        {"t": 66},
    ),
    Fault("lag_clamped_to_last_row", "backward", witness([[1]], [[1], [1]], [0], dilation=1), {}),
]
NORM_FAULTS = [
    Fault(
        "mean_of_tile_means",
        "tiling",
        witness([sparse(97, {96: 3})], np.ones((1, 97)), np.zeros(97), eps=1e-6),
        {"d": 97},
    ),
    Fault("eps_as_floor", "constant", witness([[1e-3]], [[0]], [0], eps=1e-6), {}),
    Fault(
        "partial_sum_overwritten",
        "backward",
        witness(*np.ones((2, 33, 1)), [0], eps=1e-6),
        {"n": 33},
    ),
]

SUBJECTS = [
    Subject(
        "partial_rotary",
        build_partial_rotary,
        partial_rotary_reference,
        "n h d, n -> n h d",
        {
            "attrs": {"rotary_dim": [16, 32, 64], "scale": [1.0, 1.2]},
            "dims": {"d": range(2, 129, 2)},
            "dtypes": {"positions": "int32", "*": ["float32", "bfloat16", "float16"]},
            "compute": "float32",
        },
        ROTARY_FAULTS,
        {"positions": {"low": 0, "high": MAX_POSITIONS - 1}},
    ),
    Subject(
        "causal_conv_silu",
        build_causal_conv,
        causal_conv_reference,
        "t c, k c, c -> t c",
        {
            "attrs": {"dilation": [1, 2, 8, 32]},
            "dims": {"k": [2, 3, 4]},
            "dtypes": ["float32", "float16"],
            "compute": "float32",
        },
        CONV_FAULTS,
        {"taps": WEIGHTS, "bias": WEIGHTS},
    ),
    Subject(
        "add_rms_norm",
        build_add_rms_norm,
        add_rms_norm_reference,
        "n d, n d, d -> n d, n d",
        {"attrs": {"eps": [1e-6, 1e-5]}, "dtypes": ["float32", "float16"], "compute": "float32"},
        NORM_FAULTS,
        {"weight": WEIGHTS},
    ),
]
