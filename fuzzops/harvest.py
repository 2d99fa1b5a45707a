"""Internal: what a piece of work brings back, and how that crosses between processes."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from fuzzops.corpus.document import from_document, to_document
from fuzzops.corpus.values import Unstorable
from fuzzops.finding import Finding
from fuzzops.tally import Tally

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

    def to_json(self) -> str:
        """Whole findings travel, since a worker may share no disk with the controller."""
        findings = [
            {"document": _document(each), **{name: getattr(each, name) for name in _CARRIED}}
            for each in self.findings
        ]
        return json.dumps(vars(self) | {"tally": self.tally.to_data(), "findings": findings})

    @classmethod
    def from_json(cls, text: str) -> "Harvest":
        data = json.loads(text)
        findings = [from_document(each["document"]) for each in data["findings"]]
        for finding, sent in zip(findings, data["findings"]):
            for name in _CARRIED:
                setattr(finding, name, sent[name])
        return cls(**data | {"tally": Tally.from_data(data["tally"]), "findings": findings})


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
