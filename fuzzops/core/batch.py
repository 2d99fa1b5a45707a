"""Internal: what a piece of work brings back, and how that crosses between processes."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding, fault_key
from fuzzops.core.source import Listing
from fuzzops.core.tally import Tally
from fuzzops.core.value_encoding import Unstorable
from fuzzops.corpus.document import from_document, to_document

_CARRIED = ("id", "reason", "order", "path", "unstorable")


@dataclass
class Harvest:
    target: str
    by_user: bool = False
    tally: Tally = field(default_factory=Tally)
    findings: list[Finding] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Why some of the work could not be done."""

    replaces: str | None = None
    """The id of a finding that was delivered before, and of which this holds the shrunk form."""

    def redone(self, later: "Harvest") -> "Harvest":
        """With the results of another attempt at the same work, which may not have come as far."""
        seen = {fault_key(each.failure, each.reason) for each in later.findings}
        missed = [x for x in self.findings if fault_key(x.failure, x.reason) not in seen]
        tally = max(later.tally, self.tally, key=lambda each: each.cases)
        return replace(later, tally=tally, findings=[*later.findings, *missed])

    def to_json(self) -> str:
        """Whole findings travel, since a worker may share no disk with the controller."""
        findings = list(map(_packed, self.findings))
        return json.dumps(vars(self) | {"tally": self.tally.to_data(), "findings": findings})

    @classmethod
    def from_json(cls, text: str) -> "Harvest":
        data = json.loads(text)
        findings = list(map(_unpacked, data["findings"]))
        return cls(**data | {"tally": Tally.from_data(data["tally"]), "findings": findings})


def _packed(finding: Finding) -> dict[str, Any]:
    packed = {"document": _document(finding), "probe": int(finding.case.probe)}
    # The receiver has no target that could write a program out.
    with suppress(SetupError):
        if listing := finding.source.listing and finding.source.listing(finding.case):
            packed["listing"] = vars(listing)
    packed["definition"] = finding.source.definition
    return packed | {name: getattr(finding, name) for name in _CARRIED}


def _unpacked(packed: dict[str, Any]) -> Finding:
    finding = from_document(packed["document"])
    finding.failure = replace(finding.failure, case=replace(finding.case, probe=packed["probe"]))
    finding.source = replace(finding.source, definition=packed["definition"])
    if "listing" in packed:
        finding.source = replace(finding.source, listing=lambda _: Listing(**packed["listing"]))
    for name in _CARRIED:
        setattr(finding, name, packed[name])
    return finding


def _document(finding: Finding) -> dict[str, Any]:
    try:
        document = to_document(finding)
    except Unstorable as error:
        # It can still be printed, with text in place of what cannot be written.
        finding.unstorable = str(error)
        attrs = {name: repr(value) for name, value in finding.case.attrs.items()}
        case = replace(finding.case, args=tuple(finding.case.arrays), attrs=attrs)
        document = to_document(replace(finding, failure=replace(finding.failure, case=case)))
    del document["id"]
    return document
