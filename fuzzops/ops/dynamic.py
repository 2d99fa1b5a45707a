"""Operators that make or read a shape which depends on the data."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fuzzops.ops.arrays import Rearrangement
from fuzzops.ops.base import Primitive
from fuzzops.ops.dtypes import INT32, INT64, NUM
from fuzzops.ops.execution import CallSite
from fuzzops.ops.inputs import Tensor, tensors
from fuzzops.ops.state import FRAME, Padded, has_full_contract
from fuzzops.ops.validation import UNKNOWN_SIZE, Spec, check_rank

__all__ = ["TensorShape", "Unique"]


class Unique(Primitive):
    """The distinct values y in order of first appearance, and idx for which y[idx] = x."""

    inputs = tensors("x", NUM)

    def infer_outputs(self, x: Spec) -> tuple[Spec, Spec]:
        check_rank("x", x, 1)
        return x.with_shape(UNKNOWN_SIZE), Spec(x.shape, INT64 if x.dtype == INT64 else INT32)

    def compute(self, x: Array) -> tuple[Array, Array]:
        """Return y, padded to x's length, and idx. The true length of y is max(idx) + 1."""
        positions = jnp.arange(x.size, dtype=INT32)
        ordered, origins = lax.sort_key_val(lax.stop_gradient(x), positions, is_stable=True)
        run_starts = lax.cummax(jnp.where(ordered != jnp.roll(ordered, 1), positions, 0))
        firsts = positions.at[origins].set(origins[run_starts])
        is_first = firsts == positions
        indices = (jnp.cumsum(is_first, dtype=INT32) - 1)[firsts]
        slots = jnp.where(is_first, indices, x.size)
        return jnp.zeros_like(x).at[slots].set(lax.stop_gradient(x), mode="drop"), indices

    def execute(self, site: CallSite, values: list[Any]) -> tuple[Array | Padded, Array]:
        if not has_full_contract():
            raise TypeError(
                "Unique: the call must be direct, because the length of its output depends on the"
                " data, got a call under a JAX transformation such as jax.jit; use nn.jit"
            )
        padded, indices = super().execute(site, values)
        if (frame := FRAME.get()) is None:
            return Padded(padded, np.asarray(indices).max() + 1).trimmed(), indices
        length = indices.max() + 1
        return Padded(padded, length) if frame.abstract else padded[: int(length)], indices


class TensorShape(Rearrangement):
    """The shape as an int64 vector."""

    inputs = (Tensor("x", accepts_unknown_size=True),)

    def infer_outputs(self, x: Spec) -> Spec:
        return Spec((x.rank,), INT64)

    def compute(self, x: Array) -> Array:
        return jnp.array(x.shape, int)

    def execute(self, site: CallSite, values: list[Any]) -> Any:
        (x,) = values
        if isinstance(x, Padded):
            return x.length.astype(site.outputs.dtype).reshape(1)
        return super().execute(site, values)
