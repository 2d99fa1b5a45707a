"""A finding as one JSON document. docs/reference/corpus-format.md describes the format."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.array_encoding import ArrayReader, dtype_named, encode_array
from fuzzops.core.case import Layout
from fuzzops.core.diagnosis import Cause, Diagnosis
from fuzzops.core.dtypes import FLOAT8, INT4
from fuzzops.core.failure import Evidence, Failure
from fuzzops.core.finding import Finding
from fuzzops.core.large import are_large
from fuzzops.core.parts import owners
from fuzzops.core.platform import Platform
from fuzzops.core.settings import CHECKS, ENDINGS
from fuzzops.core.source import Source
from fuzzops.core.tangents import TANGENT_SPACES
from fuzzops.core.value_encoding import decode_case, encode_case

FORMAT = (
    2  # the newest version of the file format. A case that format 1 can hold is written in that.
)
_EVIDENCE = ("got", "expected", "allowed", "bad")
_SOURCE = {"module": str, "file": str, "attribute": str, "constructed": bool}
_DIAGNOSIS = {
    "cause": str,
    "is_note": bool,
    "event": str,
    "where": str,
    "code": str,
    "accuracy": float,
}
_NEWER_DTYPES = [each.name for each in (*FLOAT8, *INT4)]
_X64 = "wide"  # the stored name of `Source.needs_x64`


class Unreadable(ValueError):
    """A file cannot be read as a stored case. The message gives the cause."""


def to_document(finding: Finding) -> dict[str, Any]:
    failure = finding.failure
    observed: dict[str, Any] = {
        "message": failure.message,
        "symptom": failure.symptom,
        "during": failure.during,
        "notes": finding.notes,
        "outputs": [[list(shape), dtype] for shape, dtype in failure.outputs],
        "tensors": finding.layout.tensors,
        "axes": [list(names) for names in finding.layout.axes],
        "differentiated": list(finding.source.differentiated),
        "source": {name: getattr(finding.source, name) for name in _SOURCE}
        | {_X64: finding.source.needs_x64},
    }
    if finding.source.home:
        observed["home"] = finding.source.home
    if finding.platform:
        observed["platform"] = vars(finding.platform)
    observed |= _added_in_format_2(finding.source)
    if any(each is not None for each in finding.case.cotangents or ()):
        observed["output names"] = list(finding.source.outputs)
    if failure.paths:
        observed["paths"] = list(failure.paths)
    if diagnosis := failure.diagnosis:
        observed["diagnosis"] = {
            name: kind(getattr(diagnosis, name)) for name, kind in _DIAGNOSIS.items()
        }
    if (evidence := failure.evidence) and not are_large([evidence.got]):
        arrays = {name: encode_array(np.asarray(getattr(evidence, name))) for name in _EVIDENCE}
        observed["evidence"] = {"view": evidence.view, "position": evidence.position, **arrays}
    document = {
        "format": 1,
        "id": finding.id,
        "target": finding.target,
        "check": finding.check,
        "case": encode_case(finding.case),
        "observed": observed,
    }
    is_newer = finding.check == "ensures" or _added_in_format_2(finding.source)
    return document | {"format": 2} if is_newer or _has_newer_values(document) else document


def _added_in_format_2(source: Source) -> dict[str, Any]:
    fields = {
        "tangent spaces": list(map(list, source.tangent_spaces)),
        "complex": source.is_complex,
        "invariant": source.invariant and {x: getattr(source.invariant, x) for x in _SOURCE},
    }
    return {name: value for name, value in fields.items() if value}


def _has_newer_values(encoded: Any) -> bool:
    match encoded:
        case {"dtype": str(name)} | [list(), str(name)]:
            return name in _NEWER_DTYPES
        case {"kind": "key" | "named"} | {
            "kind": "graph",
            "fields": {"control": _} | {"donates": _},
        }:
            return True
        case dict() | list():
            members = encoded.values() if isinstance(encoded, dict) else encoded
            return any(map(_has_newer_values, members))
    return False


def from_document(document: Any) -> Finding:
    if (
        not isinstance(document, dict)
        or type(version := document.get("format")) is not int
        or version < 1
    ):
        raise Unreadable("not a fuzzops case: it has no format version")
    if version > FORMAT:
        raise Unreadable(
            f"format {version} is newer than this release reads ({FORMAT}); upgrade fuzzops"
        )
    try:
        finding = _finding(document)
    except MemoryError as error:
        raise Unreadable(f"too large: {error}") from None
    except KeyError as error:
        raise Unreadable(f"damaged: the field {error} is missing") from None
    except (
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        zlib.error,
    ) as error:
        raise Unreadable(f"damaged: {error}") from None
    if document.get("id", finding.id) != finding.id:
        raise Unreadable(
            'damaged: the case does not match its id (after a deliberate edit, delete "id")'
        )
    return finding


def _typed(value: Any, kind: type, name: str) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{name} must be of type {kind.__name__}, got {value!r:.40}")
    return value


def _texts(values: Any, name: str) -> list[str]:
    return [_typed(each, str, name) for each in _typed(values, list, name)]


def _finding(document: dict[str, Any]) -> Finding:
    read = ArrayReader()
    case = decode_case(_typed(document["target"], str, "target"), document["case"], read)
    observed, check = document.get("observed", {}), document["check"]
    message, symptom, during = (
        _typed(observed.get(key, ""), str, key) for key in ("message", "symptom", "during")
    )
    if check not in (*CHECKS, *ENDINGS) or during not in (*CHECKS, ""):
        raise ValueError(f"unknown check {during or check!r:.40}")
    if case.raises is not None:
        _texts(list(vars(case.raises).values()), "raises")
    if any(
        not isinstance(x, np.ndarray | None)
        for x in (*(case.cotangents or ()), *(case.tangents or ()))
    ):
        raise ValueError("cotangents and tangents must be arrays")
    positions = range(len(owners(case.arrays)))
    if any(_typed(at, int, "constants") not in positions for at in case.constants):
        raise ValueError("constants must be positions of tensors")
    outputs = tuple(
        (tuple(_typed(size, int, "outputs") for size in shape), dtype_named(dtype).name)
        for shape, dtype in observed.get("outputs", [])
    )
    evidence = _evidence(observed["evidence"], read) if "evidence" in observed else None
    count = len(case.arrays)
    tensors = _texts(observed.get("tensors", [f"arg{at}" for at in range(count)]), "tensors")
    axes = [
        tuple(x and _typed(x, str, "axes") for x in names)
        for names in observed.get("axes", [()] * count)
    ]
    if len(tensors) != count or len(axes) != count:
        raise ValueError("tensors and axes must name each tensor of the case")
    stated = dict(observed.get("source", {}))
    x64 = _typed(stated.pop(_X64, False), bool, _X64)
    differentiated = tuple(
        _typed(at, int, "differentiated") for at in observed.get("differentiated", [])
    )
    home = _typed(observed.get("home", ""), str, "home")
    paths = tuple(_texts(observed.get("paths", []), "paths"))
    diagnosis = _diagnosis(observed["diagnosis"]) if "diagnosis" in observed else None
    failure = Failure(check, case, message, evidence, symptom, during, outputs, paths, diagnosis)
    spaces = tuple((at, space) for at, space in observed.get("tangent spaces", []))
    if not all(at in positions and space in TANGENT_SPACES for at, space in spaces):
        raise ValueError("a tangent space is unknown, or belongs to no tensor")
    source = replace(
        _source(stated),
        needs_x64=x64,
        differentiated=differentiated,
        tangent_spaces=spaces,
        is_complex=_typed(observed.get("complex", False), bool, "complex"),
        outputs=tuple(_texts(observed.get("output names", []), "output names")),
        invariant=_source(observed["invariant"]) if "invariant" in observed else None,
        home=home,
    )
    notes = _texts(observed.get("notes", []), "notes")
    platform = _platform(observed["platform"]) if "platform" in observed else None
    return Finding(failure, Layout(tensors, axes), source, notes, platform=platform)


def _platform(stated: dict[str, Any]) -> Platform:
    return Platform(**{key: _typed(value, str, key) for key, value in stated.items()})


def _source(stated: dict[str, Any]) -> Source:
    return Source(**{key: _typed(value, _SOURCE[key], key) for key, value in stated.items()})


def _diagnosis(encoded: dict[str, Any]) -> Diagnosis:
    stated = {name: _typed(encoded[name], kind, name) for name, kind in _DIAGNOSIS.items()}
    return Diagnosis(Cause(stated.pop("cause")), **stated)


def _evidence(encoded: dict[str, Any], read: ArrayReader) -> Evidence:
    got, expected, allowed, bad = (read(encoded[name]) for name in _EVIDENCE)
    if (
        len({each.shape for each in (got, expected, allowed, bad)}) > 1
        or bad.dtype != bool
        or not bad.any()
    ):
        raise ValueError("the arrays of the evidence do not fit together")
    view, position = (
        _typed(encoded["view"], str, "view"),
        _typed(encoded["position"], int, "position"),
    )
    return Evidence(view, position, got, expected, allowed, bad)
