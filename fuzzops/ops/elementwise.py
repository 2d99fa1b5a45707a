"""Activations, rounding, arithmetic, comparisons and logic."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops import compaction, kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.dtypes import BOOL, FLOAT, NUM, DType, is_float
from fuzzops.ops.floats import unit_scale, with_derivative
from fuzzops.ops.inputs import Input, Tensor, tensors
from fuzzops.ops.sharding import Strategy
from fuzzops.ops.validation import Spec, WrongType, WrongValue, broadcast_shape

__all__ = [
    "Add",
    "Atan2",
    "Elu",
    "Gelu",
    "Greater",
    "LessEqual",
    "LogSigmoid",
    "LogicalAnd",
    "LogicalOr",
    "Maximum",
    "Mul",
    "ReLU",
    "ReLU6",
    "Round",
    "Sigmoid",
    "Sign",
    "Sub",
    "Tanh",
]

# JAX writes these derivatives in terms of the output, as in 1 - tanh², which cancels in the tails.


@with_derivative(lambda x: jnp.exp(jnp.where(x > 0, 0, x)))
def _elu(x: Array) -> Array:
    return jnp.where(x > 0, x, jnp.expm1(x))


@with_derivative(lambda x: -2 * _sech_squared(x) * _tanh(x))
def _sech_squared(x: Array) -> Array:
    decay = jnp.exp(-jnp.abs(x))
    return jnp.square(2 * decay / (1 + decay * decay))


@with_derivative(_sech_squared)
def _tanh(x: Array) -> Array:
    return jnp.tanh(x)


@with_derivative(lambda x: _sech_squared(x / 2) / 4)
def _sigmoid(x: Array) -> Array:
    return 1 / (1 + jnp.exp(-x))


@with_derivative(lambda x: _sigmoid(-x))
def _log_sigmoid(x: Array) -> Array:
    return jnp.minimum(x, 0) - jnp.log1p(jnp.exp(-jnp.abs(x)))


_GELU_SCALE = math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715
_GELU_SATURATION = 30.0  # Beyond it the gate is exactly 0 or 1, even in float64.


def _gelu_odds(x: Array) -> tuple[Array, Array]:
    """Return (on, off), where Gelu's gate is on² / (on² + off²). They underflow later unsquared."""
    inner = _GELU_SCALE * x * (1 + _GELU_CUBIC * x * x)
    decay = jnp.exp(jnp.where(x < 0, inner, -inner))
    return jnp.where(x < 0, decay, 1), jnp.where(x < 0, 1, decay)


def _gelu_slope(x: Array) -> Array:
    x = jnp.clip(x, -_GELU_SATURATION, _GELU_SATURATION)
    on, off = _gelu_odds(x)
    total = on * on + off * off
    inner_slope = _GELU_SCALE * (1 + 3 * _GELU_CUBIC * x * x)
    return on * (1 + 2 * x * inner_slope * off * off / total) / total * on


@with_derivative(_gelu_slope)
def _gelu(x: Array) -> Array:
    on, off = _gelu_odds(x)
    return jnp.maximum(x, -_GELU_SATURATION) * on / (on * on + off * off) * on


def _over_squared_norm(x: Array, other: Array) -> Array:
    """Return x / (x² + other²), even where the squares overflow or underflow."""
    largest = jnp.maximum(jnp.abs(x), jnp.abs(other))
    scale = unit_scale(largest)
    at_infinity = jnp.isinf(largest)
    x, other = jnp.where(at_infinity, 0, x * scale), jnp.where(at_infinity, 1, other * scale)
    return x / (x * x + other * other) * scale


_atan2 = jax.custom_jvp(lambda y, x: jnp.arctan2(y, x))
_atan2.defjvps(
    lambda tangent, _, y, x: tangent * _over_squared_norm(x, y),
    lambda tangent, _, y, x: -tangent * _over_squared_norm(y, x),
)


class ReLU(Primitive):
    """max(x, 0), with gradient 0 at 0."""

    inputs = tensors("x", NUM)

    def compute(self, x: Array) -> Array:
        return jnp.where(x > 0, x, lax.stop_gradient(jnp.maximum(x, 0)))


