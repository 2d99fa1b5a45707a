"""How much rounding a working precision explains."""

from dataclasses import dataclass
from functools import cache

from fuzzops.core.dtypes import FLOAT32, FLOAT64, DType, finfo


@dataclass(frozen=True)
class Precision:
    """A working precision: its range, and its unit roundoff."""

    dtype: DType
    """The dtype that gives the range of intermediate results."""

    unit: float
    """The unit roundoff: the largest relative error of one rounding."""

    @property
    def is_16_bit(self) -> bool:
        return self.unit > 1e-6

    @property
    def reach(self) -> float:
        """The backward error allowed: the relative change of the inputs that rounding explains."""
        if self.is_16_bit:
            return 3 * self.unit  # 64 roundings would hide an error of 25% in bfloat16.
        # A float64 kernel is compared with a reference that is no more precise than itself.
        return (256 if self.dtype == FLOAT64 else 64) * self.unit


@cache
def unit_roundoff(dtype: DType) -> float:
    return float(finfo(dtype).eps) / 2


def finer(first: DType, second: DType) -> DType:
    """Return the float dtype with more digits."""
    return min(first, second, key=unit_roundoff)


def coarsest(*precisions: Precision | None) -> Precision:
    return max(filter(None, precisions), key=lambda each: each.unit)


@cache
def precision_of(dtype: DType) -> Precision:
    return Precision(dtype, unit_roundoff(dtype))


TF32 = Precision(FLOAT32, 2.0**-11)
