"""Sums and order statistics along axes."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops import compaction, kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.dtypes import FLOAT, INT32, INT64, NUM, is_float
from fuzzops.ops.inputs import Constant, Tensor, tensors
from fuzzops.ops.softmax import Distribution
from fuzzops.ops.validation import (
    Shape,
    Spec,
    WrongValue,
    check_min_rank,
    resolve_axes,
    resolve_axis,
    without_axes,
)

__all__ = ["Argmin", "ReduceLogSumExp", "ReduceSum", "TopK"]

_AXES = kinds.int_or_ints(tuple, list)


def _reduced_axes(axis: Shape, rank: int) -> Shape:
    return resolve_axes(axis, rank) or tuple(range(rank))


def _reduced(x: Spec, axis: Shape, keep_dims: bool) -> Spec:
    axes = _reduced_axes(axis, x.rank)
    if keep_dims:
        return x.with_shape(*(1 if i in axes else size for i, size in enumerate(x.shape)))
    return x.with_shape(*without_axes(x.shape, axes))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _logsumexp(axes: Shape, x: Array) -> Array:
    distribution = Distribution(x, axes)
    return distribution.peak + jnp.where(jnp.isinf(distribution.peak), 0, distribution.log_total())


@_logsumexp.defjvp
def _logsumexp_jvp(
    axes: Shape, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    shares = Distribution(*primals, axes).probabilities()
    return _logsumexp(axes, *primals), jnp.sum(shares * tangents[0], axes, keepdims=True)


class ReduceSum(Primitive):
    """The sum over the given axes, or over all if there are none, in x's dtype."""

    keep_dims = Attribute(kinds.BOOL, False)
    inputs = (Tensor("x", NUM), Constant("axis", _AXES, default=()))

    def infer_outputs(self, x: Spec, axis: Shape) -> Spec:
        return _reduced(x, axis, self.keep_dims)

    def compute(self, x: Array, axis: Shape) -> Array:
        return jnp.sum(*compaction.along(x, _reduced_axes(axis, x.ndim)), x.dtype)


class ReduceLogSumExp(Primitive):
    """log(sum(exp(x))) over the given axes, or over all if there are none, without overflow."""

    axis = Attribute(_AXES)
    keep_dims = Attribute(kinds.BOOL, False)
    inputs = tensors("x", FLOAT)

    def infer_outputs(self, x: Spec) -> Spec:
        return _reduced(x, self.axis, self.keep_dims)

    def compute(self, x: Array) -> Array:
        x, axes = compaction.along(x, _reduced_axes(self.axis, x.ndim))
        return _logsumexp(axes, x)


class Argmin(Primitive):
    """The index of the first minimum along an axis."""

    axis = Attribute(kinds.INT, -1)
    output_type = Attribute(kinds.dtype_among((INT32, INT64)), INT32)
    inputs = tensors("x", NUM)

    def infer_outputs(self, x: Spec) -> Spec:
        return Spec(without_axes(x.shape, (resolve_axis(self.axis, x.rank),)), self.output_type)

    def compute(self, x: Array) -> Array:
        return jnp.argmin(x, self.axis)


class TopK(Primitive):
    """The k largest values along the last axis, in descending order, and their indices."""

    sorted = Attribute(kinds.BOOL, True)
    inputs = (Tensor("x", (*FLOAT, INT32)), Constant("k", kinds.INT))

    def infer_outputs(self, x: Spec, k: int) -> tuple[Spec, Spec]:
        check_min_rank("x", x, 1)
        if not 1 <= k <= x.shape[-1]:
            raise WrongValue("k", f"in [1, {x.shape[-1]}]", k)
        values = x.with_shape(*x.shape[:-1], k)
        return values, Spec(values.shape, INT32)

    def compute(self, x: Array, k: int) -> tuple[Array, Array]:
        # lax.top_k ranks -0 below 0, which breaks the rule for ties.
        reversed_order = -lax.stop_gradient(x) if is_float(x.dtype) else ~x
        positions = lax.broadcasted_iota(INT32, x.shape, x.ndim - 1)
        indices = lax.sort_key_val(reversed_order, positions, is_stable=True)[1][..., :k]
        return jnp.take_along_axis(x, indices, -1), indices
