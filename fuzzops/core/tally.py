"""What ran for one target, as plain data that workers can send and add up."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.coverage import Coverage
from fuzzops.core.dtypes import EVERY, dtype_name
from fuzzops.core.footprint import Footprint
from fuzzops.core.outcome import Verdict

_VALUES_LISTED = 200  # the most distinct values kept for each attribute
_COUNTS = ("cases", "signatures", "compiled", "inconclusive", "executed", "replayed", "rejected")
_COUNTERS = (
    "ran",
    "undecided",
    "judged_by_dtype",
    "inconclusive_by_dtype",
    "failed_by_dtype",
    "known_by_dtype",
)
_SETS = (
    "dtypes",
    "ranks",
    "rules",
    "inputs_tried",
    "preempted",
    "passed_in",
    "mended",
    "declared_dtypes",
    "declared_rules",
    "declared_checks",
)

JUDGED = "judged"


def _stated_dtypes(case: Case) -> list[str]:
    """List the dtypes passed as arguments or attributes, for a call that takes no tensor."""
    stated = [x for x in (*case.args, *case.attrs.values()) if isinstance(x, np.dtype | type)]
    return [dtype_name(dtype) for dtype in EVERY if dtype in stated]


@dataclass
class Tally:
    """The counts of what ran for one target: cases, checks, dtypes and attributes."""

    cases: int = 0
    signatures: int = 0
    compiled: int = 0
    """The signatures that ran on the device, and not only in the shadow."""

    inconclusive: int = 0
    """Cases in which no check could judge any element."""

    executed: int = 0
    """Cases with values, as opposed to those that only test inference or errors."""

    replayed: int = 0
    rejected: int = 0
    """Drawn cases that turned out not to be legal. They are not among `cases`."""

    seconds: float = 0.0
    """Spent on cases, in all workers together. Shrinking is not counted."""

    why_rejected: str = ""
    digest: int = 0
    """The sum of the cases' checksums: equal for two runs of the same cases."""

    ran: Counter[str] = field(default_factory=Counter)
    undecided: Counter[str] = field(default_factory=Counter)
    parts: dict[str, dict[str, Counter[str]]] = field(default_factory=dict)
    """Case counts by check, by output or argument, and then by `JUDGED` or `Unjudged` reason."""

    preempted: set[str] = field(default_factory=set)
    """The checks that did not run on some case, because a failure, usually known, ended it."""

    inputs_tried: set[str] = field(default_factory=set)
    """The dtypes and listed inputs of the `Claim` that some signature has tried."""

    by_input: "dict[str, Tally]" = field(default_factory=dict)
    """A Kernel's counts of checks, apart for the cases drawn for each dtype or listed input."""

    inapplicable: dict[str, str] = field(default_factory=dict)
    dtypes: set[str] = field(default_factory=set)
    ranks: set[int] = field(default_factory=set)
    rules: set[str] = field(default_factory=set)
    attrs: dict[str, set[str]] = field(default_factory=dict)

    coverage: Coverage = field(default_factory=Coverage)

    footprints: dict[str, Footprint] = field(default_factory=dict)
    passed_in: set[str] = field(default_factory=set)
    """Each check with the dtypes of a call that it judged, and that did not fail."""

    mended: set[str] = field(default_factory=set)
    """The ids of the baseline's findings whose cases pass now."""

    nearest: float = 0.0
    """The highest error over allowance among passing cases, up to 1. 0: exact, or not measured."""

    # Cases with values, by their leading dtype.
    judged_by_dtype: Counter[str] = field(default_factory=Counter)
    inconclusive_by_dtype: Counter[str] = field(default_factory=Counter)
    failed_by_dtype: Counter[str] = field(default_factory=Counter)
    known_by_dtype: Counter[str] = field(default_factory=Counter)

    declared_dtypes: set[str] = field(default_factory=set)
    declared_rules: set[str] = field(default_factory=set)
    declared_checks: set[str] = field(default_factory=set)

    def declare(self, dtypes: Iterable[str], rules: Iterable[str], checks: Iterable[str]) -> None:
        """Record what the target could cover. Call it before `count`, which depends on it."""
        self.declared_dtypes.update(dtypes)
        self.declared_rules.update(rules)
        self.declared_checks.update(checks)

    def leading_dtype(self, case: Case) -> str:
        """Name the dtype that the case was drawn for, ignoring indices and masks. May be empty."""
        names = [dtype_name(each.dtype) for each in case.arrays] or _stated_dtypes(case)
        if not names:
            return min(self.declared_dtypes) if len(self.declared_dtypes) == 1 else ""
        return min(names, key=lambda name: (name not in self.declared_dtypes, name == "bool"))

    def count(self, case: Case, verdict: Verdict) -> None:
        self._count_checks(verdict)
        if not verdict.outcomes:
            return
        self.cases += 1
        self.add_footprints(verdict.footprints)
        self.passed_in |= verdict.passed_in
        judged = verdict.judged
        if on_values := [x for check, x in judged.items() if check not in ("infer", "errors")]:
            self.executed += 1
            if not any(on_values):
                self.inconclusive += 1
            by_dtype = self.judged_by_dtype if any(on_values) else self.inconclusive_by_dtype
            by_dtype[self.leading_dtype(case)] += 1
        if case.raises is not None:
            self.rules.add(case.raises.rule)
        checksum = zlib.crc32(case.signature.encode())
        for array in case.arrays:
            checksum = zlib.crc32(array.tobytes(), checksum)
        self.digest = (self.digest + checksum) % 2**48

    def add_footprints(self, footprints: Mapping[str, Footprint]) -> None:
        for key, each in footprints.items():
            self.footprints[key] = self.footprints.get(key, Footprint()) | each

    def count_inputs(self, inputs: Iterable[str], verdict: Verdict) -> None:
        for name in inputs:
            self.by_input.setdefault(name, Tally())._count_checks(verdict)

    def _count_checks(self, verdict: Verdict) -> None:
        if verdict.rejected:
            self.rejected += 1
            self.why_rejected = self.why_rejected or verdict.rejected
        self.inapplicable |= verdict.inapplicable
        self.preempted.update(verdict.preempted)
        for check, outcome in verdict.outcomes.items():
            self.ran[check] += 1
            if not outcome.conclusive:
                self.undecided[check] += 1
            for part, reason in outcome.parts.items():
                self._counts(check, part)[str(reason or JUDGED)] += 1

    def _counts(self, check: str, part: str) -> Counter[str]:
        return self.parts.setdefault(check, {}).setdefault(part, Counter())

    def count_failure(self, case: Case, known: bool) -> None:
        """Count a failure by dtype, repeats too: one finding's fault may show in many dtypes."""
        if case.raises is None:
            (self.known_by_dtype if known else self.failed_by_dtype)[self.leading_dtype(case)] += 1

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
        for name in (*_COUNTS, *_COUNTERS, "seconds"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in ("inapplicable", *_SETS):
            setattr(self, name, getattr(self, name) | getattr(other, name))
        self.coverage.add(other.coverage)
        self.add_footprints(other.footprints)
        self.nearest = max(self.nearest, other.nearest)
        self.why_rejected = self.why_rejected or other.why_rejected
        self.digest = (self.digest + other.digest) % 2**48
        for name, tally in other.by_input.items():
            self.by_input.setdefault(name, Tally()).add(tally)
        for check, parts in other.parts.items():
            for part, counts in parts.items():
                self._counts(check, part).update(counts)
        for name, values in other.attrs.items():
            self.attrs[name] = set(sorted(self.attrs.get(name, set()) | values)[:_VALUES_LISTED])
