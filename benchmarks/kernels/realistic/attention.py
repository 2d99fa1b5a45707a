"""Blocked attention with an online softmax, whose backward pass recomputes the weights."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from scipy import special

from ..base import Fault, Subject, witness
from ..blocks import split_blocks, widen

BAND_TILE = 32
KEY_TILE = 64
MASKED = -1e30
ACTIVATIONS = {"low": -8, "high": 8}

dot = partial(jnp.matmul, precision="highest")
einsum = partial(jnp.einsum, precision="highest")


def build_windowed_attention(fault: str | None) -> Callable:
    """Causal flash attention with soft-capped logits. It skips tiles outside the window."""
    masked = -np.inf if fault == "masks_with_infinity" else MASKED

    def logits(q, k, tiles_apart, window, cap):
        raw = dot(q, k.T) * q.shape[1] ** -0.5
        offsets = jnp.arange(BAND_TILE)
        distance = tiles_apart * BAND_TILE + offsets[:, None] - offsets
        capped = raw if cap is None else cap * jnp.tanh(raw / cap)
        return raw, jnp.where((distance >= 0) & (distance < window), capped, masked)

    def attend_fwd(window, cap, q, k, v):
        def kernel(q_ref, k_ref, v_ref, out_ref, lse_ref):
            i, queries = pl.program_id(0), q_ref[0]

            def add_tile(j, carry):
                old_peak, total, out = carry
                _, scores = logits(queries, k_ref[j], i - j, window, cap)
                peak = jnp.maximum(old_peak, scores.max(1, keepdims=True))
                p, rescale = jnp.exp(scores - peak), jnp.exp(old_peak - peak)
                total = total * rescale + p.sum(1, keepdims=True)
                return peak, total, out * rescale + dot(p, v_ref[j])

            zeros = jnp.zeros((BAND_TILE, 1), jnp.float32)
            first = jnp.maximum(i - pl.cdiv(window - 1, BAND_TILE), 0)
            start = zeros + masked, zeros, jnp.zeros_like(queries)
            peak, total, out = lax.fori_loop(first, i + 1, add_tile, start)
            out_ref[0], lse_ref[0] = out / total, peak + jnp.log(total)

        qs, ks, vs = (split_blocks(x, BAND_TILE, 0) for x in (q, k, v))
        widths = q.shape[1], 1
        specs = [pl.BlockSpec((1, BAND_TILE, w), lambda i: (i, 0, 0)) for w in widths]
        whole = pl.BlockSpec(ks.shape, lambda i: (0, 0, 0))
        results = pl.pallas_call(
            kernel,
            [jax.ShapeDtypeStruct((len(qs), BAND_TILE, w), jnp.float32) for w in widths],
            grid=(len(qs),),
            in_specs=[specs[0], whole, whole],
            out_specs=specs,
            interpret=True,
        )(qs, ks, vs)
        out, lse = (lax.collapse(x, 0, 2)[: len(q)] for x in results)
        return out, (q, k, v, out, lse)

    def attend_bwd(window, cap, residuals, d_out):
        q, k, v, out, lse, dy = (split_blocks(x, BAND_TILE, 0) for x in (*residuals, d_out))
        delta = (out * dy).sum(2, keepdims=True)
        reach = pl.cdiv(window - 1, BAND_TILE)
        if fault == "backward_reach_rounds_down":
            reach = window // BAND_TILE

        def add_pair(i, j, grads):
            raw, scores = logits(q[i], k[j], i - j, window, cap)
            p = jnp.exp(scores - lse[i])
            ds = p * (dot(dy[i], v[j].T) - delta[i]) * q.shape[2] ** -0.5
            if cap is not None:
                ds *= jnp.cosh((scores if fault == "slope_at_capped_logit" else raw) / cap) ** -2
            parts = dot(ds, k[j]), dot(ds.T, q[i]), dot(p.T, dy[i])
            return [g.at[tile].add(part) for g, tile, part in zip(grads, (i, j, j), parts)]

        def add_band(i, grads):
            return lax.fori_loop(jnp.maximum(i - reach, 0), i + 1, partial(add_pair, i), grads)

        grads = lax.fori_loop(0, len(q), add_band, [jnp.zeros_like(q)] * 3)
        return tuple(lax.collapse(g, 0, 2)[: len(d_out)] for g in grads)

    attend = jax.custom_vjp(lambda *args: attend_fwd(*args)[0], nondiff_argnums=(0, 1))
    attend.defvjp(attend_fwd, attend_bwd)

    def windowed_attention(q: Array, k: Array, v: Array, *, window: int, cap: float | None):
        return attend(window, cap, *widen(q, k, v)).astype(q.dtype)

    return windowed_attention


def windowed_attention_reference(q, k, v, *, window, cap):
    scores = q @ k.T / np.sqrt(q.shape[1])
    if cap is not None:
        scores = cap * np.tanh(scores / cap)
    visible = np.tri(len(q), dtype=bool) & ~np.tri(len(q), k=-window, dtype=bool)
    return special.softmax(np.where(visible, scores, -np.inf), axis=1) @ v


def build_sink_attention(fault: str | None) -> Callable:
    """Grouped-query attention with a learned sink logit for each head.

    The causal mask aligns the last query with the last key.
    """

    def key_tiles(q, k, v):
        ks, vs = (split_blocks(x.repeat(q.shape[1] // x.shape[1], 1), KEY_TILE, 0) for x in (k, v))
        return ks, vs, jnp.arange(len(ks)) * KEY_TILE

    def logits(q, keys, start, length, causal):
        offset = max(length - len(q), 0) if fault == "offset_never_negative" else length - len(q)
        columns = start + jnp.arange(KEY_TILE)
        visible = columns < length
        if causal:
            visible &= columns <= jnp.arange(len(q))[:, None, None] + offset
        return jnp.where(visible, einsum("mhd,thd->mht", q, keys) * q.shape[2] ** -0.5, -jnp.inf)

    def attend_fwd(causal, q, k, v, sinks):
        def add_tile(carry, tile):
            (old_peak, total, out), (keys, values, start) = carry, tile
            scores = logits(q, keys, start, len(k), causal)
            peak = jnp.maximum(old_peak, scores.max(2, keepdims=True))
            p, rescale = jnp.exp(scores - peak), jnp.exp(old_peak - peak)
            has_sink = True if fault == "sink_in_every_tile" else start == 0
            total = total * rescale + p.sum(2, keepdims=True)
            total += jnp.where(has_sink, jnp.exp(sinks[:, None] - peak), 0)
            return (peak, total, out * rescale + einsum("mht,thd->mhd", p, values)), None

        zeros = jnp.zeros_like(q[..., :1])
        start = zeros + sinks[:, None], zeros, jnp.zeros_like(q)
        (peak, total, out), _ = lax.scan(add_tile, start, key_tiles(q, k, v))
        return out / total, (q, k, v, sinks, out / total, peak + jnp.log(total))

    def attend_bwd(causal, residuals, dy):
        q, k, v, sinks, out, lse = residuals
        length, groups, width = k.shape
        delta = (out * dy).sum(2, keepdims=True)

        def add_tile(dq, tile):
            keys, values, start = tile
            p = jnp.exp(logits(q, keys, start, length, causal) - lse)
            ds = p * (einsum("mhd,thd->mht", dy, values) - delta) * width**-0.5
            by_head = einsum("mht,mhd->thd", ds, q), einsum("mht,mhd->thd", p, dy)
            return dq + einsum("mht,thd->mhd", ds, keys), by_head

        def fold_heads(tiles):
            by_head = lax.collapse(tiles, 0, 2)[:length]
            if fault == "heads_folded_round_robin":
                return by_head.reshape(length, -1, groups, width).sum(1)
            return by_head.reshape(length, groups, -1, width).sum(2)

        dq, (dk, dv) = lax.scan(add_tile, jnp.zeros_like(q), key_tiles(q, k, v))
        d_sinks = -(jnp.exp(sinks[:, None] - lse) * delta).sum((0, 2))
        return dq, fold_heads(dk), fold_heads(dv), d_sinks

    attend = jax.custom_vjp(lambda *args: attend_fwd(*args)[0], nondiff_argnums=(0,))
    attend.defvjp(attend_fwd, attend_bwd)

    def sink_attention(q: Array, k: Array, v: Array, sinks: Array, *, causal: bool) -> Array:
        return attend(causal, *widen(q, k, v, sinks)).astype(q.dtype)

    return sink_attention


def sink_attention_reference(q, k, v, sinks, *, causal):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = np.einsum("mhd,thd->mht", q, k) / np.sqrt(q.shape[2])
    if causal:
        visible = np.tri(len(q), len(k), len(k) - len(q), dtype=bool)
        scores = np.where(visible[:, None], scores, -np.inf)
    sink = np.broadcast_to(sinks[:, None], (*q.shape[:2], 1))
    weights = special.softmax(np.concatenate([scores, sink], 2), axis=2)
    return np.einsum("mht,thd->mhd", weights[..., :-1], v)


WINDOWED_FAULTS = [
    Fault(
        "masks_with_infinity", "mask", witness(*np.ones((3, 64, 1)), window=32, cap=None), {"n": 64}
    ),
    Fault(
        "backward_reach_rounds_down",
        "backward",
        witness(*[np.linspace([1], [2], 65)] * 3, window=48, cap=None),
        {"n": 65},
    ),
    Fault(
        "slope_at_capped_logit",
        "backward",
        witness([[8], [8]], [[8], [6]], [[1], [3]], window=32, cap=30.0),
        {"n": 2},
    ),
]
SINK_FAULTS = [
    Fault(
        "offset_never_negative",
        "mask",
        witness([[[1]], [[1]]], [[[1]]], [[[1]]], [0], causal=True),
        {"m": 2},
    ),
    Fault(
        "sink_in_every_tile",
        "accumulator",
        witness([[[1]]], *np.ones((2, 65, 1, 1)), [5], causal=False),
        {"t": 65},
    ),
    Fault(
        "heads_folded_round_robin",
        "backward",
        witness(np.ones((1, 4, 1)), *np.ones((2, 1, 2, 1)), np.zeros(4), causal=False),
        {"g": 2, "h": 4},
    ),
]

SUBJECTS = [
    Subject(
        "windowed_attention",
        build_windowed_attention,
        windowed_attention_reference,
        "n d, n d, n d -> n d",
        {
            "attrs": {"window": [32, 64, 48, 100], "cap": [None, 50.0, 30.0]},
            "dtypes": ["float32", "float16"],
            "compute": "float32",
        },
        WINDOWED_FAULTS,
        {"*": ACTIVATIONS},
    ),
    Subject(
        "sink_attention",
        build_sink_attention,
        sink_attention_reference,
        "m h d, t g d, t g d, h -> m h d",
        {
            "attrs": {"causal": [False, True]},
            "dims": {"h": lambda g: [g, 2 * g, 4 * g]},
            "dtypes": ["float32", "bfloat16"],
            "compute": "float32",
        },
        SINK_FAULTS,
        {"q": ACTIVATIONS, "k": ACTIVATIONS, "sinks": ACTIVATIONS},
    ),
]
