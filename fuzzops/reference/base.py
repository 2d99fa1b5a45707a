"""The record that holds one operator's NumPy reference."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class OperatorReference:
    """What an operator must compute.

    Every function takes the call's inputs by position and its attributes by keyword. An
    attribute left at its default is not passed.

    `forward` and `vjp` get float tensors in float64, and others in their own dtype. Elements that
    the contract leaves unspecified are masked (`numpy.ma`).
    """

    forward: Callable[..., Any]
    """Gives the output, or a tuple of outputs. Raises if the shapes do not fit together."""

    vjp: Callable[..., Any] | None = None
    """`(cotangent, *inputs, **attrs)` gives a tuple with one gradient per input.

    The cotangent is shaped like `forward`'s result, with None for an output that is not a
    float. A gradient is None where the contract asks for none. An operator that is not
    differentiated has no `vjp`.
    """

    dtypes: Callable[..., Any] | None = None
    """Gives the dtype of all outputs, or a tuple with one each, from inputs in their own dtypes.

    Without it, the outputs have the dtype of the first tensor input, after conversion.
    """

    convert: Callable[..., tuple[Any, ...]] | None = None
    """Applies implicit conversion. It takes the inputs alone, and runs before the other fields."""

    exact: bool = False
    """The operator only moves, selects, compares or casts values, so only its result is rounded."""

    elementwise: bool = False
    """Each output element depends only on the input elements that broadcast to it."""

    optional_gradients: tuple[str, ...] = ()
    """The float inputs, by name, for which `vjp` gives None."""

    takes_precision: bool = False
    """`forward` and `vjp` accept `working=`, the dtype that the kernel has to compute in."""

    unknown_length: bool = False
    """The first output's length depends on the data, so inference reports -1."""
