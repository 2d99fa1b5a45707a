"""Tensor specs, and the checks that operators make on them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from fuzzops.ops.dtypes import DType

Shape = tuple[int, ...]

UNKNOWN_SIZE = -1

_struct: Callable[..., jax.ShapeDtypeStruct] = jax.ShapeDtypeStruct


@dataclass(frozen=True, slots=True)
class Spec:
    """A tensor's shape and dtype, which is all that inference knows of it."""

    shape: Shape
    dtype: DType

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def with_shape(self, *shape: int) -> "Spec":
        return Spec(shape, self.dtype)


class Violation(Exception):
    """A broken rule, which `reported_as` turns into the error that the caller sees."""

    error: type[Exception]

    def __init__(self, subject: str, expected: object, given: object) -> None:
        super().__init__(f"{subject} must be {expected}, got {given}")


class WrongType(Violation):
    error = TypeError


class WrongValue(Violation):
    error = ValueError


@contextmanager
def reported_as(operator: object, *, any_error: bool = False) -> Iterator[None]:
    """Prefix the operator's name to violations, and with `any_error` to plain errors too."""
    name = type(operator).__name__
    try:
        yield
    except Violation as violation:
        raise violation.error(f"{name}: {violation}") from None
    except (TypeError, ValueError) as error:
        is_plain = type(error) in (TypeError, ValueError)
        if any_error and is_plain and not str(error).startswith(f"{name}:"):
            raise type(error)(f"{name}: {error}") from error
        raise


def as_structs(specs: Any) -> Any:
    return jax.tree.map(lambda spec: _struct(spec.shape, spec.dtype), specs)


def as_specs(outputs: Any) -> Any:
    """Check what a user's `infer_outputs` returned, and convert it to canonical, hashable Specs."""
    if outputs is None:
        raise WrongType("the result of infer_outputs", "a Spec or a tuple of them", None)
    if isinstance(outputs, tuple | list):
        return tuple(map(as_specs, outputs))
    if not isinstance(outputs, Spec | jax.ShapeDtypeStruct):
        raise WrongType("each inferred output", "a Spec", describe(outputs))
    return Spec(tuple(map(int, outputs.shape)), np.dtype(outputs.dtype))


def describe(value: object) -> str:
    """Describe a value and its type briefly, for an error message."""
    if isinstance(value, type):
        return f"the type {value.__name__}"
    if isinstance(value, np.dtype):
        return f"the dtype {value}"
    if getattr(value, "shape", ()) != () and hasattr(value, "dtype"):
        return f"{type(value).__name__} of shape {getattr(value, 'shape', None)}"
    text = repr(value)
    return f"{type(value).__name__} {text if len(text) <= 80 else text[:77] + '...'}"


def one_of(dtypes: Sequence[DType]) -> str:
    *others, last = (dtype.name for dtype in dtypes)
    return f"{', '.join(others)} or {last}" if others else last


def check_rank(name: str, tensor: Spec, rank: int) -> None:
    if tensor.rank != rank:
        raise WrongValue(f"the rank of {name}", rank, f"shape {tensor.shape}")


def check_min_rank(name: str, tensor: Spec, rank: int) -> None:
    if tensor.rank < rank:
        raise WrongValue(f"the rank of {name}", f"at least {rank}", f"shape {tensor.shape}")


def check_shape(name: str, tensor: Spec, *allowed: Shape) -> None:
    if tensor.shape not in allowed:
        expected = " or ".join(map(str, dict.fromkeys(allowed)))
        raise WrongValue(f"the shape of {name}", expected, tensor.shape)


def exact_quotient(subject: str, size: int, divisor: int) -> int:
    if size % divisor:
        raise WrongValue(subject, f"divisible by {divisor}", size)
    return size // divisor


def resolve_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise WrongValue("axis", f"in [{-rank}, {rank})", axis)
    return axis % rank


def resolve_axes(axes: Shape, rank: int) -> Shape:
    resolved = tuple(resolve_axis(axis, rank) for axis in axes)
    if len(set(resolved)) < len(resolved):
        raise WrongValue("axis", "free of repeats", f"{axes} at rank {rank}")
    return resolved


def without_axes(shape: Shape, axes: Shape) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def broadcast_shape(first: Shape, second: Shape) -> Shape:
    rank = max(len(first), len(second))
    aligned = list(zip(*((1,) * (rank - len(shape)) + shape for shape in (first, second))))
    if any(a != b and 1 not in (a, b) for a, b in aligned):
        raise WrongValue("the input shapes", "broadcastable", f"{first} and {second}")
    return tuple(map(max, aligned))
