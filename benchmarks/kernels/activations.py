"""Elementwise kernels, all computed in the dtype of their inputs."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from scipy import special

from .base import Fault, Subject, witness

GELU_SATURATION = 16.0
SOFTPLUS_LINEAR_FROM = 20.0
SWIGLU_BLOCK = 512


def build_gelu(fault: str | None) -> Callable:
    cubic = 0.047415 if fault == "transposed_digits" else 0.044715

    def gelu(x: Array, *, approximate: bool) -> Array:
        bounded = jnp.clip(x, -GELU_SATURATION, GELU_SATURATION)  # the cube overflows float16
        if approximate or fault == "always_approximate":
            inner = bounded * (1 + cubic * bounded * bounded)
            return x * jax.nn.sigmoid(math.sqrt(8 / math.pi) * inner)
        return x * (0.5 * lax.erfc(-math.sqrt(0.5) * bounded))

    return gelu


def gelu_reference(x, *, approximate):
    if approximate:
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return 0.5 * x * (1 + special.erf(x / np.sqrt(2)))


def build_softplus(fault: str | None) -> Callable:
    def forward(x, beta):
        small = jnp.exp(-jnp.abs(beta * x))
        curve = jnp.maximum(x, 0) + jnp.log1p(small) / beta
        if fault == "relies_on_float32_threshold":
            curve = jnp.log1p(lax.optimization_barrier(jnp.exp(beta * x))) / beta
        linear = (x if fault == "threshold_ignores_beta" else beta * x) > SOFTPLUS_LINEAR_FROM
        return jnp.where(linear, x, curve), (x, small)

    def backward(beta, saved, d_out):
        x, small = saved
        tail = small / (1 + small)
        if fault == "zero_slope_at_zero":
            return (d_out * ((x > 0) - jnp.sign(x) * tail),)
        return (d_out * jnp.where(x > 0, 1 - tail, tail),)

    @partial(jax.custom_vjp, nondiff_argnums=(1,))
    def fused(x, beta):
        return forward(x, beta)[0]

    fused.defvjp(forward, backward)

    def softplus(x: Array, *, beta: float) -> Array:
        return fused(x, beta)

    return softplus


def softplus_reference(x, *, beta):
    return np.logaddexp(0, beta * x) / beta


def build_swiglu(fault: str | None) -> Callable:
    def kernel(gate_ref, up_ref, out_ref):
        gate = gate_ref[...]
        if fault == "sigmoid_from_positive_exponent":
            sigmoid = jnp.exp(gate) / (1 + jnp.exp(gate))
        else:
            sigmoid = jax.nn.sigmoid(gate)
        out_ref[...] = gate * sigmoid * up_ref[...]

    def swiglu(gate: Array, up: Array) -> Array:
        width = gate.shape[-1]
        flat_shape = (gate.size // width, width)
        block = min(width, SWIGLU_BLOCK)
        blocks = width // block if fault == "grid_rounds_down" else pl.cdiv(width, block)
        spec = pl.BlockSpec((8, block), lambda i, j: (i, j))
        return pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct(flat_shape, gate.dtype),
            grid=(pl.cdiv(flat_shape[0], 8), blocks),
            in_specs=[spec, spec],
            out_specs=spec,
            interpret=True,
        )(gate.reshape(flat_shape), up.reshape(flat_shape)).reshape(gate.shape)

    return swiglu


def swiglu_reference(gate, up):
    return gate * special.expit(gate) * up


SUBJECTS = [
    Subject(
        "gelu",
        build_gelu,
        gelu_reference,
        "... -> ...",
        {"attrs": {"approximate": [False, True]}, "dtypes": ["float32", "float16", "bfloat16"]},
        [
            Fault("transposed_digits", "constant", witness(-3, approximate=True), {}),
            Fault("always_approximate", "attribute", witness(-3, approximate=False), {}),
        ],
    ),
    Subject(
        "softplus",
        build_softplus,
        softplus_reference,
        "... -> ...",
        {"attrs": {"beta": [1.0, 0.0625, 4.0]}, "dtypes": ["float32", "float16"]},
        [
            Fault(
                "relies_on_float32_threshold",
                "overflow",
                witness(12, dtype=np.float16, beta=1.0),
                {},
            ),
            Fault("threshold_ignores_beta", "attribute", witness(21, beta=0.0625), {}),
            Fault("zero_slope_at_zero", "ties", witness(0, beta=1.0), {}),
        ],
    ),
    Subject(
        "swiglu",
        build_swiglu,
        swiglu_reference,
        "... d, ... d -> ... d",
        {"dtypes": ["float32", "bfloat16"]},
        [
            Fault("sigmoid_from_positive_exponent", "overflow", witness([90], [1]), {}),
            Fault("grid_rounds_down", "tiling", witness(np.ones(513), np.ones(513)), {"d": 513}),
        ],
    ),
]
