"""Softmax and its relatives, standardisation, one-hot encoding and attention."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT16, Array
from fuzzops.reference.masks import masked


def _peak(x: Array, axis: Any) -> Any:
    return np.max(x.real, axis, keepdims=True, initial=-np.inf)


def log_softmax(x: Array, axis: Any = -1, where: Any = True) -> Any:
    logits = np.where(where, x, -np.inf)
    peak = _peak(logits, axis)
    logs = logits - peak - np.log(np.exp(logits - peak).sum(axis, keepdims=True))
    return np.where(where, logs, -np.inf)


def softmax(x: Array, axis: Any = -1, where: Any = True) -> Any:
    logits = np.where(where, x, -np.inf)
    peak = _peak(logits, axis)
    weights = np.exp(logits - peak)
    shares = weights / weights.sum(axis, keepdims=True)
    return np.where(where, shares, 0)


def exponentials(a: Array, axis: Any = None, b: Any = 1, where: Any = True) -> tuple[Array, Array]:
    """Return the terms b * exp(a - peak) of a weighted sum of exponentials, and the peak."""
    if np.broadcast(a, b, where).shape != a.shape:
        raise ValueError("b and where must broadcast to the shape of a")
    logits = np.where(np.logical_and(where, b), a, -np.inf)
    peak = _peak(logits, axis)
    beside_infinity = np.where(logits == np.inf, np.inf, 0)
    return b * np.where(np.isinf(peak), beside_infinity, np.exp(logits - peak)), peak


def logsumexp(
    a: Array,
    axis: Any = None,
    keepdims: bool = False,
    return_sign: bool = False,
    limits: Any = None,
    **weighting: Any,
) -> Any:
    terms, peak = exponentials(a, axis, **weighting)
    total = terms.sum(axis, keepdims=True)
    results = [np.log(np.abs(total)) + peak, np.sign(total)]
    if not return_sign:
        results = [np.log(total) + peak]
    if limits is not None:
        # Rounding decides the sign of a sum that cancels.
        doubt = 16 * float(limits.eps) * np.abs(terms).sum(axis, keepdims=True)
        unsettled = np.abs(total) < doubt
        if limits.dtype != FLOAT16:
            # If the largest exponential has a tiny weight, terms flushed to zero matter.
            flushed = np.max(np.abs(weighting.get("b", 1)), initial=1) * float(limits.tiny)
            unsettled = unsettled | ((doubt > 0) & (doubt < 16 * flushed))
        if np.iscomplexobj(total) and not return_sign:
            # Rounding also decides on which side of the logarithm's cut a negative sum lies.
            unsettled = unsettled | ((total.real < 0) & (np.abs(total.imag) < doubt))
        results = [masked(each, unsettled) for each in results]
    return [each if keepdims else each.squeeze(axis) for each in results]


def logmeanexp(x: Array, axis: Any = None, where: Any = True, keepdims: bool = False) -> Any:
    count = np.count_nonzero(np.broadcast_to(where, x.shape), axis, keepdims=keepdims)
    (total,) = logsumexp(x, axis, keepdims=keepdims, where=where)
    return total - np.log(count)


def _mean(x: Array, axis: Any, where: Any) -> Any:
    count = np.count_nonzero(np.broadcast_to(where, x.shape), axis, keepdims=True)
    return np.where(where, x, 0).sum(axis, keepdims=True) / count


def standardize(
    x: Array,
    axis: Any = -1,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 1e-5,
    where: Any = True,
    algorithm: str = "fast",
) -> Any:
    deviations = x - (_mean(x, axis, where) if mean is None else mean)
    if variance is None:
        variance = _mean(deviations**2, axis, where)
    return masked(deviations / np.sqrt(variance + epsilon), variance < 0)


def variance_cancels(
    x: Array, axis: Any = -1, where: Any = True, epsilon: float = 1e-5, **given: Any
) -> Any:
    """Mark where mean(x²) - mean(x)² loses more than a bit or two to cancellation."""
    if "variance" in given or given.get("algorithm") == "stable":
        return False
    mean = _mean(x, axis, where)
    return mean**2 > 2 * (_mean((x - mean) ** 2, axis, where) + epsilon)


def one_hot(x: Array, num_classes: int, dtype: Any = float, axis: int = -1) -> Any:
    return np.moveaxis(x[..., None] == np.arange(num_classes), -1, axis).astype(dtype)


def attention(
    query: Array,
    key: Array,
    value: Array,
    bias: Any = 0,
    mask: Any = True,
    scale: float | None = None,
    is_causal: bool = False,
    query_seq_lengths: Any = np.inf,
    key_value_seq_lengths: Any = np.inf,
    local_window_size: Any = np.inf,
    implementation: str | None = None,
    return_residual: bool = False,
) -> Any:
    """Compute dot-product attention.

    A query past its sequence's length gives zeros. One that may attend to nothing is masked.
    """
    batch = len(query) if query.ndim == 4 else 1
    lengths = [each for each in (query_seq_lengths, key_value_seq_lengths) if np.ndim(each)]
    if key.shape != value.shape or query.shape[:-3] != key.shape[:-3]:
        raise ValueError("the operands do not match")
    if any(each.shape != (batch,) for each in lengths) or np.shape(local_window_size) == (1,):
        raise ValueError("there is one length for each sequence, and a window has two sides")
    q, k, v = (x.reshape(batch, *x.shape[-3:]).swapaxes(1, 2) for x in (query, key, value))
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], 1) for x in (k, v))
    logits = q @ k.swapaxes(2, 3) * (q.shape[-1] ** -0.5 if scale is None else scale)
    rows, columns = np.indices(logits.shape[2:], sparse=True)
    left, right = np.broadcast_to(local_window_size, 2)
    allowed = (rows - left <= columns) & (columns <= rows + (0 if is_causal else right))
    allowed = allowed & (columns < np.reshape(key_value_seq_lengths, (-1, 1, 1, 1)))
    allowed = allowed & np.broadcast_to(mask, logits.shape)
    logits = np.where(allowed, logits + np.broadcast_to(bias, logits.shape), -np.inf)
    padding = rows >= np.reshape(query_seq_lengths, (-1, 1, 1, 1))
    blind = _peak(logits, -1) == -np.inf

    def by_query(result: Array, unspecified: Array) -> Array:
        return masked(result, unspecified).swapaxes(1, 2).reshape(*query.shape[:-1], -1)

    mixed = np.where(padding, 0, softmax(logits) @ v)
    output = by_query(mixed, blind & ~padding)
    if not return_residual:
        return output
    return output, by_query(logsumexp(logits, -1, keepdims=True)[0], blind | padding)[..., 0]
