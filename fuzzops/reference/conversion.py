"""Implicit conversion of a group of inputs to one dtype."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import (
    BFLOAT16,
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    Array,
    DType,
    is_float,
)
from fuzzops.reference.shapes import require

_ASCENDING = (BOOL, INT8, UINT8, INT16, INT32, INT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64)


def _is_tensor(member: Any) -> bool:
    return isinstance(member, np.ndarray | np.generic)


def _common_dtype(dtypes: set[DType], scalars: set[type]) -> DType:
    highest = max(dtypes, key=_ASCENDING.index)
    if float in scalars and not is_float(highest):
        return FLOAT32
    if int in scalars and highest == BOOL:
        return INT64
    if highest == UINT8 and INT8 in dtypes:
        return INT16
    if highest == BFLOAT16 and FLOAT16 in dtypes:
        return FLOAT32
    return highest


def _cast(member: Any, dtype: DType) -> Array:
    if type(member) is int:
        if not is_float(dtype):
            require(np.iinfo(dtype).min <= member <= np.iinfo(dtype).max, "the int does not fit")
        elif member.bit_length() > 63:
            member = float(member)
    return np.asarray(member).astype(dtype, copy=False)


def convert(*members: Any) -> tuple[Any, ...]:
    dtypes = {member.dtype for member in members if _is_tensor(member)}
    if len(members) < 2 or not dtypes:
        return members
    dtype = _common_dtype(dtypes, set(map(type, members)))
    return tuple(_cast(member, dtype) for member in members)


def product_dtype(x: Array, *others: Any, **attrs: Any) -> DType:
    """The dtype of a matrix product or a convolution."""
    return INT32 if x.dtype == INT8 else x.dtype


def as_factor(x: Array) -> Array:
    return x.astype(product_dtype(x), copy=False)
