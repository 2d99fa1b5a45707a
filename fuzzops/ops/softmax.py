"""The softmax distribution, shared by the reductions, normalisations and losses."""

import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops.validation import Shape


class Distribution:
    """softmax(logits) over `axes`, in forms that stay accurate when one class has all the mass.

    The share of such a dominant class is 1 - tiny, and the usual formulas lose the tiny part,
    in values and derivatives alike. So logits are measured from that class, which makes its own
    weight the constant 1, and the other weights are summed without it.
    """

    def __init__(self, logits: Array, axes: Shape) -> None:
        def total(x: Array) -> Array:
            return jnp.sum(x, axes, keepdims=True)

        self.peak = jnp.max(lax.stop_gradient(logits), axes, keepdims=True)
        shifted = logits - self.peak
        weights = jnp.exp(lax.stop_gradient(shifted))
        self._dominant = 2 * weights > total(weights)
        origin = total(jnp.where(self._dominant, shifted, 0))
        self._shifted = jnp.where(self._dominant, 0, shifted - origin)
        self._weights = jnp.exp(self._shifted)
        others = total(jnp.where(self._dominant, 0, self._weights))
        has_dominant = jnp.any(self._dominant, axes, keepdims=True)
        self._total_minus_one = jnp.where(has_dominant, others, others - 1)

    def log_total(self) -> Array:
        """logsumexp(logits) - peak, as a value only: its gradient omits the dominant class."""
        return jnp.log1p(self._total_minus_one)

    def log_probabilities(self) -> Array:
        return self._shifted - self.log_total()

    def probabilities(self) -> Array:
        return self._weights / (1 + self._total_minus_one)

    def probabilities_minus(self, labels: Array) -> Array:
        complement = self._total_minus_one / (1 + self._total_minus_one)
        return jnp.where(self._dominant, (1 - labels) - complement, self.probabilities() - labels)