class ReLU6(Primitive):
    """min(max(x, 0), 6), with gradient 1 on 0 < x <= 6."""

    inputs = tensors("x", FLOAT)

    def compute(self, x: Array) -> Array:
        return jnp.where((x > 0) & (x <= 6), x, lax.stop_gradient(jnp.clip(x, 0, 6)))


class Elu(Primitive):
    """x where it is positive, else exp(x) - 1."""

    alpha = Attribute(kinds.exactly(kinds.FLOAT, 1.0), 1.0)
    inputs = tensors("x", FLOAT)
    compute = staticmethod(_elu)


class Sigmoid(Primitive):
    """1 / (1 + exp(-x))."""

    inputs = tensors("x", FLOAT)
    compute = staticmethod(_sigmoid)


class Tanh(Primitive):
    """The hyperbolic tangent."""

    inputs = tensors("x", FLOAT)
    compute = staticmethod(_tanh)


class LogSigmoid(Primitive):
    """-log(1 + exp(-x)), without overflow."""

    inputs = tensors("x", FLOAT)
    compute = staticmethod(_log_sigmoid)


class Gelu(Primitive):
    """The Gaussian error linear unit, in its tanh form."""

    inputs = tensors("x", FLOAT)
    compute = staticmethod(_gelu)


class Sign(Primitive):
    """-1, 0 or 1, with gradient 0."""

    inputs = tensors("x", NUM)
    compute = staticmethod(jnp.sign)


class Round(Primitive):
    """The nearest integer, ties to even, with gradient 0."""

    inputs = tensors("x", NUM)

    def compute(self, x: Array) -> Array:
        return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN) if is_float(x.dtype) else x


class Broadcasting(Primitive):
    """An elementwise operator of two inputs."""

    def infer_outputs(self, x: Spec, y: Spec) -> Spec:
        return Spec(broadcast_shape(x.shape, y.shape), x.dtype)

    def arrange(self, x: Array, y: Array) -> tuple[Array, Array]:
        return compaction.broadcasting(x, y)


def _operands(dtypes: tuple[DType, ...]) -> tuple[Input, ...]:
    return tuple(Tensor(name, dtypes, group="operands") for name in "xy")


class _Converting(Broadcasting):
    inputs = _operands(NUM)

    def check_types(self, x: Any, y: Any) -> None:
        if not isinstance(x, Spec):
            raise WrongType("x or y", "a tensor", f"the numbers {x!r} and {y!r}")


class _Comparison(_Converting):
    def infer_outputs(self, x: Spec, y: Spec) -> Spec:
        return Spec(broadcast_shape(x.shape, y.shape), BOOL)


class Add(_Converting):
    """x + y, in their common dtype."""

    compute = staticmethod(jnp.add)


class Sub(_Converting):
    """x - y, in their common dtype."""

    compute = staticmethod(jnp.subtract)


class Mul(_Converting):
    """x * y, in their common dtype."""

    compute = staticmethod(jnp.multiply)


class Maximum(_Converting):
    """The larger of x and y. A tie gives each half the gradient."""

    compute = staticmethod(jnp.maximum)


class LessEqual(_Comparison):
    """x <= y, compared in their common dtype."""

    compute = staticmethod(jnp.less_equal)


class Greater(_Comparison):
    """x > y, compared in their common dtype."""

    compute = staticmethod(jnp.greater)


class LogicalAnd(_Converting):
    """x and y."""

    inputs = _operands((BOOL,))
    compute = staticmethod(jnp.logical_and)


class LogicalOr(_Converting):
    """x or y."""

    inputs = _operands((BOOL,))
    compute = staticmethod(jnp.logical_or)


class Atan2(Broadcasting):
    """The angle of the point (x, y), in [-pi, pi]."""

    inputs = tensors("y x", FLOAT)

    def check_strategy(self, y: Spec, x: Spec, *, strategy: Strategy) -> None:
        aligned = zip(*map(reversed, (y.shape, x.shape, *strategy)))
        if any(first != second and 1 not in sizes for *sizes, first, second in aligned):
            raise WrongValue("the strategy", "equal on aligned axes", strategy)

    def compute(self, y: Array, x: Array) -> Array:
        angle: Array = _atan2(*jnp.broadcast_arrays(y, x))
        return angle
