"""Linear recurrences that run chunk by chunk, as in Griffin and Mamba."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..base import Fault, Subject, witness
from ..blocks import split_blocks, widen

GATED_CHUNK = 48
CHECKPOINT_EVERY = 16
SMALLEST_GATE = 1e-12


def compose(first, second):
    """Composes two maps `h -> a * h + b`, each given as `(a, b)`."""
    return first[0] * second[0], second[0] * first[1] + second[1]


def build_gated_recurrence(fault: str | None) -> Callable:
    """`h = gate * h + x` over packed sequences. The state is cleared where a sequence starts."""

    def chunks(x, gate, starts):
        keep = jnp.where(starts, 0, 1).astype(jnp.float32)[:, None]
        return [split_blocks(part, GATED_CHUNK, 0) for part in (x, gate, keep)]

    def run_fwd(x, gate, starts):
        def advance(state, chunk):
            inputs, gates, keep = chunk
            through, local = lax.associative_scan(compose, (gates * keep, inputs))
            if fault == "carried_state_outlives_start":
                through = jnp.cumprod(gates, 0) * keep
            states = local + through * state
            return states[-1], states

        _, states = lax.scan(advance, jnp.zeros_like(x[0]), chunks(x, gate, starts))
        h = lax.collapse(states, 0, 2)[: len(x)]
        return h, (x, gate, starts, h)

    def run_bwd(residuals, dy):
        x, gate, starts, h = residuals

        def retreat(incoming, chunk):
            cotangents, gates, keep = chunk
            # The gate that joins two chunks is already part of `incoming`.
            following = jnp.concatenate([(gates * keep)[1:], jnp.ones_like(gates[:1])])
            through, local = lax.associative_scan(compose, (following, cotangents), reverse=True)
            adjoints = local + through * incoming
            joint = gates[0] if fault == "start_missed_on_chunk_edge" else gates[0] * keep[0]
            return joint * adjoints[0], adjoints

        _, adjoints = lax.scan(
            retreat, jnp.zeros_like(h[0]), chunks(dy, gate, starts), reverse=True
        )
        dx = lax.collapse(adjoints, 0, 2)[: len(x)]
        previous = jnp.pad(h[:-1], ((1, 0), (0, 0)))
        if fault == "previous_state_by_division":
            previous = (h - x) / jnp.maximum(gate, SMALLEST_GATE)
        return dx, jnp.where(starts[:, None], 0, dx * previous), None

    run = jax.custom_vjp(lambda *args: run_fwd(*args)[0])
    run.defvjp(run_fwd, run_bwd)

    def gated_recurrence(x: Array, gate: Array, starts: Array) -> Array:
        return run(*widen(x, gate), starts).astype(x.dtype)

    return gated_recurrence


def gated_recurrence_reference(x, gate, starts):
    h = x.copy()
    for t in range(1, len(x)):
        if not starts[t]:
            h[t] += gate[t] * h[t - 1]
    return h


def build_selective_scan(fault: str | None) -> Callable:
    """Mamba's scan. It saves one state a chunk, and the backward pass recomputes the rest."""

    def run_chunk(state, rates, chunk):
        def advance(h, token):
            step, drive, b, c = token
            h = jnp.exp(step[:, None] * rates) * h + drive[:, None] * b
            return h, (h * c).sum(1)

        return lax.scan(advance, state, chunk)

    def run_fwd(rates, tokens):
        def advance(state, chunk):
            next_state, y = run_chunk(state, rates, chunk)
            return next_state, (state, y)

        chunks = tuple(split_blocks(part, CHECKPOINT_EVERY, 0) for part in tokens)
        _, (checkpoints, y) = lax.scan(advance, jnp.zeros_like(rates), chunks)
        return lax.collapse(y, 0, 2)[: len(tokens[0])], (rates, chunks, checkpoints)

    def run_bwd(residuals, dy):
        rates, chunks, checkpoints = residuals
        zeros = jnp.zeros_like(rates)

        def retreat(carry, saved):
            (incoming, d_rates), (state, chunk, cotangents) = carry, saved
            _, pull = jax.vjp(run_chunk, state, rates, chunk)
            d_state, more_d_rates, d_chunk = pull((incoming, cotangents))
            if fault == "adjoint_crosses_one_chunk_only":
                d_state = pull((zeros, cotangents))[0]
            return (d_state, d_rates + more_d_rates), d_chunk

        saved = checkpoints, chunks, split_blocks(dy, CHECKPOINT_EVERY, 0)
        (_, d_rates), d_chunks = lax.scan(retreat, (zeros, zeros), saved, reverse=True)
        return d_rates, tuple(lax.collapse(part, 0, 2)[: len(dy)] for part in d_chunks)

    run = jax.custom_vjp(lambda *args: run_fwd(*args)[0])
    run.defvjp(run_fwd, run_bwd)

    def selective_scan(
        x: Array, dt: Array, rates: Array, b: Array, c: Array, *, max_step: float | None
    ) -> Array:
        inputs, dt, rates, b, c = widen(x, dt, rates, b, c)
        free = jnp.log(1 + jnp.exp(dt)) if fault == "softplus_adds_one" else jax.nn.softplus(dt)
        step = free if max_step is None else jnp.minimum(free, max_step)
        decay_step = free if fault == "decay_ignores_max_step" else step
        return run(rates, (decay_step, step * inputs, b, c)).astype(x.dtype)

    return selective_scan


