"""Arguments and attributes as JSON that keeps their Python types apart."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.array_encoding import ArrayReader, dtype_named, encode_array
from fuzzops.core.case import Case, Rejection
from fuzzops.core.dtypes import Array
from fuzzops.core.objects import stored_object
from fuzzops.core.trees import Record

ArrayWriter = Callable[[Array], Any]


class Unstorable(TypeError):
    """A value that the format has no way to hold."""


def encode(value: Any, write: ArrayWriter = encode_array) -> Any:
    if value is None or type(value) in (bool, str):
        return value
    if type(value) is int:
        return value if abs(value) < 2**53 else {"int": str(value)}
    if type(value) in (float, complex):
        return {type(value).__name__: repr(value)}
    if isinstance(value, np.ndarray | np.generic):
        return {"array" if isinstance(value, np.ndarray) else "scalar": write(np.asarray(value))}
    if isinstance(value, np.dtype) or (isinstance(value, type) and hasattr(value, "dtype")):
        return {"dtype": np.dtype(value).name}
    if type(value) is list:
        return [encode(each, write) for each in value]
    if type(value) is tuple:
        return {"tuple": [encode(each, write) for each in value]}
    if type(value) is dict and all(type(key) is str for key in value):
        return {"dict": {key: encode(each, write) for key, each in value.items()}}
    if record := value if isinstance(value, Record) else stored_object(value):
        return {"record": {"kind": record.kind, "fields": encode(record.fields, write)["dict"]}}
    raise Unstorable(f"a corpus cannot hold a value of type {type(value).__name__}")


def decode(encoded: Any, read: ArrayReader) -> Any:
    match encoded:
        case None | bool() | int() | str():
            return encoded
        case list():
            return [decode(each, read) for each in encoded]
        case {"int": str(text)}:
            return int(text)
        case {"float": str(text)}:
            return float(text)
        case {"complex": str(text)}:
            return complex(text)
        case {"array": dict(array)}:
            return read(array)
        case {"scalar": dict(array)}:
            return read(array)[()]
        case {"dtype": str(name)}:
            return dtype_named(name)
        case {"tuple": list(members)}:
            return tuple(decode(members, read))
        case {"dict": dict(members)}:
            return {key: decode(members[key], read) for key in sorted(members)}
        case {"record": {"kind": str(kind), "fields": dict(fields)}}:
            return Record(kind, decode({"dict": fields}, read))
    raise ValueError(f"unknown kind of value {encoded!r:.60}")


def encode_case(case: Case, write: ArrayWriter = encode_array) -> dict[str, Any]:
    encoded = {"args": encode(list(case.args), write), "attrs": encode(case.attrs, write)["dict"]}
    if case.raises is not None:
        encoded["raises"] = dict(vars(case.raises))
    for name in ("cotangents", "tangents", "constants"):
        if pinned := getattr(case, name):
            encoded[name] = encode(list(pinned), write)
    return encoded


def decode_case(target: str, encoded: dict[str, Any], read: ArrayReader) -> Case:
    def listed(name: str) -> tuple[Any, ...]:
        return tuple(decode({"tuple": encoded.get(name, [])}, read))

    return Case(
        target,
        decode({"tuple": encoded["args"]}, read),
        decode({"dict": encoded["attrs"]}, read),
        Rejection(**encoded["raises"]) if "raises" in encoded else None,
        cotangents=listed("cotangents") or None,
        tangents=listed("tangents") or None,
        constants=listed("constants"),
    )


def printable_form(case: Case) -> Case:
    """Return an unstorable case with each attribute replaced by its repr, for reports."""
    # Memory addresses are removed, so that another process produces the same text.
    attrs = {name: re.sub(r" at 0x\w+", "", repr(x)) for name, x in case.attrs.items()}
    return replace(case, args=tuple(case.arrays), attrs=attrs)
