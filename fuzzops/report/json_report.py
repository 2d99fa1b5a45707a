"""A run as JSON. docs/reference/reports.md lists the fields."""

import time
from importlib.metadata import version
from typing import Any

from fuzzops.core.finding import Finding
from fuzzops.core.tally import Tally
from fuzzops.report.results import Report
from fuzzops.report.text import describe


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
        "message": finding.message,
        "call": finding.case.summary(),
        "dims": finding.layout.sizes(finding.case),
        "path": finding.path,
        "replay": finding.replay or None,
        "text": describe(finding),
    }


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
        "device": report.settings.device,
        "versions": {name: version(name) for name in ("fuzzops", "jax", "numpy", "hypothesis")},
        "seconds": round(time.time() - report.started, 1),
        "cases": report.cases,
        "signatures": report.signatures,
        "compiled": report.compiled,
        "inconclusive": report.inconclusive,
        "targets": [_target_data(name, report.tallies[name]) for name in sorted(report.tallies)],
        "findings": [finding_data(each) for each in report.findings],
        "notes": [finding_data(each) for each in report.notes],
        "absent": sorted(report.absent),
        "notices": [*report.notices, *report.caveats],
        "errors": report.errors,
    }