def selective_scan_reference(x, dt, rates, b, c, *, max_step):
    steps = np.minimum(np.logaddexp(dt, 0), np.inf if max_step is None else max_step)
    h, y = np.zeros_like(rates), np.zeros_like(x)
    for t, step in enumerate(steps):
        h = np.exp(step[:, None] * rates) * h + np.outer(step * x[t], b[t])
        y[t] = h @ c[t]
    return y


GATED_FAULTS = [
    Fault(
        "carried_state_outlives_start",
        "mask",
        witness(np.ones((50, 1)), np.full((50, 1), 0.9), np.arange(50) == 48),
        {"t": 50},
    ),
    Fault(
        "start_missed_on_chunk_edge",
        "backward",
        witness(np.ones((49, 1)), np.full((49, 1), 0.9), np.arange(49) == 48),
        {"t": 49},
    ),
    Fault(
        "previous_state_by_division",
        "backward",
        witness([[1e-4], [1]], [[0.5], [1e-2]], np.zeros(2, bool)),
        {"t": 2},
    ),
]
SELECTIVE_FAULTS = [
    Fault(
        "softplus_adds_one",
        "cancellation",
        witness([[1]], [[-18]], [[-1]], [[1]], [[1]], max_step=None),
        {},
    ),
    Fault(
        "decay_ignores_max_step",
        "attribute",
        witness([[1], [0]], [[0], [20]], [[-0.1]], *np.ones((2, 2, 1)), max_step=10.0),
        {"t": 2},
    ),
    Fault(
        "adjoint_crosses_one_chunk_only",
        "backward",
        witness(*np.ones((2, 33, 1)), [[-0.01]], *np.ones((2, 33, 1)), max_step=None),
        {"t": 33},
    ),
]

SUBJECTS = [
    Subject(
        "gated_recurrence",
        build_gated_recurrence,
        gated_recurrence_reference,
        "t d, t d, t -> t d",
        {"dtypes": {"starts": "bool", "*": ["float32", "bfloat16"]}, "compute": "float32"},
        GATED_FAULTS,
        {"gate": {"low": 0, "high": 1}},
    ),
    Subject(
        "selective_scan",
        build_selective_scan,
        selective_scan_reference,
        "t d, t d, d s, t s, t s -> t d",
        {
            "attrs": {"max_step": [None, 10.0]},
            "dtypes": ["float32", "bfloat16"],
            "compute": "float32",
        },
        SELECTIVE_FAULTS,
        {"dt": {"low": -20, "high": 20}, "rates": {"low": -16, "high": 0}},
    ),
]
