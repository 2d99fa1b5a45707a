"""How much rounding a working precision explains."""

import math
from dataclasses import dataclass
from functools import cache

from fuzzops.core.dtypes import FLOAT32, FLOAT64, DType, finfo


@dataclass(frozen=True)
class Precision:
    dtype: DType
    """Gives the range of intermediate results."""

    unit: float
    """The largest relative error of one rounding."""

    @property
    def is_16_bit(self) -> bool:
        return self.unit > 1e-6

    @property
    def reach(self) -> float:
        """The relative change of the inputs that a sound kernel's rounding may amount to."""
        if self.is_16_bit:
            return 3 * self.unit  # 64 roundings would hide an error of 25% in bfloat16.
        # A float64 kernel is held against a reference that is no better than itself.
        return (256 if self.dtype == FLOAT64 else 64) * self.unit

    def growth(self, terms: int) -> float:
        """How far a sum of this many terms may exceed `reach`."""
        if self.is_16_bit:
            return max(1, math.sqrt(terms) / 3)
        return 1 + terms / 128  # Adding equal terms one by one errs the same way every time.


@cache
def precision_of(dtype: DType) -> Precision:
    return Precision(dtype, float(finfo(dtype).eps) / 2)


TF32 = Precision(FLOAT32, 2.0**-11)
