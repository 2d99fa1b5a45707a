"""Products fused with what follows them: the loss head and the gated MLP."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from scipy import special

from ..base import Fault, Subject, witness
from ..blocks import pad_to_multiple, split_blocks, widen

VOCAB_TILE = 128
IGNORED = -100
MLP_ROWS, MLP_COLUMNS, SWIZZLE = 16, 64, 2
SWISH_SLOPE = 1.702
WEIGHTS = {"low": -4, "high": 4}
HIDDEN = {"low": -30, "high": 30}

dot = partial(jnp.matmul, precision="highest")


def build_linear_cross_entropy(fault: str | None) -> Callable:
    """The mean loss of the tokens that are not ignored. It never forms all the logits."""

    def vocab_tiles(weight):
        tiles = split_blocks(weight, VOCAB_TILE, 0)
        return tiles, jnp.arange(len(tiles) * VOCAB_TILE).reshape(-1, VOCAB_TILE)

    def loss_fwd(smoothing, z_loss, hidden, weight, labels):
        def add_tile(carry, tile):
            (old_peak, total, target, mean), (rows, ids) = carry, tile
            logits = dot(hidden, rows.T)
            real = jnp.where(ids < len(weight), logits, -jnp.inf)
            peak = jnp.maximum(old_peak, (logits if fault == "padding_in_maximum" else real).max(1))
            total = total * jnp.exp(old_peak - peak) + jnp.exp(real - peak[:, None]).sum(1)
            target += jnp.where(ids == labels[:, None], logits, 0).sum(1)
            return (peak, total, target, mean + logits.sum(1) / len(weight)), None

        zeros = jnp.zeros(len(hidden), jnp.float32)
        start = zeros - jnp.inf, zeros, zeros, zeros
        (peak, total, target, mean), _ = lax.scan(add_tile, start, vocab_tiles(weight))
        losses = (1 - smoothing) * (peak - target) + smoothing * (peak - mean) + jnp.log(total)
        losses += z_loss * jnp.square(peak + jnp.log(total))
        counted = labels != IGNORED
        mean_loss = jnp.where(counted, losses, 0).sum() / jnp.maximum(counted.sum(), 1)
        return mean_loss, (hidden, weight, labels, peak[:, None], total[:, None])

    def loss_bwd(smoothing, z_loss, residuals, d_loss):
        hidden, weight, labels, peak, total = residuals
        counted = (labels != IGNORED)[:, None]
        per_token = jnp.where(counted.any(), d_loss / jnp.maximum(counted.sum(), 1), 0)
        share = per_token * counted
        z_share = per_token if fault == "z_loss_of_ignored_tokens" else share
        z_slope = z_share * 2 * z_loss * (peak + jnp.log(total))

        def add_tile(d_hidden, tile):
            rows, ids = tile
            p = jnp.exp(jnp.where(ids < len(weight), dot(hidden, rows.T), -jnp.inf) - peak) / total
            hot = (ids == labels[:, None]).astype(jnp.float32)
            if fault == "earlier_label_wraps_around":
                places = jnp.arange(len(labels)), labels - ids[0]
                hot = jnp.zeros_like(p).at[places].set(1, mode="drop")
            d_logits = share * (p - (1 - smoothing) * hot - smoothing / len(weight)) + z_slope * p
            return d_hidden + dot(d_logits, rows), dot(d_logits.T, hidden)

        d_hidden, d_tiles = lax.scan(add_tile, jnp.zeros_like(hidden), vocab_tiles(weight))
        return d_hidden, lax.collapse(d_tiles, 0, 2)[: len(weight)], None

    loss = jax.custom_vjp(lambda *args: loss_fwd(*args)[0], nondiff_argnums=(0, 1))
    loss.defvjp(loss_fwd, loss_bwd)

    def linear_cross_entropy(
        hidden: Array, weight: Array, labels: Array, *, smoothing: float, z_loss: float
    ) -> Array:
        return loss(smoothing, z_loss, *widen(hidden, weight), labels)

    return linear_cross_entropy


def linear_cross_entropy_reference(hidden, weight, labels, *, smoothing, z_loss):
    counted = labels != IGNORED
    logits = hidden @ weight.T
    targets = (1 - smoothing) * (np.arange(len(weight)) == labels[:, None])
    losses = -((targets + smoothing / len(weight)) * special.log_softmax(logits, axis=1)).sum(1)
    losses += z_loss * special.logsumexp(logits, axis=1) ** 2
    return losses[counted].sum() / max(counted.sum(), 1)


def build_clamped_swiglu(fault: str | None) -> Callable:
    """Both projections and the activation. `limit` bounds the gate above and `up` both ways."""

    def clamp(gate, up, limit):
        if limit is None:
            return gate, up
        return jnp.minimum(gate, limit), jnp.clip(up, -limit, limit)

    @partial(jax.custom_vjp, nondiff_argnums=(0,))
    def project(limit, x, w_gate, w_up):
        def kernel(x_ref, gate_ref, up_ref, out_ref):
            gate, up = clamp(dot(x_ref[...], gate_ref[...]), dot(x_ref[...], up_ref[...]), limit)
            z = SWISH_SLOPE * gate
            s = jnp.exp(z) / (1 + jnp.exp(z)) if fault == "sigmoid_needs_limit" else lax.logistic(z)
            out_ref[...] = gate * s * (up + 1)

        rows, columns = pl.cdiv(len(x), MLP_ROWS), pl.cdiv(w_up.shape[1], MLP_COLUMNS)

        def tile(step):
            # Runs down a band of SWIZZLE row tiles before moving right, to reuse the weights.
            first, within = step // (SWIZZLE * columns) * SWIZZLE, step % (SWIZZLE * columns)
            height = jnp.minimum(rows if fault == "last_band_full" else rows - first, SWIZZLE)
            return jnp.minimum(first + within % height, rows - 1), within // height

        x_spec = pl.BlockSpec((MLP_ROWS, x.shape[1]), lambda step: (tile(step)[0], 0))
        w_spec = pl.BlockSpec((x.shape[1], MLP_COLUMNS), lambda step: (0, tile(step)[1]))
        weights = [pad_to_multiple(w, MLP_COLUMNS, 1) for w in (w_gate, w_up)]
        return pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct((rows * MLP_ROWS, columns * MLP_COLUMNS), jnp.float32),
            grid=(rows * columns,),
            in_specs=[x_spec, w_spec, w_spec],
            out_specs=pl.BlockSpec((MLP_ROWS, MLP_COLUMNS), tile),
            interpret=True,
        )(pad_to_multiple(x, MLP_ROWS, 0), *weights)[: len(x), : w_up.shape[1]]

    def project_bwd(limit, inputs, dy):
        x, w_gate, w_up = inputs
        raw_gate, raw_up = dot(x, w_gate), dot(x, w_up)
        gate, up = clamp(raw_gate, raw_up, limit)
        z = SWISH_SLOPE * gate
        d_gate = dy * (up + 1) * lax.logistic(z) * (1 + z * lax.logistic(-z))
        d_up = dy * gate * lax.logistic(z)
        if limit is not None:
            d_gate *= (abs(raw_gate) if fault == "gate_cut_on_both_sides" else raw_gate) <= limit
            d_up *= abs(raw_up) <= limit
        return dot(d_gate, w_gate.T) + dot(d_up, w_up.T), dot(x.T, d_gate), dot(x.T, d_up)

    project.defvjp(lambda limit, *inputs: (project(limit, *inputs), inputs), project_bwd)

    def clamped_swiglu(x: Array, w_gate: Array, w_up: Array, *, limit: float | None) -> Array:
        return project(limit, *widen(x, w_gate, w_up)).astype(x.dtype)

    return clamped_swiglu


def clamped_swiglu_reference(x, w_gate, w_up, *, limit):
    limit = np.inf if limit is None else limit
    gate, up = np.minimum(x @ w_gate, limit), np.clip(x @ w_up, -limit, limit)
    return gate * special.expit(SWISH_SLOPE * gate) * (up + 1)


LOSS_FAULTS = [
    Fault(
        "padding_in_maximum",
        "mask",
        witness([[30]], [[-4]], np.int32([0]), smoothing=0.0, z_loss=1e-4),
        {},
    ),
    Fault(
        "z_loss_of_ignored_tokens",
        "backward",
        witness([[2], [3]], [[1]], np.int32([0, IGNORED]), smoothing=0.0, z_loss=1e-4),
        {"n": 2},
    ),
    Fault(
        "earlier_label_wraps_around",
        "backward",
        witness([[1]], np.linspace([-1], [1], 129), np.int32([0]), smoothing=0.0, z_loss=0.0),
        {"v": 129},
    ),
]
SWIGLU_FAULTS = [
    Fault("sigmoid_needs_limit", "overflow", witness([[30]], [[2]], [[1]], limit=None), {}),
    Fault(
        "last_band_full",
        "tiling",
        witness(np.ones((33, 1)), *np.ones((2, 1, 65)), limit=None),
        {"m": 33, "f": 65},
    ),
    Fault("gate_cut_on_both_sides", "backward", witness([[1]], [[-3]], [[1]], limit=2.0), {}),
]

SUBJECTS = [
    Subject(
        "linear_cross_entropy",
        build_linear_cross_entropy,
        linear_cross_entropy_reference,
        "n d, v d, n -> ()",
        {
            "attrs": {"smoothing": [0.0, 0.1], "z_loss": [0.0, 1e-4]},
            "indices": {"labels": "v"},
            "dtypes": ["float32", "bfloat16"],
            "out_dtype": "float32",
            "compute": "float32",
        },
        LOSS_FAULTS,
        {"hidden": HIDDEN, "weight": WEIGHTS, "labels": {"special": [IGNORED]}},
    ),
    Subject(
        "clamped_swiglu",
        build_clamped_swiglu,
        clamped_swiglu_reference,
        "m d, d f, d f -> m f",
        {
            "attrs": {"limit": [None, 7.0, 2.0]},
            "dtypes": ["float32", "bfloat16"],
            "compute": "float32",
        },
        SWIGLU_FAULTS,
        {"x": HIDDEN, "*": WEIGHTS},
    ),
]
