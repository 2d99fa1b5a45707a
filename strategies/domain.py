"""The values that an argument may take."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np

from fuzzops.core.dtypes import (
    FLOAT16,
    FLOAT64,
    Array,
    DType,
    finfo,
    is_complex,
    is_float,
    part_dtype,
)
from fuzzops.core.errors import SetupError


@dataclass(frozen=True)
class Domain:
    """Values from `low` to `high`, both included, and the `special` ones besides.

    A bound of None is moderate for the dtype. An infinite bound is the dtype's largest finite
    value: infinities and NaN are drawn only when `special` lists them.
    """

    low: float | None = None
    high: float | None = None
    special: Iterable[float] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.special, Iterable):
            raise SetupError(f"Domain: special must be a list of numbers, got {self.special!r}")
        object.__setattr__(self, "special", tuple(self.special))
        bounds = [bound for bound in (self.low, self.high) if bound is not None]
        for number in (*bounds, *self.special):
            if not isinstance(number, Real):
                raise SetupError(f"Domain: expected a number, got {number!r}")
        if any(map(math.isnan, bounds)) or (len(bounds) == 2 and bounds[0] > bounds[1]):
            raise SetupError(f"Domain: no number lies from {self.low} to {self.high}")


MODERATE = Domain()
EVERYTHING = Domain(-math.inf, math.inf, (math.inf, -math.inf, math.nan))


@dataclass(frozen=True)
class Span:
    """Internal: a Domain resolved for one dtype, with bounds that the dtype can represent."""

    dtype: DType
    low: float
    high: float
    smallest: float  # the least magnitude above zero that is worth drawing
    special: tuple[float, ...]

    @property
    def largest(self) -> float:
        return max(abs(self.low), abs(self.high), self.smallest)

    def holds(self, values: Array) -> Array:
        if is_complex(values.dtype):
            return np.asarray(self.holds(values.real) & self.holds(values.imag))
        wide = values.astype(FLOAT64)
        inside: Array = (wide >= self.low) & (wide <= self.high)
        for value in self.special:
            inside |= np.isnan(wide) if math.isnan(value) else wide == value
        return inside


@lru_cache(maxsize=4096)
def span_of(domain: Domain, dtype: DType) -> Span:
    """Resolve a domain for a dtype. For a complex dtype, return the span of each part."""
    dtype = part_dtype(dtype)
    floating = is_float(dtype)
    moderate = 1000 if floating and dtype != FLOAT16 else 100
    low, high = domain.low, domain.high
    if low is None:
        low = -moderate if high is None or high > -moderate else 2 * high
    if high is None:
        high = moderate if low < moderate else 2 * low
    if floating:
        span = _float_span(dtype, low, high, tuple(map(float, domain.special)))
    else:
        span = _integer_span(dtype, low, high, domain.special)
    if span.low > span.high:
        raise SetupError(f"{domain} holds no value of dtype {dtype}")
    return span


def _float_span(dtype: DType, low: float, high: float, special: tuple[float, ...]) -> Span:
    info = finfo(dtype)
    if math.isinf(low) or math.isinf(high):
        smallest = float(info.tiny)
    else:
        ceiling = 2.0**-10 if dtype == FLOAT16 else 1e-8
        stated = [abs(low) or 1, abs(high) or 1, max(abs(low), abs(high)) / 1000 or 1]
        smallest = max(min(ceiling, *stated), float(info.tiny))
    top = float(info.max)
    low, high = (min(max(bound, -top), top) for bound in (low, high))
    return Span(dtype, _round_up(low, dtype), -_round_up(-high, dtype), smallest, special)


def _round_up(bound: float, dtype: DType) -> float:
    rounded = np.array(bound, FLOAT64).astype(dtype)
    if float(rounded) < bound:
        rounded = np.nextafter(rounded, np.array(np.inf).astype(dtype))
    tiny = float(finfo(dtype).tiny)
    return tiny if 0 < float(rounded) < tiny else float(rounded)


def _integer_span(dtype: DType, low: float, high: float, special: Iterable[float]) -> Span:
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    whole = tuple(int(value) for value in special if least <= value <= most)
    low, high = (
        math.ceil(min(max(low, least), most + 1)),
        math.floor(max(min(high, most), least - 1)),
    )
    return Span(dtype, low, high, 1, whole)
