"""Loss functions."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.builders import define
from fuzzops.reference.masks import mask_nan, mask_unless_nan, masked
from fuzzops.reference.precision import total, wide_range
from fuzzops.reference.shapes import require, require_shape
from fuzzops.reference.softmax import Distribution


def _smooth_l1(prediction: Array, target: Array, *, beta: float = 1.0) -> Any:
    require_shape(target, prediction.shape)
    distance, beta = np.abs(prediction - target), float(beta)
    return np.where(distance < beta, distance / beta * distance / 2, distance - beta / 2)


def _smooth_l1_vjp(dout: Array, prediction: Array, target: Array, *, beta: float = 1.0) -> Any:
    gradient = dout * np.clip((prediction - target) / float(beta), -1, 1)
    return mask_nan(gradient), mask_nan(-gradient)


def _class_axes(logits: Array, labels: Array) -> tuple[int, ...]:
    require(logits.ndim >= 2, "logits need a class axis")
    require_shape(labels, logits.shape)
    return tuple(range(1, logits.ndim))


@wide_range
def _cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    axes = _class_axes(logits, labels)
    softmax = Distribution(logits, axes)
    loss = -total(labels * softmax.logs(), axes, keepdims=False)
    # Any other NaN comes from infinities, as in 0 log 0, which by convention is also 0.
    nan_input = (np.isnan(logits) | np.isnan(labels)).any(axes)
    undefined = np.isnan(loss) | np.isinf(labels).any(axes)
    return (
        mask_unless_nan(loss, undefined, nan_input),
        masked(softmax.minus(labels), softmax.unspecified),
    )


def _cross_entropy_vjp(douts: tuple[Array, Any], logits: Array, labels: Array) -> Any:
    axes = _class_axes(logits, labels)
    dlogits = Distribution(logits, axes).minus(labels) * np.expand_dims(douts[0], axes)
    return mask_nan(dlogits), np.zeros_like(labels)


def _one_hot(logits: Array, labels: Array) -> tuple[Array, Array]:
    """Return the labels one-hot, and a column that flags the labels that are out of range."""
    require(logits.ndim == 2, "logits must have rank 2")
    require_shape(labels, logits.shape[:1])
    chosen = labels[:, None] == np.arange(logits.shape[1])
    return chosen, ~chosen.any(1, keepdims=True)


@wide_range
def _sparse_cross_entropy(logits: Array, labels: Array, *, is_grad: bool = False) -> Array:
    chosen, stray = _one_hot(logits, labels)
    softmax = Distribution(logits, (1,))
    unspecified = stray | softmax.unspecified
    if is_grad:
        return masked(softmax.minus(chosen.astype(logits.dtype)) / len(logits), unspecified)
    return masked(-softmax.logs()[chosen].sum() / len(logits), unspecified.any())


def _sparse_cross_entropy_vjp(
    dout: Array, logits: Array, labels: Array, *, is_grad: bool = False
) -> tuple[Array]:
    chosen, stray = _one_hot(logits, labels)
    softmax = Distribution(logits, (1,))
    summed = softmax.vjp(dout) if is_grad else dout * softmax.minus(chosen.astype(logits.dtype))
    return (masked(summed / len(logits), stray | np.isnan(summed)),)


REFERENCES = {
    "SmoothL1Loss": define(_smooth_l1, _smooth_l1_vjp, elementwise=True),
    "SoftmaxCrossEntropyWithLogits": define(_cross_entropy, _cross_entropy_vjp),
    "SparseSoftmaxCrossEntropyWithLogits": define(_sparse_cross_entropy, _sparse_cross_entropy_vjp),
}
