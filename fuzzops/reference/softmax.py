"""The softmax that normalisation, reductions and losses share."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.reference.precision import dominant, total


class Distribution:
    """Softmax over `axes`. Its probabilities are NaN wherever the peak logit is not finite."""

    def __init__(self, logits: Array, axes: tuple[int, ...]) -> None:
        self._axes = axes
        self.peak = logits.max(axes, keepdims=True)
        # With an infinite peak the formula gives NaN, and the limit may give something else.
        self.unspecified = np.isinf(self.peak)
        self._shifted = logits - self.peak
        weights = np.exp(self._shifted)
        self._mass = total(weights, axes)
        self.probabilities = weights / self._mass
        self._dominant = dominant(self.probabilities)

    def _sum_of_minor(self, values: Array) -> Array:
        return total(np.where(self._dominant, 0, values), self._axes)

    def logs(self) -> Any:
        near_zero = np.log1p(-self._sum_of_minor(self.probabilities))
        return np.where(self._dominant, near_zero, self._shifted - np.log(self._mass))

    def minus(self, labels: Array) -> Any:
        near_one = (1 - labels) - self._sum_of_minor(self.probabilities)
        return np.where(self._dominant, near_one, self.probabilities - labels)

    def vjp(self, dout: Array) -> Any:
        # A constant added to dout changes nothing, and this one removes the term that cancels.
        dout = dout - total(np.where(self._dominant, dout, 0), self._axes)
        return self.probabilities * (dout - total(self.probabilities * dout, self._axes))

    def logs_vjp(self, dout: Array) -> Any:
        shares = self.probabilities
        near_one = dout * self._sum_of_minor(shares) - shares * self._sum_of_minor(dout)
        return np.where(self._dominant, near_one, dout - shares * total(dout, self._axes))
