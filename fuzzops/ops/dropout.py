"""Random streams, and the operators that draw masks from them."""

import math
from contextvars import ContextVar
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fuzzops.ops import kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.dtypes import FLOAT, FLOAT32, UINT8
from fuzzops.ops.execution import CallSite
from fuzzops.ops.inputs import Constant, Tensor, tensors
from fuzzops.ops.state import Variable, as_array
from fuzzops.ops.validation import Shape, Spec, check_rank

__all__ = ["DropoutGenMask"]

PROBABILITY = kinds.FLOAT.where("in (0, 1]", lambda value: 0 < value <= 1)


class Stream(Variable):
    """A sequence of Threefry keys. Being a variable, it advances in compiled code too."""

    def __init__(self, *seeds: int) -> None:
        # NumPy takes no negative seed, and does not tell (1, 0) from (2**32,).
        entropy = np.random.SeedSequence(list(repr(seeds).encode()) if seeds else None)
        super().__init__(entropy.generate_state(2))
        self.host = np.random.default_rng(entropy)

    def draw(self, who: str) -> Array:
        key = self.value
        self._store(key + np.array([0, 1], np.uint32), who, "a random draw")
        return key


with jax.core.eval_context():
    STREAM: ContextVar[Stream] = ContextVar("stream", default=Stream())  # noqa: B039


def _kept(key: Array, shape: Shape, keep_prob: Array | float) -> Array:
    threefry = jax.random.wrap_key_data(key, impl="threefry2x32")
    # The mask is drawn flat, since XLA takes ten times as long to compile a draw of rank 4.
    kept = jax.random.uniform(threefry, (math.prod(shape),), FLOAT32) < keep_prob
    unfused: Array = jax.lax.optimization_barrier(kept)
    return unfused.reshape(shape)


def _mask_bytes(count: int) -> int:
    return 16 * -(-count // 128)


@partial(jax.jit, static_argnums=0)
def _packed_mask(count: int, key: Array, keep_prob: Array) -> Array:
    packed = jnp.packbits(_kept(key, (count,), keep_prob), bitorder="little")
    return jnp.pad(packed, (0, _mask_bytes(count) - packed.size))


@partial(jax.jit, static_argnums=0)
def _dropped(keep_prob: float, key: Array, x: Array) -> Array:
    kept = _kept(key, x.shape, keep_prob)
    # The inner selection keeps 0 / 0 out of the gradient where keep_prob underflows.
    wide = jnp.where(kept, x, 0).astype(jnp.promote_types(x.dtype, FLOAT32))
    return jnp.where(kept, wide / keep_prob, 0).astype(x.dtype)


class DropoutGenMask(Primitive):
    """One bit per element, least significant first, which is 1 with probability keep_prob.

    Each instance goes through the sequence of masks that its two seeds select.
    """

    Seed0 = Attribute(kinds.INT, 0)
    Seed1 = Attribute(kinds.INT, 0)
    inputs = (
        Constant("shape", kinds.sizes(kinds.ints(tuple), minimum=1)),
        Tensor("keep_prob", FLOAT),
    )
    _stream: Stream

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        vars(self)["_stream"] = Stream(self.Seed0, self.Seed1)

    def infer_outputs(self, shape: Shape, keep_prob: Spec) -> Spec:
        check_rank("keep_prob", keep_prob, 0)
        return Spec((_mask_bytes(math.prod(shape)),), UINT8)

    def execute(self, site: CallSite, values: list[Any]) -> Any:
        key = self._stream.draw(type(self).__name__)
        return _packed_mask(math.prod(site.arguments[0]), key, as_array(values[1]))


class Dropout(Primitive):
    """The operator that `nn.Dropout` applies in training: x / keep_prob where kept, else 0."""

    keep_prob = Attribute(PROBABILITY)
    inputs = tensors("x", FLOAT)

    def execute(self, site: CallSite, values: list[Any]) -> Any:
        return _dropped(self.keep_prob, STREAM.get().draw("Dropout"), as_array(values[0]))
