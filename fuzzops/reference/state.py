"""References for the operators that write to Parameters. None of them passes a gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.builders import define
from fuzzops.reference.composition import Composition, Value
from fuzzops.reference.conversion import convert
from fuzzops.reference.masks import masked
from fuzzops.reference.shapes import require, require_shape


def _assign(variable: Array, value: Array) -> Array:
    require_shape(value, variable.shape)
    return value


def _momentum(
    variable: Array,
    accumulation: Array,
    learning_rate: Any,
    gradient: Array,
    momentum: Any,
    *,
    use_nesterov: bool = False,
    use_locking: bool = False,
    gradient_scale: float = 1.0,
) -> tuple[Array, Array]:
    require(variable.shape == accumulation.shape == gradient.shape, "the shapes must be equal")
    rate, decay = np.asarray(learning_rate).item(), np.asarray(momentum).item()
    scaled = gradient * float(gradient_scale)
    accumulated = decay * accumulation + scaled
    direction = scaled + decay * accumulated if use_nesterov else accumulated
    return variable - rate * direction, accumulated


_ASSIGN = define(_assign, convert=convert, exact=True)
_MOMENTUM = define(_momentum)


def assign(composition: Composition, variable: Value, value: Any) -> list[Value]:
    stored = composition.apply(_ASSIGN, variable, value)
    require(stored[0].dtype == variable.dtype, "the variable cannot be cast")
    # Only the new value can spoil the result: the variable's old one does not matter.
    unspecified = np.ma.getmask(value.data) if isinstance(value, Value) else False
    stored[0].data = masked(np.asarray(stored[0].data), np.any(unspecified))
    return stored


def apply_momentum(composition: Composition, *operands: Any, **attrs: Any) -> list[Value]:
    variable, accumulation, _, gradient, _ = operands
    common = convert(np.zeros((), variable.dtype), np.zeros((), gradient.dtype))[0].dtype
    require(common == variable.dtype == accumulation.dtype, "the Parameters cannot be cast")
    return composition.apply(_MOMENTUM, *operands, **attrs)


WRITERS: dict[str, Callable[..., list[Value]]] = {
    "Assign": assign,
    "store": assign,
    "ApplyMomentum": apply_momentum,
}
"""Each writer returns the new values of its leading operands. The first is also its result."""
