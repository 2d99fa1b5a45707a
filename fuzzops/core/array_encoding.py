"""Arrays as JSON, bit for bit.

Values are text inside strings, since tools that rewrite JSON round big integers and lose -0.
"""

import base64
import math
import zlib
from typing import Any

import numpy as np

from fuzzops.core.dtypes import DECLARABLE, FLOAT64, Array, DType, is_float, part_dtype

MAX_ARRAY_BYTES = 256 * 2**20
"""The limit on the decoded size of all the arrays of one file together."""

_READABLE = 256  # elements; larger arrays are compressed
_DTYPES = {each.name: each for each in DECLARABLE}


def dtype_named(name: Any) -> DType:
    if name not in _DTYPES:
        raise ValueError(f"unknown dtype {name!r:.40}")
    return _DTYPES[name]


def raw_bytes(array: Array) -> bytes:
    """Return the array's bytes in row-major order, little-endian."""
    flat = np.ascontiguousarray(array).reshape(-1)
    return (flat if np.little_endian else flat.byteswap()).tobytes()


def number_text(value: Any) -> str:
    """Return the shortest text that parses back to this NumPy scalar, bit for bit."""
    if not is_float(value.dtype):
        return str(int(value))
    if np.isnan(value):
        plain = value.tobytes() == np.array(np.nan).astype(value.dtype).tobytes()
        return "nan" if plain else f"nan:{int(np.array(value).view(f'u{value.itemsize}')):x}"
    for digits in range(1, 18):
        rounded = float(f"{float(value):.{digits}g}")
        with np.errstate(over="ignore"):
            if np.array(rounded).astype(value.dtype) == value:
                return repr(rounded)
    raise AssertionError("17 digits give any float64 back")


def _number(text: str, dtype: DType) -> Any:
    if not is_float(dtype):
        return np.array(int(text), dtype)
    if text.startswith("nan:"):
        return np.array(int(text[4:], 16), f"u{dtype.itemsize}").view(dtype)
    return np.array(float(text), FLOAT64).astype(dtype)


def encode_array(array: Array) -> dict[str, Any]:
    encoded: dict[str, Any] = {
        "dtype": dtype_named(array.dtype.name).name,
        "shape": list(array.shape),
    }
    if array.size > _READABLE:
        return encoded | {"zlib": base64.b64encode(zlib.compress(raw_bytes(array))).decode()}
    flat = np.ascontiguousarray(array).reshape(-1).view(part_dtype(array.dtype))
    rows = flat.reshape(math.prod(array.shape[:-1]), -1) if array.size else flat.reshape(0, 0)
    return encoded | {"values": [" ".join(map(number_text, row)) for row in rows]}


class ArrayReader:
    """Decodes the arrays of one file, and refuses too many bytes before it allocates them."""

    def __init__(self) -> None:
        self._room = MAX_ARRAY_BYTES

    def __call__(self, encoded: dict[str, Any]) -> Array:
        dtype, shape = dtype_named(encoded["dtype"]), tuple(encoded["shape"])
        if len(shape) > 32 or not all(type(size) is int and size >= 0 for size in shape):
            raise ValueError(f"bad shape {encoded['shape']!r:.80}")
        length = math.prod(shape) * dtype.itemsize
        self._room -= length
        if self._room < 0:
            raise MemoryError(f"its arrays exceed the limit of {MAX_ARRAY_BYTES >> 20} MiB")
        if "zlib" in encoded:
            stream = zlib.decompressobj()
            data = stream.decompress(base64.b64decode(encoded["zlib"], validate=True), length + 1)
            if len(data) != length or not stream.eof:
                raise ValueError(f"the compressed data does not fit shape {list(shape)}")
            flat = np.frombuffer(data, dtype)
            return (flat.copy() if np.little_endian else flat.byteswap()).reshape(shape)
        texts, part = [text for row in encoded["values"] for text in row.split()], part_dtype(dtype)
        if len(texts) * part.itemsize != length:
            raise ValueError(f"{len(texts)} values do not fit shape {list(shape)}")
        data = b"".join(_number(text, part).tobytes() for text in texts)
        return np.frombuffer(data, dtype).reshape(shape).copy()
