"""Loss functions."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops import compaction, kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.dtypes import FLOAT, INT32, INT64
from fuzzops.ops.floats import with_derivative
from fuzzops.ops.inputs import Tensor, tensors
from fuzzops.ops.softmax import Distribution
from fuzzops.ops.validation import Spec, check_min_rank, check_rank, check_shape

__all__ = ["SmoothL1Loss", "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"]


class SmoothL1Loss(Primitive):
    """Per element, d² / (2 beta) where the distance d is below beta, else d - beta / 2."""

    beta = Attribute(kinds.FLOAT.where("positive", lambda value: value > 0), 1.0)
    inputs = tensors("prediction target", FLOAT)

    def infer_outputs(self, prediction: Spec, target: Spec) -> Spec:
        check_shape("target", target, prediction.shape)
        return prediction

    def compute(self, prediction: Array, target: Array) -> Array:
        def slope(error: Array) -> Array:
            return jnp.where(jnp.abs(error) < self.beta, error / self.beta, jnp.sign(error))

        @with_derivative(slope)
        def loss(error: Array) -> Array:
            distance = jnp.abs(error)
            quadratic = slope(error) * error / 2
            return jnp.where(distance < self.beta, quadratic, distance - self.beta / 2)

        return loss(prediction - target)


def _class_errors(logits: Array, labels: Array) -> Array:
    return Distribution(logits, (1,)).probabilities_minus(labels)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _cross_entropy(weight: float, logits: Array, labels: Array) -> Array:
    """The loss of each row times `weight`, with the contract's fixed backward rule."""
    distribution = Distribution(logits, (1,))
    # The difference of finite logits can overflow although its term in the loss does not.
    overflows = jnp.isinf(distribution.peak - logits)
    halving = jnp.where(overflows, 0.5, jnp.ones((), logits.dtype))
    gaps = distribution.peak * halving - logits * halving
    # A class with no label adds nothing, even if its logit is masked with -inf.
    surprise = jnp.where(labels == 0, 0, gaps) + distribution.log_total()
    return jnp.sum(labels * weight * surprise / halving, 1)


@_cross_entropy.defjvp
def _cross_entropy_jvp(
    weight: float, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    change = weight * jnp.sum(_class_errors(*primals) * tangents[0], 1)
    return _cross_entropy(weight, *primals), change


class SoftmaxCrossEntropyWithLogits(Primitive):
    """(loss per row, softmax - labels), with all axes after the first as one class axis.

    The backward rule is fixed: logits get the second output times the loss's sensitivity, and
    labels get zeros. That is the true derivative where a row of labels sums to 1.
    """

    inputs = tensors("logits labels", FLOAT)

    def infer_outputs(self, logits: Spec, labels: Spec) -> tuple[Spec, Spec]:
        check_shape("labels", labels, logits.shape)
        check_min_rank("logits", logits, 2)
        return logits.with_shape(logits.shape[0]), logits

    def compute(self, logits: Array, labels: Array) -> tuple[Array, Array]:
        rows = [compaction.reshaped(each, (len(each), -1)) for each in (logits, labels)]
        errors = lax.stop_gradient(_class_errors(*rows))
        return _cross_entropy(1.0, *rows), errors


class SparseSoftmaxCrossEntropyWithLogits(Primitive):
    """The mean cross-entropy against class indices, or with is_grad its gradient."""

    is_grad = Attribute(kinds.BOOL, False)
    inputs = (Tensor("logits", FLOAT), Tensor("labels", (INT32, INT64)))

    def infer_outputs(self, logits: Spec, labels: Spec) -> Spec:
        check_rank("logits", logits, 2)
        check_shape("labels", labels, logits.shape[:1])
        return logits if self.is_grad else logits.with_shape()

    def compute(self, logits: Array, labels: Array) -> Array:
        rows, classes = logits.shape
        one_hot = jax.nn.one_hot(labels, classes, dtype=logits.dtype)
        if self.is_grad:
            return _class_errors(logits, one_hot) / rows
        return jnp.sum(_cross_entropy(1 / rows, logits, one_hot))
