"""Measures the rounding noise in a kernel's results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, finfo, is_float
from fuzzops.execution.program import to_numpy
from fuzzops.oracle.perturbation import pattern


def jitter(compute: Callable[..., Any], *groups: Sequence[Array]) -> list[Array]:
    """How unevenly each result moves when the inputs move by a few bits.

    A second difference cancels all that is smooth, so a wrong formula earns no allowance.
    """

    def results(number: int, side: int) -> list[Array]:
        moved = ([_nudged(x, number, at, side) for at, x in enumerate(group)] for group in groups)
        return [each.astype(FLOAT64) for each in to_numpy(compute(*moved))]

    centre = results(0, 0)
    noise = [np.zeros(each.shape) for each in centre]
    for number in (0, 1, *range(5, 13)):
        # Unequal steps: rounding is a sawtooth, which equal steps would often see as a line.
        for at, (behind, ahead) in enumerate(zip(results(number, -1), results(number, 2))):
            bend = np.abs(2 * behind + ahead - 3 * centre[at]) / 1.5
            noise[at] = np.where(np.isfinite(bend), np.maximum(noise[at], bend), noise[at])
    return noise


def _nudged(values: Array, number: int, position: int, side: int) -> Array:
    if not is_float(values.dtype) or not side:
        return values
    wide, eps = values.astype(FLOAT64), float(finfo(values.dtype).eps)
    bits = 1 if eps > 1e-6 else 1 + number
    shift = np.abs(wide) * (1 + bits * eps)
    shift = shift.astype(values.dtype).astype(FLOAT64) - np.abs(wide)
    signs = np.sign(wide * pattern(number, position, wide))
    return np.asarray(wide + np.nan_to_num(side * signs * shift)).astype(values.dtype)
