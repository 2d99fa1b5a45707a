"""The softmax distribution, shared by the reductions, normalisations and losses."""

import math

import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops.validation import Shape


class Distribution:
    """softmax(logits) over `axes`, in forms that stay accurate when one class has all the mass.

    The share of such a class is 1 - tiny, and the usual formulas lose the tiny part, in values
    and derivatives alike. So logits are measured from the first of the largest, which makes its
    own weight the constant 1, and the other weights are summed without it.
    """

    def __init__(self, logits: Array, axes: Shape) -> None:
        def total(x: Array) -> Array:
            return jnp.sum(x, axes, keepdims=True)

        self.peak, self._leads = _first_maximum(lax.stop_gradient(logits), axes)
        shifted = logits - total(jnp.where(self._leads, logits, 0))
        self._shifted = jnp.where(self._leads, lax.stop_gradient(shifted), shifted)
        self._weights = jnp.exp(self._shifted)
        self._others = total(jnp.where(self._leads, 0, self._weights))

    def log_total(self) -> Array:
        """logsumexp(logits) - peak, as a value only: its gradient omits the leading class."""
        return jnp.log1p(self._others)

    def log_probabilities(self) -> Array:
        return self._shifted - self.log_total()

    def probabilities(self) -> Array:
        return self._weights / (1 + self._others)

    def probabilities_minus(self, labels: Array) -> Array:
        near_one = (self._weights - labels) - self._others / (1 + self._others)
        is_near_one = self._leads & (self._others < 1)
        return jnp.where(is_near_one, near_one, self.probabilities() - labels)


def _first_maximum(x: Array, axes: Shape) -> tuple[Array, Array]:
    """The maximum over `axes`, which are kept, and flags on its first place. NaN is largest."""
    axes = tuple(sorted(axis % x.ndim for axis in axes))
    sizes = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    count = math.prod(sizes)
    places = jnp.broadcast_to(jnp.arange(count, dtype=jnp.int32).reshape(sizes), x.shape)

    def better(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        wins = (a[0] > b[0]) | (a[0] != a[0]) | ((a[0] == b[0]) & (a[1] < b[1]))
        return lax.select(wins, a[0], b[0]), lax.select(wins, a[1], b[1])

    start = jnp.array(-jnp.inf, x.dtype), jnp.int32(count)
    peak, place = lax.reduce((x, places), start, better, axes)
    return jnp.expand_dims(peak, axes), places == jnp.expand_dims(place, axes)
