"""Internal: what ran for one target, as plain data that workers can send and add up."""

import zlib
from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Any

from fuzzops import trees
from fuzzops.case import Case

_VALUES_LISTED = 200  # per attribute


@dataclass
class Tally:
    cases: int = 0
    signatures: int = 0
    inconclusive: int = 0
    """Cases in which no check could judge any element."""

    executed: int = 0
    """Cases with values, as opposed to those that only test inference or errors."""

    replayed: int = 0
    digest: int = 0
    """The sum of the cases' checksums: equal for two runs of the same cases."""

    ran: Counter[str] = field(default_factory=Counter)
    undecided: Counter[str] = field(default_factory=Counter)
    inapplicable: dict[str, str] = field(default_factory=dict)
    dtypes: set[str] = field(default_factory=set)
    ranks: set[int] = field(default_factory=set)
    rules: set[str] = field(default_factory=set)
    attrs: dict[str, set[str]] = field(default_factory=dict)

    def count(self, case: Case, judged: dict[str, bool], inapplicable: dict[str, str]) -> None:
        self.inapplicable |= inapplicable
        if not judged:
            return
        self.cases += 1
        self.ran.update(judged.keys())
        self.undecided.update(check for check, conclusive in judged.items() if not conclusive)
        if on_values := [
            value for check, value in judged.items() if check not in ("infer", "errors")
        ]:
            self.executed += 1
            self.inconclusive += not any(on_values)
        if case.raises is not None:
            self.rules.add(case.raises.rule)
        checksum = zlib.crc32(case.signature.encode())
        for array in case.arrays:
            checksum = zlib.crc32(array.tobytes(), checksum)
        self.digest = (self.digest + checksum) % 2**48

    def cover(self, signature: Case) -> None:
        self.signatures += 1
        self.dtypes |= {each.dtype.name for each in signature.arrays}
        self.ranks |= {each.ndim for each in signature.arrays}
        constants = {
            f"input {at}": x for at, x in enumerate(signature.args) if not trees.tensors(x)
        }
        for name, value in (signature.attrs | constants).items():
            self.attrs.setdefault(name, set()).add(repr(value))

    def never_applied(self) -> dict[str, str]:
        return {check: why for check, why in self.inapplicable.items() if not self.ran[check]}

    def add(self, other: "Tally") -> None:
        for name in (
            "cases",
            "signatures",
            "inconclusive",
            "executed",
            "replayed",
            "ran",
            "undecided",
        ):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in ("inapplicable", "dtypes", "ranks", "rules"):
            setattr(self, name, getattr(self, name) | getattr(other, name))
        self.digest = (self.digest + other.digest) % 2**48
        for name, values in other.attrs.items():
            self.attrs[name] = set(sorted(self.attrs.get(name, set()) | values)[:_VALUES_LISTED])

    def to_data(self) -> dict[str, Any]:
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        data |= {name: sorted(data[name]) for name in ("dtypes", "ranks", "rules")}
        data |= {name: dict(data[name]) for name in ("ran", "undecided")}
        return data | {"attrs": {name: sorted(self.attrs[name]) for name in sorted(self.attrs)}}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Tally":
        sets = {name: set(data[name]) for name in ("dtypes", "ranks", "rules")}
        counters = {name: Counter(data[name]) for name in ("ran", "undecided")}
        attrs = {name: set(values) for name, values in data["attrs"].items()}
        return cls(**{**data, **sets, **counters, "attrs": attrs})
