"""The kinds and sizes of error that a known failure excuses."""

import math
import operator
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, finfo, is_float
from fuzzops.core.failure import Evidence

GROSS = 0.4
"""The relative error from which no digit is right. A factor of 2 is 0.5, a flipped sign 2."""

# A pinned case is one sample of its fault, so other cases may err by this many times as much.
_HEADROOM = 30


class Kind(IntEnum):
    """What is wrong with one element."""

    NUMBER = 0
    """One finite number where another is due, and neither is zero."""

    ZERO = 1
    """Zero where another finite number is due."""

    NONZERO = 2
    """A finite number where zero is due."""

    NONFINITE = 3
    """The result or the expected value is NaN or infinite."""

    SIGN_OF_ZERO = 4


def kinds(evidence: Evidence) -> Array:
    """For each element, its Kind if it is wrong."""
    got, expected = evidence.got.astype(FLOAT64), evidence.expected.astype(FLOAT64)
    with np.errstate(all="ignore"):
        due = expected.astype(evidence.got.dtype) if is_float(evidence.got.dtype) else expected
    conditions = {
        Kind.NONFINITE: ~(np.isfinite(got) & np.isfinite(due)),
        Kind.SIGN_OF_ZERO: (got == 0) & (due == 0),
        # What is within the allowance of zero may be its rounding, or the noise of a difference.
        Kind.ZERO: np.abs(got) <= evidence.allowed,
        Kind.NONZERO: (due == 0) | (np.abs(expected) <= evidence.allowed),
    }
    return np.select(list(conditions.values()), list(conditions), Kind.NUMBER)


def relative_errors(evidence: Evidence, elementwise: bool) -> Array:
    """Each element's error over the larger of its two values.

    Unless the function is elementwise, a small element may be what is left of large terms, so
    the error is also relative to the largest element of the array.
    """
    got, expected = evidence.got.astype(FLOAT64), evidence.expected.astype(FLOAT64)
    scale = np.fmax(np.abs(got), np.abs(expected))
    if not elementwise:
        # Of a gradient, only a few elements have an expected value.
        right = np.where(evidence.bad, expected, got)
        scale = np.fmax(scale, np.abs(right).max(where=np.isfinite(right), initial=0))
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(got / scale - expected / scale))


@dataclass(frozen=True)
class Extent:
    """The errors that one fault makes. The default holds none."""

    up_to: float = 0.0
    """The largest relative error of a finite result."""

    kinds: frozenset[Kind] = frozenset()
    """Those that it makes besides, whatever their size."""

    allowances: float = 0.0
    """The largest error in units of the check's allowance, which follows the dtype.

    In 16 bits a few allowances amount to the value itself, so there it holds no gross error.
    """

    absolute: float = 0.0
    """The largest error in units of the dtype's epsilon, where terms of order 1 cancel."""

    @classmethod
    def like(cls, kind: Kind, size: float, headroom: float = _HEADROOM) -> "Extent":
        """The errors that are like one of this kind and relative size."""
        if kind != Kind.NUMBER:
            return cls(kinds=frozenset({kind}))
        # A wrong value has no size of its own: it follows the inputs. In float64, two large
        # integers may differ by a size of 0.
        return cls(math.inf if size >= GROSS else min(headroom * size + math.ulp(0), GROSS))

    @classmethod
    def around(cls, evidence: Evidence, elementwise: bool) -> "Extent":
        """The errors that are like those of one failure."""
        seen = kinds(evidence)
        numbers = evidence.bad & (seen == Kind.NUMBER)
        size = float(relative_errors(evidence, elementwise).max(where=numbers, initial=0))
        each_kind = (cls.like(Kind(kind), size) for kind in np.unique(seen[evidence.bad]))
        return reduce(operator.or_, each_kind, cls())

    def __or__(self, other: "Extent") -> "Extent":
        """The errors of both."""
        return Extent(
            max(self.up_to, other.up_to),
            self.kinds | other.kinds,
            max(self.allowances, other.allowances),
            max(self.absolute, other.absolute),
        )

    def holds(self, evidence: Evidence, elementwise: bool) -> Array:
        """For each element, whether its error is within this extent."""
        seen, relative = kinds(evidence), relative_errors(evidence, elementwise)
        dtype = evidence.got.dtype
        unit = float(finfo(dtype).eps) if is_float(dtype) else 1.0
        with np.errstate(all="ignore"):
            error = np.abs(evidence.got.astype(FLOAT64) - evidence.expected.astype(FLOAT64))
            # Strictly, since float64 makes 0 of the difference of two large integers.
            small = (relative < self.up_to) | (error < self.absolute * unit)
            near = error < self.allowances * evidence.allowed
            small |= near & ((relative < GROSS) | (dtype.itemsize > 2))
        sized = (seen != Kind.NONFINITE) & (seen != Kind.SIGN_OF_ZERO)
        # A fault that puts 0 in the place of a value does so for an infinity or a NaN too.
        zeroed = (evidence.got == 0) & (seen == Kind.NONFINITE) & (Kind.ZERO in self.kinds)
        return np.asarray(np.isin(seen, list(self.kinds)) | (sized & small) | zeroed)


NOTHING = Extent()

SLIGHT = Extent(allowances=100)
"""Up to two digits are lost beyond those that the check allows."""

NONFINITE = Extent(kinds=frozenset({Kind.NONFINITE}))
ZERO = Extent(kinds=frozenset({Kind.ZERO}))
NONZERO = Extent(kinds=frozenset({Kind.NONZERO}))
SIGN_OF_ZERO = Extent(kinds=frozenset({Kind.SIGN_OF_ZERO}))

OUT_OF_RANGE = NONFINITE | ZERO | SLIGHT
"""What comes of an intermediate result that overflows or underflows, or nearly does."""

SAME_SIGN = Extent(1.01)
"""Any finite error that leaves the sign right, as the loss of one positive term does."""

FINITE = Extent(math.inf)
ANY = FINITE | NONFINITE
