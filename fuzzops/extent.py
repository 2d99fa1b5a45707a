"""The kinds and sizes of error that a known failure excuses."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fuzzops.dtypes import FLOAT64, Array, is_float
from fuzzops.failure import Evidence

GROSS = 0.4
"""The relative error from which no digit is right. A factor of 2 is 0.5, a flipped sign 2."""

# A pinned case is one sample of its fault, so other cases may err by this many times as much.
_HEADROOM = 30


class Kind(IntEnum):
    """What is wrong with one element."""

    NUMBER = 0
    """A finite number where another is due. Only this kind has a size."""

    ZERO = 1
    """Zero where another finite number is due."""

    NONFINITE = 2
    """The result or the expected value is NaN or infinite."""

    SIGN_OF_ZERO = 3


def kinds(evidence: Evidence) -> Array:
    """For each element, its Kind if it is wrong."""
    got, expected = evidence.got.astype(FLOAT64), evidence.expected.astype(FLOAT64)
    if not is_float(evidence.got.dtype):
        return np.full(got.shape, Kind.NUMBER)
    with np.errstate(all="ignore"):
        finite = np.isfinite(got) & np.isfinite(expected.astype(evidence.got.dtype))
    conditions = [~finite, (got == 0) & (expected == 0), got == 0]
    return np.select(conditions, [Kind.NONFINITE, Kind.SIGN_OF_ZERO, Kind.ZERO], Kind.NUMBER)


def relative_errors(evidence: Evidence, elementwise: bool) -> Array:
    """Each element's error over the larger of its two values.

    Unless the function is elementwise, a small element may be what is left of large terms, so
    the error is also relative to the largest expected element.
    """
    got, expected = evidence.got.astype(FLOAT64), evidence.expected.astype(FLOAT64)
    scale = np.fmax(np.abs(got), np.abs(expected))
    if not elementwise:
        scale = np.fmax(scale, np.abs(expected).max(where=np.isfinite(expected), initial=0))
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(got / scale - expected / scale))


@dataclass(frozen=True)
class Extent:
    """The errors that one fault makes."""

    up_to: float = 0.0
    """The largest relative error of a finite result."""

    kinds: frozenset[Kind] = frozenset()
    """Those that it makes besides, whatever their size."""

    @classmethod
    def around(cls, evidence: Evidence, elementwise: bool) -> "Extent":
        """The errors that are like those of one failure."""
        seen = kinds(evidence)
        numbers = evidence.bad & (seen == Kind.NUMBER)
        size = float(relative_errors(evidence, elementwise).max(where=numbers, initial=0))
        up_to = math.inf if size >= GROSS else min(_HEADROOM * size, GROSS)
        return cls(up_to, frozenset(map(Kind, np.unique(seen[evidence.bad & ~numbers]))))

    def holds(self, evidence: Evidence, elementwise: bool) -> Array:
        """For each element, whether its error is within this extent."""
        seen = kinds(evidence)
        small = relative_errors(evidence, elementwise) <= self.up_to
        sized = (seen == Kind.NUMBER) | (seen == Kind.ZERO)
        return np.asarray(np.isin(seen, list(self.kinds)) | (sized & small))
