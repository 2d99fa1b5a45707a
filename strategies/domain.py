"""The values that an argument may take."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from fuzzops.core.dtypes import (
    FLOAT16,
    FLOAT64,
    Array,
    DType,
    finfo,
    iinfo,
    is_complex,
    is_float,
    part_dtype,
)
from fuzzops.core.errors import SetupError, unknown_name
from fuzzops.strategies.expressions import names_in, value_of

STRUCTURES = (
    *("sorted", "distinct", "permutation", "simplex", "unit"),
    *("symmetric", "spd", "lower", "upper", "invertible"),
)
_BOUNDS = ("low", "high", "sums_to")


@dataclass(frozen=True, repr=False)
class Domain:
    """Values from `low` to `high`, both included, and the `special` ones besides.

    A bound of None is moderate for the dtype. An infinite bound is the dtype's largest finite
    value: infinities and NaN are drawn only when `special` lists them. A bound or `sums_to` may be
    an expression of a Kernel's dimensions, such as "t-1".

    `structure` names a property of the last axis or two, or is a function from a drawn array to a
    legal one. `sums_to` is the sum along the last axis.
    """

    low: float | str | None = None
    high: float | str | None = None
    special: Iterable[float] = ()
    _: KW_ONLY
    structure: str | Callable[[Array], Any] | None = None
    sums_to: float | str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.special, Iterable):
            raise SetupError(f"Domain: special must be a list of numbers, got {self.special!r}")
        object.__setattr__(self, "special", tuple(self.special))
        stated = [x for x in (self.low, self.high, self.sums_to) if x is not None]
        numbers = [x for x in stated if not (isinstance(x, str) and names_in(x))]
        for number in (*numbers, *self.special):
            if not isinstance(number, Real):
                raise SetupError(
                    f"Domain: expected a number, got {number!r}. A bound may also be an "
                    "expression of dimensions, such as 't-1'"
                )
        low, high = self.low, self.high
        is_reversed = isinstance(low, Real) and isinstance(high, Real) and high < low
        if is_reversed or any(each != each for each in numbers):
            raise SetupError(f"Domain: no number lies from {self.low} to {self.high}")
        if not (self.structure in (None, *STRUCTURES) or callable(self.structure)):
            raise unknown_name("structure", self.structure, STRUCTURES)
        if self.structure is not None and self.sums_to is not None:
            raise SetupError("Domain: give structure or sums_to. A function can impose both")

    def __repr__(self) -> str:
        stated = {name: x for name, x in vars(self).items() if x is not None and x != ()}
        return f"Domain({', '.join(f'{name}={value!r}' for name, value in stated.items())})"


def is_structured(domain: Domain) -> bool:
    return domain.structure is not None or domain.sums_to is not None


def _expressions(domain: Domain) -> dict[str, str]:
    return {name: x for name in _BOUNDS if isinstance(x := getattr(domain, name), str)}


def dimensions_in(domain: Domain) -> list[str]:
    """List the names that a domain's bounds depend on."""
    return [name for each in _expressions(domain).values() for name in names_in(each) or ()]


def at_sizes(domain: Domain, sizes: Mapping[str, Any]) -> Domain | None:
    """Return the domain with numbers for its expressions, or None if it is then empty."""
    numbers: dict[str, Any] = {name: value_of(x, sizes) for name, x in _expressions(domain).items()}
    low, high = (numbers.get(name, getattr(domain, name)) for name in ("low", "high"))
    return None if None not in (low, high) and low > high else replace(domain, **numbers)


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
    if names := dimensions_in(domain):
        raise SetupError(f"{domain} depends on {names[0]}, and only a Kernel has dimensions")
    low: Any = domain.low
    high: Any = domain.high
    if domain.sums_to is not None:
        low = min(0, float(domain.sums_to)) if low is None else low
        high = max(float(domain.sums_to), low) + max(-low, 0) if high is None else high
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
        rounded = np.nextafter(rounded, np.array(finfo(dtype).max))
    tiny = float(finfo(dtype).tiny)
    return tiny if 0 < float(rounded) < tiny else float(rounded)


def _integer_span(dtype: DType, low: float, high: float, special: Iterable[float]) -> Span:
    least, most = (0, 1) if dtype.kind == "b" else (iinfo(dtype).min, iinfo(dtype).max)
    whole = tuple(int(value) for value in special if least <= value <= most)
    low, high = (
        math.ceil(min(max(low, least), most + 1)),
        math.floor(max(min(high, most), least - 1)),
    )
    return Span(dtype, low, high, 1, whole)
