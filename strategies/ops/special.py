"""The gamma function and its relatives."""

import math
import sys
from dataclasses import replace

from fuzzops.core.dtypes import FLOAT
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.ops.pointwise import float_binary, unary

# Finite, since the formula for LBeta is inf - inf at an infinity and defines no result.
_POSITIVE = Domain(sys.float_info.min, math.inf)

OPERATORS = {
    "LGamma": unary(FLOAT),
    "DiGamma": unary(FLOAT),
    "IGamma": float_binary("a", "x"),
    "LBeta": replace(float_binary("x", "y"), domains=lambda case: {0: _POSITIVE, 1: _POSITIVE}),
}
