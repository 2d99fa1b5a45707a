"""Normalisation layers and streaming statistics."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl

from .base import Fault, Subject, sparse, witness
from .blocks import block_positions, pad_to_multiple, split_blocks, widen

DEFAULT_EPS = 1e-5
RMS_EPS = 1e-6
RMS_ROWS = 8
MOMENTS_BLOCK = 64

row_mean = partial(jnp.mean, axis=-1, keepdims=True)


def build_layer_norm(fault: str | None) -> Callable:
    def standardize(x, eps):
        mean = row_mean(x)
        centered = x - mean
        centered -= row_mean(centered)  # takes out the rounding error of the mean
        variance = row_mean(centered**2)
        if fault == "one_pass_variance":
            variance = jnp.maximum(row_mean(x**2) - mean**2, 0)
        if fault == "eps_outside_sqrt":
            inverse_std = 1 / (jnp.sqrt(variance) + eps)
        else:
            inverse_std = lax.rsqrt(variance + eps)
        return centered * inverse_std, inverse_std

    @partial(jax.custom_vjp, nondiff_argnums=(3,))
    def fused(x, gain, bias, eps):
        return standardize(x, eps)[0] * gain + bias

    def backward(eps, saved, d_out):
        x, gain = saved
        unit, inverse_std = standardize(x, DEFAULT_EPS if fault == "backward_default_eps" else eps)
        d_unit = d_out * gain
        d_x = d_unit - row_mean(d_unit)
        if fault != "backward_holds_variance_constant":
            d_x -= unit * row_mean(d_unit * unit)
        batch = tuple(range(x.ndim - 1))
        return d_x * inverse_std, (d_out * unit).sum(batch), d_out.sum(batch)

    fused.defvjp(lambda x, gain, bias, eps: (fused(x, gain, bias, eps), (x, gain)), backward)

    def layer_norm(x: Array, gain: Array, bias: Array, *, eps: float = DEFAULT_EPS) -> Array:
        return fused(*widen(x, gain, bias), eps).astype(x.dtype)

    return layer_norm


def layer_norm_reference(x, gain, bias, *, eps=DEFAULT_EPS):
    mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + eps) * gain + bias


def build_rms_norm(fault: str | None) -> Callable:
    """Both passes are Pallas kernels over blocks of rows, padded to a power-of-two width."""

    def inverse_rms(x, width):
        count = x.shape[1] if fault == "mean_over_padded_width" else width
        return lax.rsqrt((x * x).sum(1, keepdims=True) / count + RMS_EPS)

    def forward_kernel(x_ref, scale_ref, out_ref, *, width):
        x = x_ref[...]
        out_ref[...] = x * inverse_rms(x, width) * scale_ref[...]

    def backward_kernel(x_ref, scale_ref, d_out_ref, d_x_ref, d_scale_ref, *, width):
        @pl.when(pl.program_id(0) == 0)
        def _():
            d_scale_ref[...] = jnp.zeros_like(d_scale_ref)

        x, d_out = x_ref[...], d_out_ref[...]
        inverse = inverse_rms(x, width)
        unit, d_unit = x * inverse, d_out * scale_ref[...]
        d_x_ref[...] = inverse * (d_unit - unit * (d_unit * unit).sum(1, keepdims=True) / width)
        if fault == "scale_gradient_from_last_block":
            d_scale_ref[...] = (d_out * unit).sum(0)
        else:
            d_scale_ref[...] += (d_out * unit).sum(0)

    def launch(kernel, width, inputs, outputs_like):
        def spec(x):
            if x.ndim == 1:
                return pl.BlockSpec(x.shape, lambda i: (0,))
            return pl.BlockSpec((RMS_ROWS, x.shape[1]), lambda i: (i, 0))

        return pl.pallas_call(
            partial(kernel, width=width),
            jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), outputs_like),
            grid=(len(inputs[0]) // RMS_ROWS,),
            in_specs=[spec(x) for x in inputs],
            out_specs=jax.tree.map(spec, outputs_like),
            interpret=True,
        )(*inputs)

    @partial(jax.custom_vjp, nondiff_argnums=(2,))
    def fused(x, scale, width):
        return launch(forward_kernel, width, (x, scale), x)

    fused.defvjp(
        lambda x, scale, width: (fused(x, scale, width), (x, scale)),
        lambda width, saved, d_out: launch(backward_kernel, width, (*saved, d_out), saved),
    )

    def rms_norm(x: Array, scale: Array) -> Array:
        rows, width = x.shape
        lanes = 1 << (width - 1).bit_length()
        padded = pad_to_multiple(pad_to_multiple(x, RMS_ROWS, 0), lanes, 1)
        out = fused(*widen(padded, pad_to_multiple(scale, lanes)), width)[:rows, :width]
        return out.astype(scale.dtype if fault == "output_in_scale_dtype" else x.dtype)

    return rms_norm


def rms_norm_reference(x, scale):
    return x / np.sqrt(np.mean(x**2, axis=-1, keepdims=True) + RMS_EPS) * scale


def build_moments(fault: str | None) -> Callable:
    """Mean and variance in one sweep, merging the statistics of each block into a running total."""

    def moments(x: Array, *, ddof: int) -> tuple[Array, Array]:
        length = x.shape[-1]

        def merge(carry, block):
            count, mean, squares = carry
            values, valid = block
            size = valid.sum(dtype=jnp.float32)
            block_mean = values.sum(-1) / size
            squares += (jnp.where(valid, values - block_mean[..., None], 0) ** 2).sum(-1)
            if fault == "tail_weighted_as_full_block":
                size = MOMENTS_BLOCK
            gap, share = block_mean - mean, size / (count + size)
            squares += gap**2 * count * share
            return (count + size, mean + gap * share, squares), None

        zero = jnp.zeros(x.shape[:-1], jnp.float32)
        blocks = split_blocks(x.astype(jnp.float32), MOMENTS_BLOCK, -1)
        valid = block_positions(length, MOMENTS_BLOCK) < length
        (_, mean, squares), _ = lax.scan(merge, (jnp.float32(0), zero, zero), (blocks, valid))
        if fault == "narrows_before_dividing":
            squares = lax.optimization_barrier(squares.astype(x.dtype))
        divisor = length if fault == "ignores_ddof" else length - ddof
        return mean.astype(x.dtype), (squares / divisor).astype(x.dtype)

    return moments


def moments_reference(x, *, ddof):
    return x.mean(-1), x.var(-1, ddof=ddof)


SUBJECTS = [
    Subject(
        "layer_norm",
        build_layer_norm,
        layer_norm_reference,
        "... d, d, d -> ... d",
        {
            "attrs": {"eps": [DEFAULT_EPS, 1e-3]},
            "dtypes": ["float32", "bfloat16"],
            "compute": "float32",
        },
        [
            Fault(
                "one_pass_variance",
                "cancellation",
                witness([999.875, 1000], [1, 1], [0, 0], eps=DEFAULT_EPS),
                {"d": 2},
            ),
            Fault(
                "eps_outside_sqrt",
                "constant",
                witness([-0.01, 0.01], [1, 1], [0, 0], eps=1e-3),
                {"d": 2},
            ),
            Fault(
                "backward_default_eps",
                "attribute",
                witness([-0.01, 0.01], [1, 3], [0, 0], eps=1e-3),
                {"d": 2},
            ),
            Fault(
                "backward_holds_variance_constant",
                "backward",
                witness([-0.05, 0.05], [1, 3], [0, 0], eps=1e-3),
                {"d": 2},
            ),
        ],
    ),
    Subject(
        "rms_norm",
        build_rms_norm,
        rms_norm_reference,
        "m d, d -> m d",
        {"dtypes": {"scale": "float32", "*": ["float32", "bfloat16"]}, "compute": "float32"},
        [
            Fault("mean_over_padded_width", "tiling", witness([[1, 2, 3]], [1, 1, 1]), {"d": 3}),
            Fault(
                "scale_gradient_from_last_block",
                "backward",
                witness(np.full((9, 1), 0.001), [1]),
                {"m": 9},
            ),
            Fault(
                "output_in_scale_dtype",
                "dtype",
                witness([[1]], np.float32([1]), dtype=jnp.bfloat16),
                {},
            ),
        ],
    ),
    Subject(
        "moments",
        build_moments,
        moments_reference,
        "... n -> ..., ...",
        {
            "attrs": {"ddof": lambda n: range(min(n, 2))},
            "dtypes": ["float32", "float16"],
            "compute": "float32",
        },
        [
            Fault(
                "tail_weighted_as_full_block",
                "tiling",
                witness(sparse(65, {64: 1}), ddof=0),
                {"n": 65},
            ),
            Fault(
                "narrows_before_dividing",
                "overflow",
                witness([100] * 4 + [-100] * 3, dtype=np.float16, ddof=0),
                {"n": 7},
            ),
            Fault("ignores_ddof", "attribute", witness([0, 1], ddof=1), {"n": 2}),
        ],
        {"x": {"low": -100, "high": 100}},  # the variance has to fit in float16
    ),
]
