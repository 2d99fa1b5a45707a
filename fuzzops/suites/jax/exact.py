"""Evaluates a formula in mpmath, where SciPy and JAX disagree."""

import gc
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mpmath
import numpy as np

from fuzzops.core.dtypes import Array

_BITS = 160
# The budgets count function calls and not seconds, so that a run is reproducible.
_CALLS_PER_VALUE, _CALLS_PER_DISPUTE = 150_000, 3_000_000


class _TooSlow(BaseException):
    """Aborts a slow evaluation. It is a BaseException, so that mpmath does not catch it."""


class Exact:
    """Evaluates a formula for one disagreement between SciPy and JAX, within a budget of calls.

    An element that would take too long is masked.
    """

    def __init__(self, formula: Callable[..., Any]) -> None:
        self._formula = formula
        self._calls_left = _CALLS_PER_DISPUTE
        self._settled: dict[str, Any] = {}

    def __call__(
        self, usual: Sequence[Array], args: Sequence[Any], attrs: dict[str, Any], heard: Array
    ) -> list[Array]:
        """Return the `usual` outputs, recomputed exactly where `heard` is set, else masked."""
        values = [np.array(np.ma.getdata(each)) for each in usual]
        masks = [np.array(np.ma.getmaskarray(each) | ~heard) for each in usual]
        for index in map(tuple, np.argwhere(heard).tolist()):
            point = [_element(each, heard.shape, index) for each in args]
            if (key := repr(point)) not in self._settled:
                self._settled[key] = self._value(point, attrs)
            for value, mask, exact in zip(values, masks, self._settled[key] or ()):
                mask[index] |= exact is None
                value[index] = _preferred(exact, value[index])
        return [np.ma.MaskedArray(value, mask) for value, mask in zip(values, masks)]

    def _value(self, point: list[Any], attrs: dict[str, Any]) -> Sequence[Any] | None:
        """Evaluate the formula at one point. Each output is None if the evaluation fails.

        Return None where a convention decides the result: at a pole, at a NaN, and at an infinity
        unless the formula is finite there, as it is for a bound that truncates nothing.
        """
        numbers = [each for each in point if isinstance(each, float | complex)]
        if np.isnan(numbers).any():
            return None
        results = self._evaluated(point, attrs)
        is_finite = results is not None and None not in results and np.isfinite(results).all()
        return results if is_finite or np.isfinite(numbers).all() else None

    def _evaluated(self, point: list[Any], attrs: dict[str, Any]) -> Sequence[Any] | None:
        try:
            with mpmath.workprec(_BITS), self._counting():
                result = self._formula(*map(_number, point), **attrs)
                return [complex(x) for x in (result if isinstance(result, tuple) else [result])]
        except (_TooSlow, mpmath.libmp.NoConvergence, OverflowError, MemoryError, RecursionError):
            return [None] * 4
        except ZeroDivisionError:
            return None
        except ValueError as error:
            return None if "pole" in str(error) else [None] * 4

    @contextmanager
    def _counting(self) -> Iterator[None]:
        limit = max(self._calls_left - _CALLS_PER_VALUE, 0)

        def count(*event: object) -> None:
            self._calls_left -= 1
            if self._calls_left < limit:
                raise _TooSlow  # Python then removes this function itself.

        previous, collects = sys.getprofile(), gc.isenabled()
        try:
            gc.disable()  # JAX has a callback there, in which Python would swallow the exception.
            sys.setprofile(count)
            yield
        finally:
            sys.setprofile(previous)
            if collects:
                gc.enable()


def _element(argument: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> Any:
    is_array = isinstance(argument, np.ndarray)
    return np.broadcast_to(argument, shape)[index].item() if is_array else argument


def _number(value: Any) -> Any:
    if not isinstance(value, complex):
        return mpmath.mpf(value) if isinstance(value, float) else value
    # The sign of a zero chooses the side of a branch cut.
    sides = (x or mpmath.ldexp(math.copysign(1, x), -3000) for x in (value.real, value.imag))
    return mpmath.mpc(*sides)


def _preferred(exact: complex | None, usual: Any) -> Any:
    """Return mpmath's value, or the usual one where that is more apt.

    mpmath has no signed zero, and returns a complex number outside a real function's domain.
    """
    if exact is None or np.isnan(exact) or exact == usual:
        return usual
    if np.iscomplexobj(usual):
        return exact
    return usual if abs(exact.imag) > 1e-30 * abs(exact.real) else exact.real
