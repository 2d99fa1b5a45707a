"""The dtypes of the operator contract. The library shares no code with the fuzzer."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

BOOL, INT8, UINT8, INT16, INT32, INT64 = map(
    np.dtype, ("bool", "int8", "uint8", "int16", "int32", "int64")
)
FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("float16", "float32", "float64"))
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)

FLOAT = (FLOAT32, FLOAT16, BFLOAT16, FLOAT64)
INT = (INT32, INT8, UINT8, INT16, INT64)
NUM = FLOAT + INT
ANY = (*NUM, BOOL)


def is_float(dtype: DType) -> bool:
    # NumPy does not count bfloat16 among its floating types.
    return dtype.kind == "f" or dtype == BFLOAT16


def finfo(dtype: DType) -> Any:
    """Return `np.finfo`, for bfloat16 too."""
    return ml_dtypes.finfo(dtype)
