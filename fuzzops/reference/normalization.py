"""Softmax, and normalisation by norms and batch statistics."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fuzzops.core.dtypes import Array
from fuzzops.reference.base import OperatorReference
from fuzzops.reference.builders import Function, define
from fuzzops.reference.masks import mask_nan, mask_unless_nan, masked
from fuzzops.reference.precision import dominant, total, wide_range
from fuzzops.reference.shapes import axes_of, non_channel_axes, per_channel, require
from fuzzops.reference.softmax import Distribution

_ROUNDING = 2.0**-16  # of a long sum in float32


def _softmax_form(values: Function, gradient: Function) -> OperatorReference:
    def forward(x: Array, *, axis: Any = -1) -> Array:
        axes = axes_of(axis, x.ndim)
        require(axes, "axis must not be empty")
        softmax = Distribution(x, axes)
        return masked(values(softmax), softmax.unspecified)

    def vjp(dout: Array, x: Array, *, axis: Any = -1) -> tuple[Array]:
        return (mask_nan(gradient(Distribution(x, axes_of(axis, x.ndim)), dout)),)

    return define(forward, vjp)


@wide_range
def _l2_normalize(x: Array, *, axis: int = 0, epsilon: float = 1e-4) -> Array:
    squares = total(x * x, axes_of(axis, x.ndim))
    infinite = np.isinf(x).any(int(axis), keepdims=True) & ~np.isnan(squares)
    return masked(x / np.sqrt(np.maximum(squares, float(epsilon))), infinite)


@wide_range
def _l2_normalize_vjp(dout: Array, x: Array, *, axis: int = 0, epsilon: float = 1e-4) -> Any:
    axes, epsilon = axes_of(axis, x.ndim), float(epsilon)
    squares = total(x * x, axes)
    norm = np.sqrt(np.maximum(squares, epsilon))
    y = x / norm
    major = dominant(y * y)
    minor = np.where(major, 0, y)
    tangential = np.where(
        major,
        dout * total(minor * minor, axes) - y * total(dout * minor, axes),
        dout - y * total(dout * y, axes),
    )
    undefined = (squares == epsilon) | ~np.isfinite(x).all(axes, keepdims=True)
    return (masked(np.where(squares < epsilon, dout, tangential) / norm, undefined),)


class _LocalResponse:
    """Local response normalisation and its gradient, at one input."""

    def __init__(
        self,
        x: Array,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        require(x.ndim == 4, "x must have rank 4")
        self.x, self.alpha, self.beta = x, float(alpha), float(beta)
        self.radius = min(int(depth_radius), x.shape[1] - 1)
        self.own = self.alpha * x * x
        self.others = float(bias) + self.alpha * self._neighbours(x * x)
        self.base = self.others + self.own
        self.factor = self.base**-self.beta
        # A fractional power of a negative base is NaN. The result is unspecified where rounding
        # can change the base's sign, and at -inf, whose power IEEE's pow and sqrt disagree on.
        negative = (self.base < 0) & (not self.beta.is_integer())
        unsettled = np.isinf(self.base) | (self.base > -_ROUNDING * abs(float(bias)))
        self.no_power = (self.base == 0) | negative & unsettled
        self.no_real_power = negative & ~unsettled

    def _neighbours(self, values: Array) -> Any:
        """Sums each channel's window without its centre."""
        radius = self.radius
        padded = np.pad(values, [(0, 0), (radius, radius), (0, 0), (0, 0)])
        windows = sliding_window_view(padded, 2 * radius + 1, axis=1)
        return windows[..., :radius].sum(-1) + windows[..., radius + 1 :].sum(-1)

    def _near(self, flags: Array) -> Any:
        return flags | (self._neighbours(flags) > 0) if flags.any() else flags

    def output(self) -> Array:
        y = self.x * self.factor
        # NaN to the power 0 is 1 by IEEE's rule, and NaN by propagation.
        # Without alpha the base is the bias itself, so even a zero is exact.
        undefined = (self.no_power & (self.alpha != 0)) | np.isnan(y) | np.isnan(self.base)
        return mask_unless_nan(y, undefined, self._near(np.isnan(self.x)) | self.no_real_power)

    def gradient(self, dout: Array) -> Array:
        x, beta = self.x, self.beta
        diagonal = self.others + (1 - 2 * beta) * self.own
        cross = self._neighbours(dout * (x / self.base) * self.factor)
        dx = dout * (diagonal / self.base) * self.factor - 2 * self.alpha * beta * x * cross
        undefined = self._near(self.no_power | self._near(~np.isfinite(x)) | ~np.isfinite(dout))
        return mask_unless_nan(dx, undefined, self._near(self._near(np.isnan(x)) | np.isnan(dout)))


