"""How a benchmark kernel and its faults are described."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

KINDS = (
    "tiling",
    "mask",
    "overflow",
    "cancellation",
    "accumulator",
    "constant",
    "attribute",
    "broadcasting",
    "ties",
    "dtype",
    "backward",
)

Call = tuple[tuple[np.ndarray, ...], dict[str, Any]]


@dataclass(frozen=True)
class Fault:
    """One mistake in a kernel.

    `witness()` gives `(args, attrs)` inside the declared domain on which the variant is plainly
    wrong. `smallest` gives the sizes of the smallest failing case, leaving out dimensions at their
    minimum. Every witness has exactly those sizes.
    """

    name: str
    kind: str
    witness: Callable[[], Call]
    smallest: dict[str, int]


@dataclass(frozen=True)
class Subject:
    """A kernel: `build(None)` is correct, and `build(fault.name)` has that one fault.

    `options` holds keywords for `fuzzops.Kernel`. `domains` holds keywords for `fuzzops.Domain`,
    by parameter name or "*".
    """

    name: str
    build: Callable[[str | None], Callable]
    reference: Callable
    shapes: str
    options: dict[str, Any]
    faults: list[Fault]
    domains: dict[str, dict[str, Any]] = field(default_factory=dict)


def witness(*args: Any, dtype: Any = np.float32, **attrs: Any) -> Callable[[], Call]:
    """Lists and float64 arrays take `dtype`; other arrays keep their own."""

    def convert(arg: Any) -> np.ndarray:
        keeps_dtype = isinstance(arg, np.ndarray) and arg.dtype != np.float64
        return np.array(arg, dtype=None if keeps_dtype else dtype)

    return lambda: (tuple(map(convert, args)), dict(attrs))


def sparse(size: int, entries: dict[int, float]) -> np.ndarray:
    """A vector that is zero but for `entries`."""
    vector = np.zeros(size)
    vector[list(entries)] = list(entries.values())
    return vector
