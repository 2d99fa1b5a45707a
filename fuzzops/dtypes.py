"""Internal: the dtypes of the operator contract, and facts about them."""

from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from fuzzops.errors import unknown_name

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)

# The plainest dtype leads each group, since Hypothesis shrinks towards the front.
FLOAT = (FLOAT32, FLOAT16, BFLOAT16, FLOAT64)
INT = (INT32, INT8, UINT8, INT16, INT64)
NUM = FLOAT + INT
ANY = (*NUM, BOOL)


def is_float(dtype: DType) -> bool:
    # NumPy does not count bfloat16 among its floating types.
    return dtype.kind == "f" or dtype == BFLOAT16


@cache
def finfo(dtype: DType) -> Any:
    """`np.finfo` that also knows bfloat16."""
    return ml_dtypes.finfo(dtype)


def parse_dtype(stated: Any) -> DType:
    """The dtype that a user means by a name or a scalar type."""
    names = [each.name for each in (*ANY, *map(np.dtype, ("uint16", "uint32", "uint64")))]
    try:
        dtype: DType | None = None if stated is None else np.dtype(stated)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or dtype.name not in names:
        raise unknown_name("dtype", stated if dtype is None else dtype.name, names)
    return dtype
