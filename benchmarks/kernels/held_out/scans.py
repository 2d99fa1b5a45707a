"""Causal kernels that work densely inside a chunk and carry a state between chunks."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..base import Fault, Subject, sparse, witness
from ..blocks import pad_to_multiple, widen

LOG_CHUNK = 16
ATTENTION_CHUNK = 32

dot = partial(jnp.matmul, precision="highest")


def build_log_cumsum_exp(fault: str | None) -> Callable:
    """Carries a running maximum and the sum of exponentials scaled by it."""
    visible = np.tri(LOG_CHUNK, dtype=bool)

    def advance(carry, chunk):
        old_peak, old_sum = carry
        peaks = lax.cummax(lax.stop_gradient(chunk), 1)
        if fault == "one_maximum_per_chunk":
            peaks = jnp.broadcast_to(peaks[:, -1:], peaks.shape)
        peaks = jnp.maximum(peaks, old_peak)
        exponents = chunk[:, None, :] - peaks[:, :, None]
        if fault == "masks_after_exp":
            terms = jnp.where(visible, jnp.exp(exponents), 0)
        else:
            terms = jnp.exp(jnp.where(visible, exponents, -jnp.inf))
        if fault != "carried_sum_not_rescaled":
            old_sum *= jnp.exp(old_peak - peaks)
        sums = old_sum + terms.sum(2)
        return (peaks[:, -1:], sums[:, -1:]), peaks + jnp.log(sums)

    def log_cumsum_exp(x: Array, *, reverse: bool) -> Array:
        batch, length = x.shape
        flip = partial(jnp.flip, axis=1) if reverse else jnp.asarray
        values = pad_to_multiple(flip(x).astype(jnp.float32), LOG_CHUNK, 1, -np.inf)
        chunks = values.reshape(batch, -1, LOG_CHUNK).swapaxes(0, 1)
        zeros = jnp.zeros((batch, 1), jnp.float32)
        peak = zeros if fault == "maximum_starts_at_zero" else zeros - jnp.inf
        backwards = reverse and fault == "chunks_reversed_twice"
        _, out = lax.scan(advance, (peak, zeros), chunks, reverse=backwards)
        return flip(out.swapaxes(0, 1).reshape(batch, -1)[:, :length]).astype(x.dtype)

    return log_cumsum_exp


def log_cumsum_exp_reference(x, *, reverse):
    order = slice(None, None, -1 if reverse else 1)
    return np.logaddexp.accumulate(x[:, order], axis=1)[:, order]


def build_linear_attention(fault: str | None) -> Callable:
    """Unnormalised causal attention whose weights decay with distance."""

    def linear_attention(q: Array, k: Array, v: Array, *, decay: float) -> Array:
        offsets = np.arange(ATTENTION_CHUNK)[:, None]
        within = np.tril(decay ** np.abs(offsets - offsets.T)).astype(np.float32)
        since_start = (decay ** (offsets + 1)).astype(np.float32)
        until_end = (decay ** offsets[::-1]).astype(np.float32)
        if fault == "state_read_one_step_early":
            since_start /= decay

        def advance(state, chunk):
            queries, keys, values = chunk
            out = dot(dot(queries, keys.T) * within, values) + dot(queries, state) * since_start
            update = dot((keys * until_end).T, values)
            if fault == "state_overwritten":
                return update, out
            return state * decay**ATTENTION_CHUNK + update, out

        chunks = [
            pad_to_multiple(x, ATTENTION_CHUNK, 0).reshape(-1, ATTENTION_CHUNK, x.shape[1])
            for x in widen(q, k, v)
        ]
        _, out = lax.scan(advance, jnp.zeros((k.shape[1], v.shape[1]), jnp.float32), chunks)
        width = (v if fault == "scaled_by_value_width" else q).shape[1]
        return (out.reshape(-1, v.shape[1])[: len(q)] * width**-0.5).astype(q.dtype)

    return linear_attention


def linear_attention_reference(q, k, v, *, decay):
    positions = np.arange(len(q))
    weights = np.tril(decay ** np.abs(positions[:, None] - positions)).astype(q.dtype)
    return (q @ k.T * weights) @ v / q.shape[1] ** 0.5


LOG_CUMSUM_EXP_FAULTS = [
    Fault("one_maximum_per_chunk", "overflow", witness([[1, 200]], reverse=False), {"n": 2}),
    Fault("masks_after_exp", "backward", witness([[1, 100]], reverse=False), {"n": 2}),
    Fault(
        "carried_sum_not_rescaled",
        "accumulator",
        witness([1 + sparse(17, {16: 5})], reverse=False),
        {"n": 17},
    ),
    Fault("maximum_starts_at_zero", "constant", witness([[-200]], reverse=False), {}),
    Fault("chunks_reversed_twice", "attribute", witness(np.ones((1, 17)), reverse=True), {"n": 17}),
]
LINEAR_ATTENTION_FAULTS = [
    Fault(
        "state_read_one_step_early", "tiling", witness(*np.ones((3, 33, 1)), decay=0.9), {"n": 33}
    ),
    Fault("state_overwritten", "accumulator", witness(*np.ones((3, 65, 1)), decay=1.0), {"n": 65}),
    Fault(
        "scaled_by_value_width", "constant", witness([[1]], [[1]], [[1, 1]], decay=1.0), {"e": 2}
    ),
]

SUBJECTS = [
    Subject(
        "log_cumsum_exp",
        build_log_cumsum_exp,
        log_cumsum_exp_reference,
        "b n -> b n",
        {"attrs": {"reverse": [False, True]}, "dtypes": ["float32", "float16"]},
        LOG_CUMSUM_EXP_FAULTS,
    ),
    Subject(
        "linear_attention",
        build_linear_attention,
        linear_attention_reference,
        "n d, n d, n e -> n e",
        {"attrs": {"decay": [1.0, 0.99, 0.9]}, "dtypes": ["float32", "bfloat16"]},
        LINEAR_ATTENTION_FAULTS,
    ),
]
