"""The dtypes that are drawn, and facts about them."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from fuzzops.core.errors import unknown_name

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
UINT16: DType = np.dtype(np.uint16)
UINT32: DType = np.dtype(np.uint32)
UINT64: DType = np.dtype(np.uint64)
FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)
FLOAT8 = (np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2))
INT4 = (np.dtype(ml_dtypes.int4), np.dtype(ml_dtypes.uint4))

# The plainest dtype leads each group, since Hypothesis shrinks towards the front.
FLOAT = (FLOAT32, FLOAT16, BFLOAT16, FLOAT64)
INT = (INT32, INT8, UINT8, INT16, INT64)
NUM = FLOAT + INT
ANY = (*NUM, BOOL)

# JAX's own functions take more dtypes than the built-in operators do.
SIGNED = (INT32, INT8, INT16, INT64)
UNSIGNED = (UINT32, UINT8, UINT16, UINT64)
COMPLEX = (COMPLEX64, COMPLEX128)
INTEGER = SIGNED + UNSIGNED
INEXACT = FLOAT + COMPLEX
REAL = FLOAT + INTEGER
NUMBER = REAL + COMPLEX
ORDERED = (*REAL, BOOL)
EVERY = (*NUMBER, BOOL)
DECLARABLE = (*EVERY, *FLOAT8, *INT4)
"""The dtypes of a user's Kernel."""


def is_float(dtype: DType) -> bool:
    # NumPy does not count the floats of ml_dtypes among its floating types.
    return dtype.kind == "f" or (dtype.kind == "V" and "float" in dtype.type.__name__)


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu" or dtype in INT4


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def is_inexact(dtype: DType) -> bool:
    return is_float(dtype) or is_complex(dtype)


def part_dtype(dtype: DType) -> DType:
    """Return the dtype of the real part: a float for a complex dtype, or else the dtype itself."""
    return np.dtype(f"f{dtype.itemsize // 2}") if is_complex(dtype) else dtype


def needs_x64(dtype: DType) -> bool:
    """Whether JAX supports the dtype only with `jax_enable_x64` on."""
    return part_dtype(dtype).itemsize == 8


@cache
def finfo(dtype: DType) -> Any:
    """`np.finfo` that also knows bfloat16."""
    return ml_dtypes.finfo(dtype)


@cache
def iinfo(dtype: DType) -> Any:
    """`np.iinfo` that also knows 4-bit integers."""
    return ml_dtypes.iinfo(dtype)


def widest(dtype: DType) -> DType:
    """Return float64 for a float dtype, complex128 for a complex one, and any other as it is."""
    if is_float(dtype):
        return FLOAT64
    return COMPLEX128 if is_complex(dtype) else dtype


def widen(array: Array) -> Array:
    return array.astype(widest(array.dtype), copy=False)


def parse_dtype(stated: Any, among: Sequence[DType] = DECLARABLE) -> DType:
    """Convert a user's dtype name or scalar type to one of `among`, or raise SetupError."""
    names = [each.name for each in among]
    try:
        dtype: DType | None = None if stated is None else np.dtype(stated)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or dtype.name not in names:
        raise unknown_name("dtype", stated if dtype is None else dtype.name, names)
    return dtype


@cache
def dtype_name(dtype: DType) -> str:
    return dtype.name  # Cached, since NumPy computes it anew each time.
