"""Parts of a training step: a normalisation layer, a loss and an optimiser."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from scipy import special

from ..base import Fault, Subject, witness
from ..blocks import pad_to_multiple, split_blocks, stored_as, widen

GROUP_EPS = 1e-5
HUBER_BLOCK = 48
ADAM_BLOCK = 256
RATE, BETA1, BETA2, ADAM_EPS = 1e-2, 0.9, 0.999, 1e-8


def build_group_norm(fault: str | None) -> Callable:
    """Reduces each channel first, then pools the channels of a group."""

    def pool(per_channel, groups):
        batch, channels, _ = per_channel.shape
        size = channels // groups
        if fault == "groups_interleaved":
            return jnp.tile(per_channel.reshape(batch, size, groups, 1).mean(1), (1, size, 1))
        return per_channel.reshape(batch, groups, size, 1).mean(2).repeat(size, 1)

    def group_mean(x, groups):
        return pool(x.mean(2, keepdims=True), groups)

    def whiten(x, groups):
        shifted = x.astype(jnp.float32)
        shifted -= group_mean(shifted, groups)
        shifted -= group_mean(shifted, groups)  # the first mean was rounded
        squares = jnp.square(shifted).sum(2, keepdims=True)
        if fault == "channel_sums_in_input_dtype":
            squares = stored_as(squares, x.dtype)
        variance = pool(squares / x.shape[2], groups)
        if fault == "unbiased_variance":
            count = x[0].size // groups
            variance *= count / max(count - 1, 1)
        rstd = lax.rsqrt(variance + GROUP_EPS)
        return shifted * rstd, rstd

    @partial(jax.custom_vjp, nondiff_argnums=(0,))
    def apply(groups, x, weight, bias):
        weight, bias = widen(weight[:, None], bias[:, None])
        return (whiten(x, groups)[0] * weight + bias).astype(x.dtype)

    def apply_fwd(groups, x, weight, bias):
        return apply(groups, x, weight, bias), (x, weight)

    def apply_bwd(groups, residuals, dy):
        x, weight = residuals
        dy, weight = widen(dy, weight[:, None])
        white, rstd = whiten(x, groups)

        def project(g):
            return rstd * (g - group_mean(g, groups) - white * group_mean(g * white, groups))

        dx = project(dy) * weight if fault == "weight_after_projection" else project(dy * weight)
        return tuple(g.astype(x.dtype) for g in (dx, (dy * white).sum((0, 2)), dy.sum((0, 2))))

    apply.defvjp(apply_fwd, apply_bwd)

    def group_norm(x: Array, weight: Array, bias: Array, *, groups: int) -> Array:
        return apply(groups, x, weight, bias)

    return group_norm


def group_norm_reference(x, weight, bias, *, groups):
    grouped = x.reshape(len(x), groups, -1)
    std = np.sqrt(grouped.var(2, keepdims=True) + GROUP_EPS)
    white = (grouped - grouped.mean(2, keepdims=True)) / std
    return white.reshape(x.shape) * weight[:, None] + bias[:, None]


def build_huber(fault: str | None) -> Callable:
    """The mean loss of each row. One row of targets may serve the whole batch."""

    @partial(jax.custom_vjp, nondiff_argnums=(0,))
    def loss(delta, prediction, target):
        def add_block(total, gap):
            inner = jnp.minimum(gap, delta)
            terms = inner * (gap - 0.5 * inner)
            if fault == "threshold_in_neither_branch":
                terms = (gap < delta) * 0.5 * gap**2 + (gap > delta) * delta * (gap - 0.5 * delta)
            return total + terms.sum(-1), None

        gaps = jnp.abs(jnp.subtract(*widen(prediction, target)))
        start = jnp.zeros(len(gaps), jnp.float32)
        total, _ = lax.scan(add_block, start, split_blocks(gaps, HUBER_BLOCK, -1))
        count = gaps.shape[1]
        if fault == "divides_by_whole_blocks" and count > HUBER_BLOCK:
            count -= count % HUBER_BLOCK
        return (total / count).astype(prediction.dtype)

    def loss_bwd(delta, inputs, d_loss):
        prediction, target = inputs
        limit = 1.0 if fault == "backward_clips_at_one" else delta
        slope = jnp.clip(jnp.subtract(*widen(prediction, target)), -limit, limit)
        d_prediction = slope * (d_loss.astype(jnp.float32) / slope.shape[1])[:, None]
        d_target = -d_prediction
        if len(target) == 1:
            fold = jnp.mean if fault == "shared_target_gradient_averaged" else jnp.sum
            d_target = fold(d_target, 0, keepdims=True)
        return d_prediction.astype(prediction.dtype), d_target.astype(target.dtype)

    loss.defvjp(lambda delta, *inputs: (loss(delta, *inputs), inputs), loss_bwd)

    def huber(prediction: Array, target: Array, *, delta: float) -> Array:
        return loss(delta, prediction, target)

    return huber


def huber_reference(prediction, target, *, delta):
    return special.huber(delta, prediction - target).mean(1)


def build_adamw(fault: str | None) -> Callable:
    """Updates the parameters and both moments in place, with bias corrections folded in."""

    def adamw(param: Array, grad: Array, m: Array, v: Array, *, step: int, decay: float) -> tuple:
        beta2 = float(np.float16(BETA2)) if fault == "beta_in_float16" else BETA2
        root = (1 - beta2**step) ** 0.5
        step_size = RATE * root / (1 - BETA1**step)
        eps = ADAM_EPS if fault == "eps_not_rescaled" else ADAM_EPS * root

        def kernel(param_ref, grad_ref, m_ref, v_ref, param_out, m_out, v_out):
            p, g = param_ref[...], grad_ref[...]
            if fault == "decay_added_to_gradient":
                g += decay * p
            else:
                p *= 1 - RATE * decay
            first = BETA1 * m_ref[...] + (1 - BETA1) * g
            second = beta2 * v_ref[...] + (1 - beta2) * g * g
            param_out[...] = p - step_size * first / (jnp.sqrt(second) + eps)
            m_out[...], v_out[...] = first, second

        size = len(param)
        blocks = pl.cdiv(size, ADAM_BLOCK)
        if fault == "grid_rounds_down":
            blocks = max(size // ADAM_BLOCK, 1)
        buffers = [pad_to_multiple(x, ADAM_BLOCK, 0) for x in (param, grad, m, v)]
        spec = pl.BlockSpec((ADAM_BLOCK,), lambda i: (i,))
        updated = pl.pallas_call(
            kernel,
            [jax.ShapeDtypeStruct(buffers[0].shape, param.dtype)] * 3,
            grid=(blocks,),
            in_specs=[spec] * 4,
            out_specs=[spec] * 3,
            input_output_aliases={0: 0, 2: 1, 3: 2},
            interpret=True,
        )(*buffers)
        return tuple(x[:size] for x in updated)

    return adamw


def adamw_reference(param, grad, m, v, *, step, decay):
    m = BETA1 * m + (1 - BETA1) * grad
    v = BETA2 * v + (1 - BETA2) * grad**2
    m_hat, v_hat = m / (1 - BETA1**step), v / (1 - BETA2**step)
    return param - RATE * (m_hat / (np.sqrt(v_hat) + ADAM_EPS) + decay * param), m, v


GROUP_NORM_FAULTS = [
    Fault(
        "groups_interleaved",
        "attribute",
        witness([[[0], [1], [3], [2]]], np.ones(4), np.zeros(4), groups=2),
        {"c": 4},
    ),
    Fault("unbiased_variance", "constant", witness([[[0, 1]]], [1], [0], groups=1), {"l": 2}),
    Fault(
        "channel_sums_in_input_dtype",
        "overflow",
        witness([[[100, -100] * 3 + [100]]], [1], [0], dtype=np.float16, groups=1),
        {"l": 7},
    ),
    Fault(
        "weight_after_projection",
        "backward",
        witness([[[-0.004], [0.004]]], [1, 3], [0, 0], groups=1),
        {"c": 2},
    ),
]
HUBER_FAULTS = [
    Fault("threshold_in_neither_branch", "ties", witness([[3]], [[1]], delta=2.0), {}),
    Fault(
        "divides_by_whole_blocks",
        "tiling",
        witness(np.ones((1, 49)), np.zeros((1, 49)), delta=2.0),
        {"n": 49},
    ),
    Fault("backward_clips_at_one", "backward", witness([[3]], [[0]], delta=2.0), {}),
    Fault(
        "shared_target_gradient_averaged",
        "broadcasting",
        witness([[2], [3]], [[0]], delta=1.0),
        {"b": 2},
    ),
]
ADAMW_FAULTS = [
    Fault("beta_in_float16", "dtype", witness([1], [1], [0], [0], step=1, decay=0.0), {}),
    Fault("eps_not_rescaled", "constant", witness([0], [1e-7], [0], [0], step=1, decay=0.0), {}),
    Fault(
        "decay_added_to_gradient", "attribute", witness([5], [1], [0], [0], step=1, decay=0.1), {}
    ),
    Fault("grid_rounds_down", "tiling", witness(*np.ones((4, 257)), step=1, decay=0.0), {"n": 257}),
]

SUBJECTS = [
    Subject(
        "group_norm",
        build_group_norm,
        group_norm_reference,
        "b c l, c, c -> b c l",
        {
            "attrs": {"groups": lambda c: [g for g in range(1, c + 1) if c % g == 0]},
            "dtypes": ["float32", "float16"],
            "compute": "float32",
        },
        GROUP_NORM_FAULTS,
    ),
    Subject(
        "huber",
        build_huber,
        huber_reference,
        "b n, #b n -> b",
        {"attrs": {"delta": [0.5, 1.0, 2.0]}, "dtypes": ["float32", "float16", "bfloat16"]},
        HUBER_FAULTS,
    ),
    Subject(
        "adamw",
        build_adamw,
        adamw_reference,
        "n, n, n, n -> n, n, n",
        {
            "attrs": {"step": [1, 2, 100, 10_000], "decay": [0.0, 0.1]},
            "nondiff": ["param", "grad", "m", "v"],
        },
        ADAMW_FAULTS,
        {"v": {"low": 0, "high": 1000}},  # a running mean of squares
    ),
]
