"""Writes values as Python source. Strings always go through `repr`, so none can become code."""

import base64
import zlib
from typing import Any

import numpy as np

from fuzzops.core.array_encoding import number_text, raw_bytes
from fuzzops.core.dtypes import Array, DType, is_complex, is_float
from fuzzops.core.objects import is_named, stored_object
from fuzzops.core.trees import is_key, is_stored_object

_READABLE = 400  # elements


def dtype_literal(dtype: DType) -> str:
    return f"{'np' if dtype.type.__module__ == 'numpy' else 'jnp'}.{dtype.name}"


def _nested(array: Array) -> str:
    if array.ndim:
        return "[" + ", ".join(_nested(np.asarray(each)) for each in array) + "]"
    return number_text(array[()]) if is_float(array.dtype) else repr(array.item())


def array_literal(array: Array) -> str:
    if is_complex(array.dtype) and array.size:
        # A literal such as -4-0j would lose the sign of its zero.
        pairs = array_literal(np.stack([array.real, array.imag], -1))
        return f"{pairs}.view({dtype_literal(array.dtype)})[..., 0]"
    dtype = dtype_literal(array.dtype)
    data = raw_bytes(array)
    uniform = array.size > 8 and data == data[: array.itemsize] * array.size
    if uniform or 0 < array.size <= _READABLE:
        text = _nested(np.asarray(array.flat[0]) if uniform else array)
        if "nan:" not in text:
            return (
                f"np.full({array.shape}, {text}, {dtype})"
                if uniform
                else f"np.array({text}, {dtype})"
            )
    return f"unpack({base64.b64encode(zlib.compress(data)).decode()!r}, {dtype}, {array.shape})"


def literal(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return array_literal(value)
    if isinstance(value, np.generic):
        return f"{array_literal(np.asarray(value))}[()]"
    if isinstance(value, np.dtype) or (isinstance(value, type) and hasattr(value, "dtype")):
        return f"np.dtype({dtype_literal(np.dtype(value))})"
    if is_key(value):
        return f"Key({', '.join(literal(value.fields[x]) for x in ('data', 'implementation'))})"
    if is_named(value):
        return f"named({', '.join(literal(value.fields[x]) for x in ('module', 'name'))})"
    if record := value if is_stored_object(value) else stored_object(value):
        members = dict(zip(record.fields["names"], record.fields["values"]))
        names = ", ".join(literal(record.fields[key]) for key in ("module", "class"))
        return f"instance({names}, {literal(members)})"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(literal, value)) + "," * (len(value) == 1) + ")"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if value is None or type(value) in (bool, int, float, complex, str):
        return repr(value)
    return f"sys.exit({f'Write the value {value!r} into this script.'!r})"
