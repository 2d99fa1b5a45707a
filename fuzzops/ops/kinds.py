"""The kinds of Python value that attributes and constant inputs take."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from fuzzops.ops import dtypes
from fuzzops.ops.dtypes import DType
from fuzzops.ops.validation import Shape, WrongType, WrongValue, describe, one_of

T = TypeVar("T")


@dataclass(frozen=True)
class Kind(Generic[T]):
    """A type and the rules for its values, kept apart as all types are checked before any value."""

    type_name: str
    has_type: Callable[[Any], bool]
    normalize: Callable[[Any], T]
    rules: tuple[tuple[str, Callable[[T], bool]], ...] = ()

    def where(self, expected: str, holds: Callable[[T], bool]) -> "Kind[T]":
        return replace(self, rules=(*self.rules, (expected, holds)))

    def parse(self, name: str, value: object) -> T:
        """Check the type, and return the value in its canonical, hashable form."""
        if not self.has_type(value):
            raise WrongType(name, self.type_name, describe(value))
        return self.normalize(value)

    def check_value(self, name: str, value: T) -> None:
        for expected, holds in self.rules:
            if value is not None and not holds(value):
                raise WrongValue(name, expected, repr(value))


def is_int(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64)


def is_float(value: object) -> bool:
    return isinstance(value, (float, np.floating, dtypes.BFLOAT16.type))


def to_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def optional(kind: Kind[T]) -> Kind[T | None]:
    rules: Any = kind.rules
    return Kind(
        f"{kind.type_name} or None",
        lambda value: value is None or kind.has_type(value),
        lambda value: None if value is None else kind.normalize(value),
        rules,
    )


def ints(*containers: type) -> Kind[Shape]:
    """Return the Kind that accepts ints in one of the given container types."""
    return Kind(
        f"a {' or '.join(container.__name__ for container in containers)} of ints",
        lambda value: isinstance(value, containers) and all(map(is_int, value)),  # type: ignore[call-overload]
        lambda value: tuple(map(int, value)),
    )


def int_or_ints(*containers: type, repeat: int = 1) -> Kind[Shape]:
    """Return a Kind like `ints` that also accepts one int, as `repeat` copies of itself."""
    several = ints(*containers)
    return Kind(
        f"an int or {several.type_name}",
        lambda value: is_int(value) or several.has_type(value),
        lambda value: (int(value),) * repeat if is_int(value) else several.normalize(value),
    )


def sizes(kind: Kind[Shape], *, minimum: int, length: int | None = None) -> Kind[Shape]:
    if length is not None:
        kind = kind.where(f"of length {length}", lambda value: len(value) == length)
    return kind.where(
        f"at least {minimum} in every entry", lambda value: all(size >= minimum for size in value)
    )


def int_from(minimum: int) -> Kind[int]:
    return INT.where(f"at least {minimum}", lambda value: value >= minimum)


def exactly(kind: Kind[T], only: T) -> Kind[T]:
    return kind.where(repr(only), lambda value: value == only)


def mode(*names: str) -> Kind[str]:
    """Return the Kind that accepts one of the given strings, ignoring case."""
    lower_case = replace(STRING, normalize=str.lower)
    return lower_case.where(" or ".join(map(repr, names)), lambda value: value in names)


def dtype_among(allowed: tuple[DType, ...]) -> Kind[DType]:
    def is_allowed(value: Any) -> bool:
        # NumPy would also read strings, None and Python's own types as dtypes.
        if isinstance(value, type) and issubclass(value, np.generic):
            return any(issubclass(value, dtype.type) for dtype in allowed)
        dtype = getattr(value, "dtype", None) if isinstance(value, type) else value
        return isinstance(dtype, np.dtype) and dtype in allowed

    return Kind(f"the dtype {one_of(allowed)}", is_allowed, np.dtype)


BOOL: Kind[bool] = Kind("a bool", lambda value: isinstance(value, bool), bool)
INT: Kind[int] = Kind("an int", is_int, int)
FLOAT: Kind[float] = Kind("a float", is_float, float)
NUMBER: Kind[float] = Kind(
    "an int or a float", lambda value: is_int(value) or is_float(value), to_float
)
STRING: Kind[str] = Kind("a string", lambda value: isinstance(value, str), str)
DTYPE = dtype_among(dtypes.ANY)
PAIR = sizes(int_or_ints(tuple, repeat=2), minimum=1, length=2)

_BY_TYPE: dict[object, Kind[Any]] = {
    bool: BOOL,
    int: INT,
    float: FLOAT,
    str: STRING,
    tuple: ints(tuple),
    np.dtype: DTYPE,
}


def kind_of(stated: Kind[T] | type[T]) -> Kind[T]:
    if isinstance(stated, Kind):
        return stated
    if not isinstance(stated, type) or stated not in _BY_TYPE:
        expected = "bool, int, float, str, tuple or np.dtype"
        raise TypeError(f"an Attribute or a Constant must be {expected}, got {describe(stated)}")
    return _BY_TYPE[stated]
