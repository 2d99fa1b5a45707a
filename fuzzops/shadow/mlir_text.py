"""Reads MLIR's types and attributes from their printed form, which is alike in all releases."""

import math
import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np

from fuzzops.core.dtypes import BOOL, Array, DType, is_complex, is_float, part_dtype, widen
from fuzzops.core.trees import Tensor

_SPECIAL_NAMES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
_KINDS = {"f": "float", "i": "int", "ui": "uint"}
_ELEMENT = re.compile(r"0x[0-9A-F]+|[-+.\deE]*\d|true|false")
_FIELD = re.compile(r"(\w+) = (\[[^\]]*\]|[^,>}]*)")


@lru_cache(maxsize=1024)
def tensor_type(text: str) -> Tensor:
    """Read a type such as `tensor<2x3xf32>`."""
    sizes, element = _groups(r"tensor<((?:\d+x)*)(.*)>", text)
    if (name := _SPECIAL_NAMES.get(element)) is None:
        kind, bits, encoding = _groups(r"(f|i|ui)(\d+)(\w*)", element)
        name = f"{_KINDS[kind]}{bits}{encoding and '_'}{encoding.lower()}"
    return Tensor(tuple(map(int, sizes.split("x")[:-1])), np.dtype(name))


def _groups(pattern: str, text: str) -> tuple[str, ...]:
    if (found := re.fullmatch(pattern, text, re.DOTALL)) is None:
        raise ValueError(f"cannot read {text:.60}")
    return found.groups()


def attribute_value(text: str) -> Any:
    """Read an attribute. A record becomes a dict, in which a missing field is an empty tuple."""
    if text.startswith("dense<"):
        elements, kind = _groups(r"dense<(.*)> : (tensor<.*)", text)
        return widen(_dense(elements, tensor_type(kind)))
    if text.startswith(("array<", "[")):
        return tuple(map(attribute_value, _ELEMENT.findall(re.sub(r"^array<\w+", "", text))))
    if (fields := _FIELD.findall(text)) or text.endswith(("{}", "<>")):
        return defaultdict(tuple, {name: attribute_value(value) for name, value in fields})
    if enumerated := re.fullmatch(r"#\w+<\w+ (\w+)>", text):
        return enumerated[1]
    if number := re.fullmatch(r"(-?\d+)( : \w+)?", text):
        return int(number[1])
    return {"true": True, "false": False}.get(text, text)


def _dense(text: str, kind: Tensor) -> Array:
    if text.startswith('"'):
        raw = np.frombuffer(bytes.fromhex(text[3:-1]), np.uint8)
        is_packed = kind.dtype == BOOL and raw.size < math.prod(kind.shape)
        values = np.unpackbits(raw, count=kind.size, bitorder="little") if is_packed else raw
        values = values.view(kind.dtype)
    else:
        dtype = part_dtype(kind.dtype)
        values = np.array([_element(each, dtype) for each in _ELEMENT.findall(text)], dtype)
        values = values.view(kind.dtype) if is_complex(kind.dtype) else values
    if values.size == 1:
        return np.broadcast_to(values.reshape(()), kind.shape)
    return values.reshape(kind.shape)


def _element(text: str, dtype: DType) -> Any:
    if text.startswith("0x"):
        return np.array(int(text, 16), f"u{dtype.itemsize}").view(dtype)
    return float(text) if is_float(dtype) else attribute_value(text)
