"""The softmax distribution, shared by the reductions, normalisations and losses."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops.validation import Shape

_Weighed = tuple[Array, Array, Array]


class Distribution:
    """softmax(logits) over `axes`, in forms that stay accurate when one class has all the mass.

    The probability of such a class is 1 - tiny, and the usual formulas lose the tiny part, in
    values and derivatives alike. So logits are measured from that class, which makes its own
    weight the constant 1, and the other weights are summed without it.
    """

    def __init__(self, logits: Array, axes: Shape) -> None:
        self.peak, leads = _first_maximum(lax.stop_gradient(logits), axes)
        self._shifted, self._weights, self._others = _weigh(axes, logits - self.peak, leads)
        self._dominant = leads & (self._others < 1)

    def log_total(self) -> Array:
        """Return logsumexp(logits) - peak, for its value: its gradient omits a dominant class."""
        return jnp.log1p(self._others)

    def log_probabilities(self) -> Array:
        return self._shifted - self.log_total()

    def probabilities(self) -> Array:
        return self._weights / (1 + self._others)

    def probabilities_minus(self, labels: Array) -> Array:
        near_one = (1 - labels) - self._others / (1 + self._others)
        return jnp.where(self._dominant, near_one, self.probabilities() - labels)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _weigh(axes: Shape, shifted: Array, leads: Array) -> _Weighed:
    """Return the shifted logits, their exponentials, and the sum of the exponentials minus 1."""
    # Where the logits are products, XLA fuses them into the subtraction of their rounded peak,
    # which leaves the peak's rounding error in place of 0. That can be enough to overflow exp.
    shifted = jnp.where(leads & ~jnp.isnan(shifted), 0, jnp.minimum(shifted, 0))
    weights = jnp.exp(shifted)
    return shifted, weights, jnp.sum(jnp.where(leads, weights - 1, weights), axes, keepdims=True)


@_weigh.defjvp
def _weigh_jvp(
    axes: Shape, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[_Weighed, _Weighed]:
    _, weights, others = results = _weigh(axes, *primals)
    # Tangents are taken relative to the leading class only if it is dominant. Otherwise it would
    # collect the rounding errors of all the rest.
    dominant = primals[1] & (others < 1)
    origin = jnp.sum(jnp.where(dominant, tangents[0], 0), axes, keepdims=True)
    change = jnp.where(dominant, 0, tangents[0] - origin)
    return results, (change, weights * change, jnp.sum(weights * change, axes, keepdims=True))


def _first_maximum(x: Array, axes: Shape) -> tuple[Array, Array]:
    """Return the maximum over `axes` (kept), and a mask of its first occurrence. NaN is largest."""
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
