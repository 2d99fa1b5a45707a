"""Operators that make, move, convert or describe elements."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops import kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.conversion import cast_number, cast_tensor
from fuzzops.ops.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType
from fuzzops.ops.execution import CallSite
from fuzzops.ops.fixed_point import truncated_affine
from fuzzops.ops.inputs import Constant, Context, Tensor, TensorSequence, tensors
from fuzzops.ops.validation import (
    Shape,
    Spec,
    WrongValue,
    check_min_rank,
    check_rank,
    check_shape,
    resolve_axes,
    resolve_axis,
    without_axes,
)

__all__ = [
    "Cast",
    "ExpandDims",
    "Flatten",
    "InvertPermutation",
    "Ones",
    "Range",
    "Reshape",
    "Select",
    "Squeeze",
    "Stack",
    "Transpose",
    "Unstack",
    "Zeros",
]


class Rearrangement(Primitive):
    """An operator that does no arithmetic, so that its floats keep their dtype throughout."""

    inputs = tensors("x")
    widens_floats = False


def _with_new_axis(x: Spec, axis: int, size: int) -> Spec:
    axis = resolve_axis(axis, x.rank + 1)
    return x.with_shape(*x.shape[:axis], size, *x.shape[axis:])


def _is_permutation(values: Shape, length: int) -> bool:
    return sorted(values) == list(range(length))


class Flatten(Rearrangement):
    """Merges all axes after the first."""

    def infer_outputs(self, x: Spec) -> Spec:
        check_min_rank("x", x, 1)
        return x.with_shape(x.shape[0], math.prod(x.shape[1:]))

    def compute(self, x: Array) -> Array:
        return x.reshape(x.shape[0], -1)


class ExpandDims(Rearrangement):
    """Inserts an axis of size 1."""

    inputs = (Tensor("x"), Constant("axis", kinds.INT))
    compute = staticmethod(jnp.expand_dims)

    def infer_outputs(self, x: Spec, axis: int) -> Spec:
        return _with_new_axis(x, axis, 1)


class Squeeze(Rearrangement):
    """Drops the given axes of size 1, or all of them if none is given."""

    axis = Attribute(kinds.int_or_ints(tuple), ())

    def infer_outputs(self, x: Spec) -> Spec:
        ones = tuple(axis for axis, size in enumerate(x.shape) if size == 1)
        axes = resolve_axes(self.axis, x.rank) or ones
        for axis in axes:
            if axis not in ones:
                raise WrongValue(f"the size of axis {axis}", 1, f"shape {x.shape}")
        return x.with_shape(*without_axes(x.shape, axes))

    def compute(self, x: Array) -> Array:
        return jnp.squeeze(x, self.axis or None)


class Reshape(Rearrangement):
    """The same elements in another shape, one of whose sizes may be -1 to have it inferred."""

    inputs = (Tensor("x"), Constant("shape", kinds.ints(tuple)))
    compute = staticmethod(jnp.reshape)

    def infer_outputs(self, x: Spec, shape: Shape) -> Spec:
        stated = [size for size in shape if size != -1]
        if len(stated) < len(shape) - 1 or any(size < 1 for size in stated):
            raise WrongValue("shape", "positive apart from at most one -1", shape)
        inferred = x.size // math.prod(stated)
        output = x.with_shape(*(inferred if size == -1 else size for size in shape))
        if output.size != x.size:
            raise WrongValue("shape", f"able to hold exactly {x.size} elements", shape)
        return output


class Transpose(Rearrangement):
    """Output axis i is input axis perm[i]."""

    inputs = (Tensor("x"), Constant("perm", kinds.ints(tuple)))
    compute = staticmethod(jnp.transpose)

    def infer_outputs(self, x: Spec, perm: Shape) -> Spec:
        if not _is_permutation(perm, x.rank):
            raise WrongValue("perm", f"a permutation of range({x.rank})", perm)
        return x.with_shape(*(x.shape[axis] for axis in perm))


class Cast(Rearrangement):
    """A tensor or a Python number in another dtype. Floats truncate toward zero."""

    inputs = (Tensor("x", accepts_number=True), Constant("dtype", kinds.DTYPE))

    def convert(self, values: list[Any], arguments: list[Any], context: Context) -> None:
        x, dtype = arguments
        if not isinstance(x, Spec):
            values[0], arguments[0] = cast_number(x, dtype), Spec((), dtype)

    def infer_outputs(self, x: Spec, dtype: DType) -> Spec:
        return Spec(x.shape, dtype)

    def compute(self, x: Array, dtype: DType) -> Array:
        return cast_tensor(x, dtype)


class _Fill(Primitive):
    inputs = (
        Constant("shape", kinds.sizes(kinds.int_or_ints(tuple), minimum=1)),
        Constant("dtype", kinds.DTYPE),
    )

    def infer_outputs(self, shape: Shape, dtype: DType) -> Spec:
        return Spec(shape, dtype)


class Ones(_Fill):
    """A tensor of ones."""

    compute = staticmethod(jnp.ones)


class Zeros(_Fill):
    """A tensor of zeros."""

    compute = staticmethod(jnp.zeros)


class Select(Rearrangement):
    """x where cond holds, else y."""

    inputs = (Tensor("cond", (BOOL,)), *tensors("x y"))
    compute = staticmethod(lax.select)

    def infer_outputs(self, cond: Spec, x: Spec, y: Spec) -> Spec:
        check_shape("x", x, cond.shape)
        check_shape("y", y, cond.shape)
        return x


class Stack(Rearrangement):
    """Joins tensors of one shape along a new axis."""

    axis = Attribute(kinds.INT, 0)
    inputs = (TensorSequence("tensors"),)

    def infer_outputs(self, items: tuple[Spec, ...]) -> Spec:
        for position, item in enumerate(items):
            check_shape(f"tensors[{position}]", item, items[0].shape)
        return _with_new_axis(items[0], self.axis, len(items))

    def compute(self, items: tuple[Array, ...]) -> Array:
        return jnp.stack(items, self.axis)


class Unstack(Rearrangement):
    """The tuple of slices along an axis."""

    axis = Attribute(kinds.INT, 0)

    def infer_outputs(self, x: Spec) -> tuple[Spec, ...]:
        check_min_rank("x", x, 1)
        axis = resolve_axis(self.axis, x.rank)
        return (x.with_shape(*without_axes(x.shape, (axis,))),) * x.shape[axis]

    def compute(self, x: Array) -> tuple[Array, ...]:
        return tuple(jnp.unstack(x, axis=self.axis))


class InvertPermutation(Primitive):
    """The Python tuple y for which y[x[i]] = i."""

    inputs = (Constant("x", kinds.ints(tuple, list).where("non-empty", bool)),)

    def infer_outputs(self, x: Shape) -> Spec:
        if not _is_permutation(x, len(x)):
            raise WrongValue("x", f"a permutation of range({len(x)})", x)
        return Spec((len(x),), INT64)

    def execute(self, site: CallSite, values: list[Any]) -> Shape:
        (x,) = site.arguments
        return tuple(sorted(range(len(x)), key=x.__getitem__))


class Range(Primitive):
    """x * delta + start in x's dtype, with gradient 0. Without a limit, start is the limit."""

    start = Attribute(kinds.FLOAT)
    limit = Attribute(kinds.optional(kinds.FLOAT), None)
    delta = Attribute(kinds.FLOAT, 1.0)
    inputs = tensors("x", (FLOAT32, INT32))

    @property
    def _bounds(self) -> tuple[float, float]:
        return (0.0, self.start) if self.limit is None else (self.start, self.limit)

    def check_attributes(self) -> None:
        start, limit = self._bounds
        if not ((limit > start and self.delta > 0) or (limit < start and self.delta < 0)):
            given = f"({limit} - {start}) * {self.delta}"
            raise WrongValue("(limit - start) * delta", "positive", given)

    def infer_outputs(self, x: Spec) -> Spec:
        check_rank("x", x, 1)
        return x

    def needs_64_bits(self, site: CallSite) -> bool:
        return bool(site.outputs.dtype == INT32)  # float32 cannot hold every int32.

    def compute(self, x: Array) -> Array:
        start = self._bounds[0]
        if x.dtype == FLOAT32:
            return lax.stop_gradient(x) * self.delta + start
        if start.is_integer() and self.delta.is_integer():
            return x * cast_number(int(self.delta), INT32) + cast_number(int(start), INT32)
        if not jax.enable_x64.value and math.isfinite(start) and math.isfinite(self.delta):
            return truncated_affine(x, self.delta, start)
        steps = x.astype(jax.dtypes.canonicalize_dtype(FLOAT64)) * self.delta
        # Clipping prevents a fused multiply-add, which can fall just short of a whole number
        # and so truncate to the one below.
        return jnp.clip(steps, -1e38, 1e38) + start
