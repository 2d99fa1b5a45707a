"""Our dataclasses as JSON, for another process or host. A finding travels as a stored case."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from cattrs.preconf.json import make_converter

from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.source import Listing
from fuzzops.core.value_encoding import Unstorable, printable_form
from fuzzops.corpus.document import from_document, to_document

T = TypeVar("T")

_NOT_STORED = ("id", "reason", "order", "path", "unstorable")
_converter = make_converter()
_converter.register_unstructure_hook(float, float)  # JSON takes no NumPy scalar.


def dumps(message: object) -> str:
    return _converter.dumps(message)


def loads(text: str, kind: type[T]) -> T:
    return _converter.loads(text, kind)


@_converter.register_unstructure_hook
def _packed(finding: Finding) -> dict[str, Any]:
    try:
        document = to_document(finding)
    except Unstorable as error:
        finding.unstorable = str(error)
        failure = replace(finding.failure, case=printable_form(finding.case))
        document = to_document(replace(finding, failure=failure))
    del document["id"]
    packed = {name: getattr(finding, name) for name in _NOT_STORED}
    packed |= {"probe": int(finding.case.probe), "definition": finding.source.definition}
    packed["site"] = finding.failure.site
    if invariant := finding.source.invariant:
        packed["invariant"] = invariant.definition
    with suppress(SetupError):  # The receiver has no target that could write a program out.
        if listing := finding.listing():
            packed["listing"] = vars(listing)
    return packed | {"document": document}


@_converter.register_structure_hook
def _unpacked(packed: dict[str, Any], kind: object) -> Finding:
    finding = from_document(packed["document"])
    case = replace(finding.case, probe=packed["probe"])
    finding.failure = replace(finding.failure, case=case, site=packed["site"])
    finding.source = replace(finding.source, definition=packed["definition"])
    if invariant := finding.source.invariant:
        invariant = replace(invariant, definition=packed["invariant"])
        finding.source = replace(finding.source, invariant=invariant)
    if "listing" in packed:
        finding.source = replace(finding.source, listing=lambda _: Listing(**packed["listing"]))
    for name in _NOT_STORED:
        setattr(finding, name, packed[name])
    return finding
