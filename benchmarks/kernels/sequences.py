"""Scans, convolutions and position encodings along a sequence."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .base import Fault, Subject, sparse, witness
from .blocks import join_blocks, split_blocks, stored_as

CUMSUM_BLOCK = 32
RECURRENCE_CHUNK = 16
CONV_BLOCK = 64


def build_cumsum(fault: str | None) -> Callable:
    def cumsum(x: Array, *, axis: int, exclusive: bool) -> Array:
        def step(carry, block):
            local = jnp.cumsum(block, 0)
            total = local[-1] if fault == "carries_one_block_only" else carry + local[-1]
            if fault == "carry_in_input_dtype":
                total = stored_as(total, x.dtype)
            if exclusive and fault == "exclusive_by_subtraction":
                local -= block
            elif exclusive:
                local = jnp.roll(local, 1, 0).at[0].set(0)
            return total, carry + local

        rows = jnp.moveaxis(x, axis, 0).astype(jnp.float32)
        _, blocks = lax.scan(step, jnp.zeros_like(rows[0]), split_blocks(rows, CUMSUM_BLOCK))
        return jnp.moveaxis(join_blocks(blocks, len(rows)), 0, axis).astype(x.dtype)

    return cumsum


def cumsum_reference(x, *, axis, exclusive):
    if exclusive:
        return np.delete(np.cumulative_sum(x, axis=axis, include_initial=True), -1, axis)
    return np.cumsum(x, axis)


def build_linear_recurrence(fault: str | None) -> Callable:
    """state[t] = decay[t] * state[t - 1] + x[t], in parallel within each chunk."""

    def compose(earlier, later):
        return earlier[0] * later[0], earlier[1] * later[0] + later[1]

    def step(state, chunk):
        kept, added = lax.associative_scan(compose, chunk)
        if fault == "divides_by_cumulative_decay":
            added = kept * jnp.cumsum(chunk[1] / kept, 0)
        states = kept * state + added
        return states[-1], states

    def run(decay, x, initial):
        chunks = split_blocks(decay, RECURRENCE_CHUNK, fill=1), split_blocks(x, RECURRENCE_CHUNK)
        return join_blocks(lax.scan(step, initial, chunks)[1], len(x))

    def forward(decay, x, initial):
        states = run(decay, x, initial)
        return states, (decay, jnp.concatenate([initial[None], states[:-1]]))

    def backward(saved, d_states):
        decay, previous = saved
        # The wrapped-around entry only multiplies the zero that starts the reverse sweep.
        next_decay = decay if fault == "backward_decay_not_shifted" else jnp.roll(decay, -1, 0)
        d_x = run(next_decay[::-1], d_states[::-1], jnp.zeros_like(decay[0]))[::-1]
        return d_x * previous, d_x, d_x[0] * decay[0]

    fused = jax.custom_vjp(run)
    fused.defvjp(forward, backward)

    def linear_recurrence(decay: Array, x: Array, initial: Array) -> Array:
        return fused(decay, x, initial)

    return linear_recurrence


def linear_recurrence_reference(decay, x, initial):
    states = [initial]
    for decay_t, x_t in zip(decay, x):
        states.append(decay_t * states[-1] + x_t)
    return np.stack(states[1:])


def build_causal_conv(fault: str | None) -> Callable:
    """A depthwise convolution over blocks of time, each handing a halo on to the next."""

    def causal_conv(x: Array, taps: Array, *, dilation: int) -> Array:
        halo = reach = (len(taps) - 1) * dilation
        if fault == "halo_ignores_dilation":
            halo = len(taps) - 1
        if fault == "halo_sized_for_four_taps":
            halo = min(reach, 3 * dilation)
        sources = reach + np.arange(CONV_BLOCK) - dilation * np.arange(len(taps))[:, None]

        def step(history, block):
            window = jnp.pad(jnp.concatenate([history, block]), ((reach - halo, 0), (0, 0)))
            return window[len(window) - halo :], (window[sources] * taps[:, None]).sum(0)

        start = jnp.zeros((halo, x.shape[1]), x.dtype)
        return join_blocks(lax.scan(step, start, split_blocks(x, CONV_BLOCK))[1], len(x))

    return causal_conv


def causal_conv_reference(x, taps, *, dilation):
    out = np.zeros_like(x)
    for index, tap in enumerate(taps):
        out += tap * np.pad(x, ((index * dilation, 0), (0, 0)))[: len(x)]
    return out


def build_rotary(fault: str | None) -> Callable:
    def rotary(x: Array, *, base: float, interleaved: bool) -> Array:
        length, _, depth = x.shape
        # The tables are made on the host in float64, as late angles need the digits.
        positions = np.arange(length, dtype=np.float64)
        if fault == "positions_in_input_dtype":
            positions = positions.astype(x.dtype).astype(np.float64)
        exponents = np.linspace(0, 1, depth // 2, endpoint=fault == "frequencies_include_endpoint")
        angles = positions[:, None, None] * base**-exponents
        pair_axis = -1 if interleaved else -2
        cos = np.stack([np.cos(angles)] * 2, pair_axis).astype(x.dtype)
        sin = np.stack([-np.sin(angles), np.sin(angles)], pair_axis).astype(x.dtype)
        pairs = x.reshape(length, -1, *cos.shape[2:])
        return (pairs * cos + jnp.flip(pairs, pair_axis) * sin).reshape(x.shape)

    return rotary


def rotary_reference(x, *, base, interleaved):
    length, _, depth = x.shape
    angles = np.arange(length)[:, None, None] / base ** (np.arange(0, depth, 2) / depth)
    first = np.s_[..., 0::2] if interleaved else np.s_[..., : depth // 2]
    second = np.s_[..., 1::2] if interleaved else np.s_[..., depth // 2 :]
    out = np.empty_like(x)
    out[first] = x[first] * np.cos(angles) - x[second] * np.sin(angles)
    out[second] = x[first] * np.sin(angles) + x[second] * np.cos(angles)
    return out


SUBJECTS = [
    Subject(
        "cumsum",
        build_cumsum,
        cumsum_reference,
        "... n -> ... n",
        {
            "attrs": {"axis": lambda x: range(-x.ndim, x.ndim), "exclusive": [False, True]},
            "dtypes": ["float32", "bfloat16"],
            "compute": "float32",
        },
        [
            Fault(
                "carries_one_block_only",
                "tiling",
                witness(np.ones(65), axis=0, exclusive=False),
                {"n": 65},
            ),
            Fault(
                "carry_in_input_dtype",
                "accumulator",
                witness(
                    sparse(33, {0: 256, 1: 1, 32: -256}),
                    dtype=jnp.bfloat16,
                    axis=0,
                    exclusive=False,
                ),
                {"n": 33},
            ),
            Fault(
                "exclusive_by_subtraction",
                "cancellation",
                witness([1e-6, 100], axis=0, exclusive=True),
                {"n": 2},
            ),
        ],
    ),
    Subject(
        "linear_recurrence",
        build_linear_recurrence,
        linear_recurrence_reference,
        "t d, t d, d -> t d",
        {},
        [
            Fault("divides_by_cumulative_decay", "overflow", witness([[0]], [[1]], [1]), {}),
            Fault(
                "backward_decay_not_shifted",
                "backward",
                witness([[0.25], [0.75]], [[1], [1]], [1]),
                {"t": 2},
            ),
        ],
        {"decay": {"low": 0, "high": 1}},
    ),
    Subject(
        "causal_conv",
        build_causal_conv,
        causal_conv_reference,
        "t c, w c -> t c",
        {
            "attrs": {"dilation": [1, 2, 4]},
            "dtypes": ["float32", "bfloat16"],
            "dims": {"w": range(1, 9)},
        },
        [
            Fault(
                "halo_ignores_dilation",
                "attribute",
                witness(np.ones((65, 1)), np.ones((2, 1)), dilation=2),
                {"t": 65, "w": 2},
            ),
            Fault(
                "halo_sized_for_four_taps",
                "tiling",
                witness(np.ones((65, 1)), np.ones((5, 1)), dilation=1),
                {"t": 65, "w": 5},
            ),
        ],
    ),
    Subject(
        "rotary",
        build_rotary,
        rotary_reference,
        "n h d -> n h d",
        {
            "attrs": {"base": [1e4, 5e5], "interleaved": [False, True]},
            "dtypes": ["float32", "float16", "bfloat16"],
            "dims": {"d": [8, 32, 64]},
        },
        [
            Fault(
                "positions_in_input_dtype",
                "dtype",
                witness(
                    np.tile(sparse(8, {0: 1}), (258, 1, 1)),
                    dtype=jnp.bfloat16,
                    base=1e4,
                    interleaved=False,
                ),
                {"n": 258},
            ),
            Fault(
                "frequencies_include_endpoint",
                "constant",
                witness([[np.zeros(8)], [sparse(8, {1: 1})]], base=1e4, interleaved=False),
                {"n": 2},
            ),
        ],
    ),
]
