"""Activations, right over the whole range. At an infinity each takes its limit."""

from typing import Any

import numpy as np
from scipy import special

from fuzzops.core.dtypes import Array
from fuzzops.reference.masks import masked

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def gated(x: Array, gate: Any) -> Any:
    """Return x * gate, or 0 at -inf, since the gate decays faster than |x| grows."""
    return np.where(x == -np.inf, 0, x * gate)


def sigmoid(x: Array) -> Any:
    negative = x.real < 0
    small = np.exp(np.where(negative, x, -x))
    # Beside a complex pole the denominator cancels.
    return masked(np.where(negative, small, 1) / (1 + small), np.abs(1 + small) < 0.05)


def softplus(x: Array) -> Any:
    return np.logaddexp(x, 0)


def sparse_plus(x: Array) -> Any:
    return np.where(x >= 1, x, (np.clip(x, -1, 1) + 1) ** 2 / 4)


def squareplus(x: Array, b: Any = 4) -> Any:
    larger = np.abs(x) / 2 + np.hypot(x / 2, np.sqrt(b) / 2)
    # The values at x and at -x multiply to b / 4.
    return masked(np.where(x < 0, b / 4 / larger, larger), np.less(b, 0))


def soft_sign(x: Array) -> Any:
    return np.where(np.isinf(x), np.sign(x), (x / 2) / (np.abs(x / 2) + 0.5))


def hard_sigmoid(x: Array) -> Any:
    return np.clip(x + 3, 0, 6) / 6


def elu(x: Array, alpha: Any = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def celu(x: Array, alpha: Any = 1.0) -> Any:
    below = alpha * np.expm1(np.minimum(x, 0) / alpha)
    return masked(np.where(x > 0, x, below), np.equal(alpha, 0))


def leaky_relu(x: Array, negative_slope: Any = 0.01) -> Any:
    return np.where(x >= 0, x, negative_slope * x)


def gelu(x: Array, approximate: bool = True, *, limits: Any) -> Any:
    if not approximate:
        return gated(x, special.ndtr(x))
    gate = (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2
    # The documented formula cancels here, and is no better in this reference than in float64.
    return masked(gated(x, gate), (x > -8) & (x < -1.75) & (limits.bits == 64))


def log1mexp(x: Array) -> Any:
    return masked(np.where(x < 1, np.log(-np.expm1(-x)), np.log1p(-np.exp(-x))), x < 0)


def glu(x: Array, axis: int = -1) -> Any:
    values, gates = np.split(x, 2, axis)
    return masked(values * sigmoid(gates), np.isinf(values) & (gates < 0))
