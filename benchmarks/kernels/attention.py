"""Blocked attention with an online softmax."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import special

from .base import Fault, Subject, sparse, witness
from .blocks import block_positions, einsum, join_blocks, split_blocks, widen

KEY_BLOCK = 16


def build_attention(fault: str | None) -> Callable:
    def attention(q: Array, k: Array, v: Array, *, causal: bool = False) -> Array:
        dtype, keys = q.dtype, k.shape[0]
        q, k, v = widen(q, k, v)
        q = q * q.shape[1] ** -0.5
        rows = jnp.arange(q.shape[0])[:, None]

        def step(carry, block):
            peak, total, acc = carry
            k_block, v_block, columns = block
            scores = einsum("qd,kd->qk", q, k_block)
            if fault != "unmasked_padding":
                scores = jnp.where(columns < keys, scores, -jnp.inf)
            if causal:
                if fault == "causal_mask_without_block_offset":
                    columns = jnp.arange(KEY_BLOCK)
                penalty = -1e4 if fault == "finite_causal_penalty" else -jnp.inf
                scores += jnp.where(columns <= rows, 0.0, penalty)
            new_peak = lax.stop_gradient(jnp.maximum(peak, scores.max(1, keepdims=True)))
            rescale = 1.0 if fault == "no_rescale" else jnp.exp(peak - new_peak)
            weights = jnp.exp(scores - new_peak)
            total = total * rescale + weights.sum(1, keepdims=True)
            acc = acc * rescale + einsum("qk,ke->qe", weights, v_block)
            return (new_peak, total, acc), None

        zero = jnp.zeros_like(q[:, :1])
        start = (zero - jnp.inf, zero, jnp.zeros((q.shape[0], v.shape[1]), jnp.float32))
        (_, total, acc), _ = lax.scan(step, start, key_blocks(k, v))
        return (acc / total).astype(dtype)

    return attention


def key_blocks(k: Array, v: Array) -> tuple[Array, Array, Array]:
    positions = block_positions(k.shape[-2], KEY_BLOCK)
    return split_blocks(k, KEY_BLOCK, -2), split_blocks(v, KEY_BLOCK, -2), positions


def attention_reference(q, k, v, *, causal=False):
    scores = q @ k.T / np.sqrt(q.shape[1])
    if causal:
        scores = np.where(np.tri(*scores.shape, dtype=bool), scores, -np.inf)
    return special.softmax(scores, axis=1) @ v


def build_window_attention(fault: str | None) -> Callable:
    """Causal sliding-window attention with grouped queries and a recomputing backward pass."""

    def masked_scores(q, k_block, columns, window):
        distance = jnp.arange(q.shape[2])[:, None] - columns
        near = distance <= window if fault == "window_one_too_wide" else distance < window
        return jnp.where((distance >= 0) & near, einsum("grqd,gkd->grqk", q, k_block), -jnp.inf)

    def forward(q, k, v, window):
        q = q * q.shape[-1] ** -0.5

        def step(carry, block):
            peak, total, acc = carry
            k_block, v_block, columns = block
            scores = masked_scores(q, k_block, columns, window)
            new_peak = jnp.maximum(peak, scores.max(-1, keepdims=True))
            # A late query sees nothing of the first blocks.
            shift = jnp.where(jnp.isneginf(new_peak), 0.0, new_peak)
            if fault == "fully_masked_first_block":
                shift = new_peak
            weights, rescale = jnp.exp(scores - shift), jnp.exp(peak - shift)
            acc = rescale * acc + einsum("grqk,gkd->grqd", weights, v_block)
            return (new_peak, rescale * total + weights.sum(-1, keepdims=True), acc), None

        zero = jnp.zeros_like(q[..., :1])
        start = (zero - jnp.inf, zero, jnp.zeros_like(q))
        (peak, total, acc), _ = lax.scan(step, start, key_blocks(k, v))
        out = acc / total
        # Kept apart, because peak + log(total) would lose total when scores are large.
        return out, (q, k, v, out, peak, total)

    def backward(window, saved, d_out):
        q, k, v, out, peak, total = saved
        scale = q.shape[-1] ** -0.5
        delta = (d_out * out).sum(-1, keepdims=True)

        def step(d_q, block):
            k_block, v_block, columns = block
            weights = jnp.exp(masked_scores(q, k_block, columns, window) - peak) / total
            d_scores = weights * (einsum("grqd,gkd->grqk", d_out, v_block) - delta)
            d_k = einsum("grqk,grqd->gkd", d_scores, q)
            if fault == "key_gradient_scaled_twice":
                d_k *= scale
            d_v = einsum("grqk,grqd->gkd", weights, d_out)
            return d_q + einsum("grqk,gkd->grqd", d_scores, k_block), (d_k, d_v)

        d_q, d_blocks = lax.scan(step, jnp.zeros_like(q), key_blocks(k, v))
        return d_q * scale, *(join_blocks(blocks, k.shape[1], 1) for blocks in d_blocks)

    @partial(jax.custom_vjp, nondiff_argnums=(3,))
    def flash(q, k, v, window):
        return forward(q, k, v, window)[0]

    flash.defvjp(forward, backward)

    def window_attention(q: Array, k: Array, v: Array, *, window: int) -> Array:
        if fault == "heads_grouped_round_robin":
            grouped = q.reshape(-1, *k.shape).swapaxes(0, 1)
            out = flash(*widen(grouped, k, v), window).swapaxes(0, 1)
        else:
            out = flash(*widen(q.reshape(k.shape[0], -1, *k.shape[1:]), k, v), window)
        return out.reshape(q.shape).astype(q.dtype)

    return window_attention


def window_attention_reference(q, k, v, *, window):
    heads, length, depth = q.shape
    k, v = (np.repeat(x, heads // len(x), axis=0) for x in (k, v))
    visible = np.tri(length, dtype=bool) & ~np.tri(length, k=-window, dtype=bool)
    scores = np.where(visible, q @ k.transpose(0, 2, 1) / np.sqrt(depth), -np.inf)
    return special.softmax(scores, axis=-1) @ v


def heads_of(*values: list[float]) -> np.ndarray:
    """One head for each list, with every value repeated over a depth of 8."""
    return np.repeat(np.array(values, float)[..., None], 8, axis=-1)


LAST_OF_17 = sparse(17, {16: 1})[:, None]

SUBJECTS = [
    Subject(
        "attention",
        build_attention,
        attention_reference,
        "q d, k d, k e -> q e",
        {
            "attrs": {"causal": [False, True]},
            "dtypes": ["float32", "bfloat16"],
            "compute": "float32",
        },
        [
            Fault(
                "no_rescale",
                "tiling",
                witness([[5]], LAST_OF_17, LAST_OF_17, causal=False),
                {"k": 17},
            ),
            Fault("unmasked_padding", "tiling", witness([[1]], [[1]], [[1]], causal=False), {}),
            Fault(
                "causal_mask_without_block_offset",
                "mask",
                witness([[1]], LAST_OF_17, 1 + LAST_OF_17, causal=True),
                {"k": 17},
            ),
            Fault(
                "finite_causal_penalty",
                "mask",
                witness([[100]], [[-60], [60]], [[1], [2]], causal=True),
                {"k": 2},
            ),
        ],
    ),
    Subject(
        "window_attention",
        build_window_attention,
        window_attention_reference,
        "h n d, g n d, g n d -> h n d",
        {
            "attrs": {"window": [4, 16, 64]},
            "dtypes": ["float32", "float16"],
            "dims": {"g": [1, 2, 4], "h": lambda g: [g, 2 * g, 4 * g], "d": [8, 64]},
            "compute": "float32",
        },
        [
            Fault(
                "window_one_too_wide",
                "mask",
                witness(*[heads_of([0] * 5)] * 2, heads_of([1, 0, 0, 0, 0]), window=4),
                {"n": 5},
            ),
            Fault(
                "fully_masked_first_block",
                "mask",
                witness(*[heads_of([1] * 20)] * 3, window=4),
                {"n": 20},
            ),
            Fault(
                "heads_grouped_round_robin",
                "broadcasting",
                witness(np.ones((4, 1, 8)), *[heads_of([1], [2])] * 2, window=4),
                {"g": 2, "h": 4},
            ),
            Fault(
                "key_gradient_scaled_twice",
                "backward",
                witness(*[heads_of([0, 0.5])] * 3, window=4),
                {"n": 2},
            ),
        ],
    ),
]