@wide_range
def _lrn(x: Array, **attrs: Any) -> Array:
    return _LocalResponse(x, **attrs).output()


@wide_range
def _lrn_vjp(dout: Array, x: Array, **attrs: Any) -> tuple[Array]:
    dx = _LocalResponse(x, **attrs).gradient(dout)
    return (masked(dx, np.isnan(np.asarray(dx))),)


@wide_range
def _lrn_grad(dout: Array, x: Array, y: Array, **attrs: Any) -> Array:
    require(dout.shape == x.shape == y.shape, "dout, x and y must have one shape")
    return _LocalResponse(x, **attrs).gradient(dout)


def _channel_mean(x: Array) -> Any:
    return total(x, non_channel_axes(x)) / (x.size // x.shape[1])


def _statistics(x: Array, mean: Any, variance: Any, is_training: bool) -> tuple[Array, ...]:
    """Return (x - mean, mean, variance), with the batch's own statistics in training."""
    if mean is None or variance is None:
        require(is_training and mean is variance, "mean and variance are missing")
    else:
        mean, variance = per_channel(mean, x), per_channel(variance, x)
    if not is_training:
        return x - mean, mean, variance
    mean = _channel_mean(x)
    centred = x - mean
    centred -= _channel_mean(centred)  # The mean's own rounding matters when the spread is small.
    return centred, mean, _channel_mean(centred * centred)


@wide_range
def _batch_norm(
    x: Array, scale: Array, bias: Array, *given: Any, is_training: bool = False, epsilon: Any = 1e-5
) -> tuple[Array, ...]:
    scale, bias = per_channel(scale, x), per_channel(bias, x)
    centred, mean, variance = _statistics(x, given[0], given[1], is_training)
    spread = np.sqrt(variance + float(epsilon))
    y = centred / spread * scale + bias
    nan_input: Any = np.isnan(x)
    infinite: Any = False
    if is_training:
        axes = non_channel_axes(x)
        nan_input = nan_input.any(axes, keepdims=True)
        infinite = (np.isinf(x).any(axes, keepdims=True) & ~nan_input).ravel()
    else:
        nan_input = nan_input | np.isnan(mean) | np.isnan(variance)
    undefined = np.isnan(y) | (spread == 0) | np.isinf(scale)
    y = mask_unless_nan(y, undefined, nan_input | np.isnan(scale) | np.isnan(bias))
    return y, *(masked(vector.ravel(), infinite) for vector in (mean, variance) * 2)


@wide_range
def _batch_norm_gradients(
    dy: Array, x: Array, scale: Array, *given: Any, is_training: bool = False, epsilon: Any = 1e-5
) -> tuple[Array, Array, Array]:
    axes, epsilon = non_channel_axes(x), float(epsilon)
    centred, _, variance = _statistics(x, given[0], given[1], is_training)
    spread = np.sqrt(variance + epsilon)
    normal = centred / spread
    dnormal = dy
    if is_training:
        dnormal = dy - _channel_mean(dy)
        if x.size == 2 * x.shape[1]:
            # Two values normalise to -1 and 1 but for epsilon, so all else cancels.
            dnormal = dnormal * (epsilon / (variance + epsilon))
        else:
            dnormal = dnormal - normal * _channel_mean(dnormal * normal)
    scale = per_channel(scale, x)
    dx, dscale = dnormal / spread * scale, total(dy * normal, axes, keepdims=False)
    return (
        masked(dx, np.isnan(dx) | (spread == 0) | np.isinf(scale)),
        masked(dscale, np.isnan(dscale) | (spread == 0).ravel()),
        total(dy, axes, keepdims=False),
    )


def _batch_norm_vjp(
    douts: tuple[Any, ...], x: Array, scale: Array, bias: Array, *given: Any, **attrs: Any
) -> tuple[Any, ...]:
    frozen = (None if vector is None else np.zeros_like(vector) for vector in given)
    return *_batch_norm_gradients(douts[0], x, scale, *given, **attrs), *frozen


REFERENCES = {
    "Softmax": _softmax_form(lambda softmax: softmax.probabilities, Distribution.vjp),
    "LogSoftmax": _softmax_form(Distribution.logs, Distribution.logs_vjp),
    "L2Normalize": define(_l2_normalize, _l2_normalize_vjp),
    "LRN": define(_lrn, _lrn_vjp),
    "LRNGrad": define(_lrn_grad),
    "BatchNorm": define(
        _batch_norm,
        _batch_norm_vjp,
        dtypes=lambda x, scale, *others, **attrs: (x.dtype, *[scale.dtype] * 4),
    ),
}
