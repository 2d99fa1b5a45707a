"""Builds `OperatorReference` records from plain functions."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fuzzops.core.dtypes import Array, is_float
from fuzzops.reference.base import OperatorReference
from fuzzops.reference.masks import masked

Function: TypeAlias = Callable[..., Any]


def map_results(function: Function, results: Any) -> Any:
    """Applies `function` to each array in nested tuples, passing over None."""
    if isinstance(results, tuple):
        return tuple(map_results(function, result) for result in results)
    return None if results is None else function(results)


def _is_float_tensor(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_is_float_tensor, value))
    return isinstance(value, np.ndarray | np.generic) and is_float(value.dtype)


def define(forward: Function, vjp: Function | None = None, **fields: Any) -> OperatorReference:
    """Build a reference that returns arrays even at rank 0, and gradients only given a float input.

    `vjp` may leave out the gradients of trailing constant inputs.
    """

    def outputs(*inputs: Any, **attrs: Any) -> Any:
        return map_results(np.asanyarray, forward(*inputs, **attrs))

    def gradients(cotangent: Any, *inputs: Any, **attrs: Any) -> tuple[Any, ...]:
        found = ()
        if vjp is not None and any(map(_is_float_tensor, inputs)):
            found = map_results(np.asanyarray, vjp(cotangent, *inputs, **attrs))
        return (*found, *[None] * (len(inputs) - len(found)))

    return OperatorReference(outputs, gradients if vjp else None, **fields)


def unary(function: Function, slope: Function, *, exact: bool = False) -> OperatorReference:
    """Build an elementwise reference. `slope` gives the derivative, or NaN where there is none."""

    def vjp(dout: Array, x: Array, **attrs: Any) -> tuple[Array]:
        slopes = np.asarray(slope(x), x.dtype)
        return (masked(dout * slopes, np.isnan(x) | np.isnan(dout * slopes)),)

    return define(function, vjp, exact=exact, elementwise=True)


def zero_gradient(dout: Array, x: Array, **attrs: Any) -> tuple[Array]:
    return (np.zeros_like(x),)


def movement(forward: Function) -> OperatorReference:
    """Build the reference of an operator that only copies its first input's elements, or zeros."""

    def vjp(dout: Array, x: Array, *constants: Any, **attrs: Any) -> tuple[Array]:
        # Applying the operator to 1, 2, ... shows where each element went. A filled-in zero is 0.
        sources = forward(np.arange(1, x.size + 1).reshape(x.shape), *constants, **attrs)
        sums = np.bincount(np.ravel(sources), np.ravel(dout), minlength=x.size + 1)
        return (sums[1:].reshape(x.shape).astype(x.dtype),)

    return define(forward, vjp, exact=True)
