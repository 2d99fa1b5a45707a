"""Softmax and the reductions and losses built on it."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from scipy import special

from .base import Fault, Subject, sparse, witness
from .blocks import block_positions, pad_to_multiple, split_blocks

SOFTMAX_ROWS = 8
LOGSUMEXP_BLOCK = 32
CLASS_CHUNK = 128


def build_masked_softmax(fault: str | None) -> Callable:
    """A row with nothing left unmasked gives zeros."""

    def kernel(x_ref, mask_ref, out_ref):
        x, mask = x_ref[...].astype(jnp.float32), mask_ref[...]
        masked = jnp.where(mask, x, jnp.finfo(jnp.float32).min)
        peak = (x if fault == "maximum_includes_masked" else masked).max(1, keepdims=True)
        weights = jnp.exp(masked - peak)
        if fault != "empty_row_is_uniform":
            weights = jnp.where(mask, weights, 0)
        total = weights.sum(1, keepdims=True)
        out_ref[...] = (weights / jnp.where(total > 0, total, 1)).astype(out_ref.dtype)

    def masked_softmax(x: Array, mask: Array) -> Array:
        rows = pl.BlockSpec((SOFTMAX_ROWS, x.shape[1]), lambda i: (i, 0))
        if fault == "shared_mask_fills_one_block" and len(mask) == 1:
            mask = pad_to_multiple(jnp.repeat(mask, SOFTMAX_ROWS, 0)[: len(x)], len(x))
        return pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct(x.shape, x.dtype),
            grid=(pl.cdiv(len(x), SOFTMAX_ROWS),),
            in_specs=[rows, rows],
            out_specs=rows,
            interpret=True,
        )(x, jnp.broadcast_to(mask, x.shape))

    return masked_softmax


def masked_softmax_reference(x, mask):
    with np.errstate(invalid="ignore"):
        return np.where(mask, special.softmax(np.where(mask, x, -np.inf), axis=-1), 0)


def build_logsumexp(fault: str | None) -> Callable:
    def step(carry, block):
        peak, total = carry
        new_peak = lax.stop_gradient(jnp.maximum(peak, block.max(0)))
        shift = jnp.where(jnp.isneginf(new_peak), 0, new_peak)
        if fault == "subtracts_infinite_maximum":
            shift = new_peak
        return (new_peak, total * jnp.exp(peak - shift) + jnp.exp(block - shift).sum(0)), None

    def logsumexp(x: Array, *, axis: int, keepdims: bool) -> Array:
        shape = list(x.shape)
        shape[axis] = 1
        to_front = jnp.swapaxes if fault == "swaps_axes" else jnp.moveaxis
        x = to_front(x, axis, 0)
        lowest = 0 if fault == "maximum_starts_at_zero" else -jnp.inf
        start = (jnp.full_like(x[0], lowest), jnp.zeros_like(x[0]))
        (peak, total), _ = lax.scan(step, start, split_blocks(x, LOGSUMEXP_BLOCK, fill=-jnp.inf))
        # The guard keeps the gradient of a row of -inf from being NaN.
        out = (peak + jnp.log(jnp.where(jnp.isneginf(peak) & (total == 0), 1, total))).reshape(
            shape
        )
        return out if keepdims else out.squeeze(axis)

    return logsumexp


def logsumexp_reference(x, *, axis, keepdims):
    return special.logsumexp(x, axis=axis, keepdims=keepdims)


def build_cross_entropy(fault: str | None) -> Callable:
    """The loss of each row, summed over chunks of classes without forming log-probabilities."""

    def forward(logits, labels, smoothing):
        classes = logits.shape[1]
        peak = logits.max(1, keepdims=True)

        def step(sums, chunk):
            shifted, columns = chunk
            local = labels - columns[0]
            end = CLASS_CHUNK + 1 if fault == "chunk_end_inclusive" else CLASS_CHUNK
            picked = jnp.take_along_axis(shifted, local[:, None], 1, mode="clip")[:, 0]
            terms = [
                jnp.where(columns < classes, jnp.exp(shifted), 0).sum(1),
                jnp.where((local >= 0) & (local < end), picked, 0),
                shifted.sum(1),
            ]
            return sums + jnp.stack(terms), None

        chunks = split_blocks(logits - peak, CLASS_CHUNK, 1), block_positions(classes, CLASS_CHUNK)
        start = jnp.zeros((3, len(logits)), jnp.float32)
        (total, target, shifted_sum), _ = lax.scan(step, start, chunks)
        spread = max(classes - 1, 1) if fault == "smooths_over_one_class_fewer" else classes
        loss = jnp.log(total) - (1 - smoothing) * target - smoothing / spread * shifted_sum
        return loss, (logits, labels, peak, total)

    def backward(smoothing, saved, d_loss):
        logits, labels, peak, total = saved
        if fault == "backward_ignores_smoothing":
            smoothing = 0.0
        if fault == "backward_assumes_uniform_cotangent":
            d_loss = d_loss[:1]
        classes = logits.shape[1]
        one_hot = jax.nn.one_hot(labels, classes, dtype=jnp.float32)
        error = jnp.exp(logits - peak) / total[:, None] - one_hot
        return (error + smoothing * (one_hot - 1 / classes)) * d_loss[:, None], None

    @partial(jax.custom_vjp, nondiff_argnums=(2,))
    def fused(logits, labels, smoothing):
        return forward(logits, labels, smoothing)[0]

    fused.defvjp(forward, backward)

    def cross_entropy(logits: Array, labels: Array, *, smoothing: float) -> Array:
        return fused(logits.astype(jnp.float32), labels, smoothing)

    return cross_entropy


def cross_entropy_reference(logits, labels, *, smoothing):
    log_probabilities = special.log_softmax(logits, axis=1)
    picked = log_probabilities[np.arange(len(labels)), labels]
    return -(1 - smoothing) * picked - smoothing * log_probabilities.mean(1)


SUBJECTS = [
    Subject(
        "masked_softmax",
        build_masked_softmax,
        masked_softmax_reference,
        "b n, #b n -> b n",
        {"dtypes": {"mask": "bool", "*": ["float32", "float16"]}, "compute": "float32"},
        [
            Fault(
                "maximum_includes_masked",
                "mask",
                witness([[-60, 60]], np.array([[True, False]])),
                {"n": 2},
            ),
            Fault("empty_row_is_uniform", "mask", witness([[1]], np.array([[False]])), {}),
            Fault(
                "shared_mask_fills_one_block",
                "broadcasting",
                witness(np.ones((9, 1)), np.array([[True]])),
                {"b": 9},
            ),
        ],
    ),
    Subject(
        "logsumexp",
        build_logsumexp,
        logsumexp_reference,
        "a b c",
        {"attrs": {"axis": lambda x: range(-x.ndim, x.ndim), "keepdims": [False, True]}},
        [
            Fault(
                "maximum_starts_at_zero", "overflow", witness([[[-110]]], axis=0, keepdims=True), {}
            ),
            Fault(
                "subtracts_infinite_maximum",
                "mask",
                witness([[[-np.inf]]], axis=0, keepdims=True),
                {},
            ),
            Fault(
                "swaps_axes",
                "attribute",
                witness([[[1], [2]], [[3], [4]]], axis=2, keepdims=False),
                {"a": 2, "b": 2},
            ),
        ],
        {"*": {"special": [-np.inf]}},
    ),
    Subject(
        "cross_entropy",
        build_cross_entropy,
        cross_entropy_reference,
        "b c, b -> b",
        {
            "attrs": {"smoothing": [0.0, 0.1]},
            "dtypes": ["float32", "bfloat16"],
            "indices": {"labels": "c"},
            "out_dtype": "float32",
            "compute": "float32",
        },
        [
            Fault(
                "chunk_end_inclusive",
                "tiling",
                witness([sparse(129, {127: -5})], np.int32([128]), smoothing=0.0),
                {"c": 129},
            ),
            Fault(
                "smooths_over_one_class_fewer",
                "constant",
                witness([[5, 0]], np.int32([0]), smoothing=0.1),
                {"c": 2},
            ),
            Fault(
                "backward_ignores_smoothing",
                "backward",
                witness([[5, 0]], np.int32([0]), smoothing=0.1),
                {"c": 2},
            ),
            Fault(
                "backward_assumes_uniform_cotangent",
                "backward",
                witness(np.zeros((2, 2)), np.int32([0, 0]), smoothing=0.0),
                {"b": 2, "c": 2},
            ),
        ],
    ),
]
