"""A run as JSON. docs/reference/reports.md lists the fields."""

import time
from importlib.metadata import version
from typing import Any

import numpy as np

from fuzzops.core.baseline import is_for_a_baseline
from fuzzops.core.case import Case
from fuzzops.core.finding import Finding
from fuzzops.core.footprint import Footprint, footprint_key
from fuzzops.core.tally import Tally
from fuzzops.core.value_encoding import Unstorable, encode_case
from fuzzops.oracle.baseline import footprint_of
from fuzzops.report.results import Report
from fuzzops.report.text import describe

_PACKAGES = ("fuzzops", "jax", "jaxlib", "numpy", "hypothesis")
_MOST_EMBEDDED = 500_000  # elements of a case


def finding_data(finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.id,
        "target": finding.target,
        "check": finding.check,
        "cause": finding.cause,
        "where": finding.where,
        "known": finding.known,
        "harm": finding.failure.harm.label,
        "flaky": finding.flaky,
        "reason": finding.reason,
        "found_after": finding.found_after,
        "platform": finding.platform and vars(finding.platform),
        "message": finding.message,
        "call": finding.case.summary(),
        "dims": finding.layout.sizes(finding.case),
        "path": finding.path,
        "replay": finding.replay or None,
        "text": describe(finding),
    }


def _footprint_data(finding: Finding, tally: Tally) -> dict[str, Any] | None:
    """Describe what `--baseline` is to accept for a finding. A known failure needs nothing."""
    if not is_for_a_baseline(finding.reason):
        return None
    failure, key = finding.failure, footprint_key(finding.failure)
    seen = tally.footprints.get(key, Footprint())
    with np.errstate(all="ignore"):
        seen |= footprint_of(failure, seen.elementwise)  # Shrinking may have left that region.
    pairs = (each.split(" ") for each in tally.passed_in)
    passed = {dtypes for check, dtypes in pairs if check == failure.stage}
    is_small = sum(each.size for each in finding.case.arrays) <= _MOST_EMBEDDED
    return {
        "errors": seen.errors,
        "least_size": seen.least_size,
        "elementwise": seen.elementwise,
        "spared_values": seen.spared_values,
        "spared_dtypes": sorted(passed - {each.split(" ")[0] for each in seen.errors}),
        "key": key,
        "stage": failure.stage,
        "case": _encoded(finding.case) if is_small else None,
    }


def _encoded(case: Case) -> dict[str, Any] | None:
    try:
        return encode_case(case)
    except Unstorable:
        return None


def _target_data(name: str, tally: Tally) -> dict[str, Any]:
    return {
        "name": name,
        "cases": tally.cases + tally.replayed,
        "signatures": tally.signatures,
        "compiled": tally.compiled,
        "executed": tally.executed,
        "inconclusive": tally.inconclusive,
        "replayed": tally.replayed,
        "rejected": tally.rejected,
        "nearest": tally.nearest,
        "digest": f"{tally.digest:012x}",
        "checks": {
            check: {
                "cases": count,
                "inconclusive": tally.undecided[check],
                "parts": {part: dict(x) for part, x in tally.parts.get(check, {}).items() if part},
            }
            for check, count in sorted(tally.ran.items())
        },
        "inapplicable": tally.never_applied(),
        "coverage": {
            "dtypes": sorted(tally.dtypes),
            "ranks": sorted(tally.ranks),
            "attrs": {name: sorted(tally.attrs[name]) for name in sorted(tally.attrs)},
            "rules": sorted(tally.rules),
            "unreached_lines": [
                {"file": x.file, "line": x.line, "code": x.code}
                for x in tally.coverage.unreached_lines
            ],
            "untaken_branches": [each._asdict() for each in tally.coverage.untaken_branches],
        },
    }


def report_data(report: Report) -> dict[str, Any]:
    return {
        "seed": report.seed,
        "shard": "/".join(map(str, report.settings.shard)),
        "device": ", ".join(sorted({each.name for each in report.platforms})) or None,
        "platforms": list(map(vars, sorted(report.platforms))),
        "versions": {name: version(name) for name in _PACKAGES},
        "seconds": round(time.time() - report.started, 1),
        "cases": report.cases,
        "signatures": report.signatures,
        "compiled": report.compiled,
        "inconclusive": report.inconclusive,
        "targets": [_target_data(name, report.tallies[name]) for name in sorted(report.tallies)],
        "findings": [
            finding_data(x)
            | {"footprint": _footprint_data(x, report.tallies.get(x.target, Tally()))}
            for x in report.findings
        ],
        "mended": [{"id": id, "target": target} for target, id in report.mended],
        "notes": [finding_data(each) for each in report.notes],
        "absent": sorted(report.absent),
        "notices": [*report.notices, *report.caveats],
        "errors": report.errors,
    }
