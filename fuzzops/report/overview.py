"""Summarises a run per target: a verdict for each dtype, and what was never covered."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fuzzops.core.dtypes import ANY, EVERY
from fuzzops.core.finding import Finding
from fuzzops.core.settings import CHECKS
from fuzzops.core.tally import Tally
from fuzzops.report.results import Report

VERDICTS = ("failed", "known", "inconclusive", "untried", "passed")
"""The possible verdicts, worst first."""


@dataclass(frozen=True)
class Cell:
    """The verdict and the case counts of one target in one dtype."""

    verdict: str
    judged: int
    inconclusive: int
    finding: Finding | None


@dataclass(frozen=True)
class Gaps:
    """The dtypes, invalid-call rules and checks that a run never covered for one target."""

    dtypes: list[str]
    rules: list[str]
    checks: dict[str, str]
    """Maps each missed check to the reason."""

    def __bool__(self) -> bool:
        return bool(self.dtypes or self.rules or self.checks)


@dataclass(frozen=True)
class Row:
    """One target's results in the overview, with a cell for each dtype."""

    name: str
    tally: Tally
    findings: Sequence[Finding]
    verdict: str
    cells: dict[str, Cell]
    gaps: Gaps


def shortened(text: str, length: int) -> str:
    """Cut out the middle of a long text: names differ at the end, and a replay command is late."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-(length // 2) :]}"


def targets(report: Report) -> Iterator[tuple[str, Tally, list[Finding]]]:
    """Yield each target's name, tally and findings (new before known), sorted by name."""
    findings: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        findings[finding.target].append(finding)
    for name in sorted({*report.tallies, *findings}):
        yield name, report.tallies.get(name) or Tally(), findings[name]


def is_idle(tally: Tally, findings: Sequence[Finding]) -> bool:
    return not (tally.cases or tally.replayed or findings)


def rows(report: Report) -> list[Row]:
    """Return a row for each target, with the worst verdict first."""
    made = (
        _row(name, tally, findings, earned=not any(x.fails_the_run for x in report.gaps(name)))
        for name, tally, findings in targets(report)
    )
    return sorted(made, key=lambda row: VERDICTS.index(row.verdict))


def in_usual_order(dtypes: Iterable[str]) -> list[str]:
    usual = {dtype.name: at for at, dtype in enumerate(dict.fromkeys((*ANY, *EVERY)))}
    return sorted(set(dtypes), key=lambda name: (usual.get(name, len(usual)), not name, name))


def _row(name: str, tally: Tally, findings: Sequence[Finding], earned: bool) -> Row:
    # Invalid calls are left out: they may have any dtype, and say nothing about that dtype.
    led_by = {x: tally.leading_dtype(x.case) for x in findings if x.case.raises is None}
    dtypes = in_usual_order(
        [
            *tally.declared_dtypes,
            *tally.judged_by_dtype,
            *tally.inconclusive_by_dtype,
            *tally.failed_by_dtype,
            *tally.known_by_dtype,
            *led_by.values(),
        ]
    )
    cells = {dtype: _cell(dtype, tally, led_by) for dtype in dtypes}
    if findings:
        verdict = "known" if all(each.known for each in findings) else "failed"
    elif is_idle(tally, findings):
        verdict = "untried"
    else:
        vague = any(cell.verdict == "inconclusive" for cell in cells.values())
        verdict = "inconclusive" if vague or not earned else "passed"
    gaps = Gaps(
        [dtype for dtype, cell in cells.items() if cell.verdict == "untried"],
        sorted(tally.declared_rules - tally.rules),
        dict(_missed_checks(tally, findings)),
    )
    return Row(name, tally, findings, verdict, cells, gaps)


def _cell(dtype: str, tally: Tally, led_by: dict[Finding, str]) -> Cell:
    judged, inconclusive = tally.judged_by_dtype[dtype], tally.inconclusive_by_dtype[dtype]
    for known, failures in ((False, tally.failed_by_dtype), (True, tally.known_by_dtype)):
        candidates = [each for each in led_by if each.known == known]
        own = [each for each in candidates if led_by[each] == dtype]
        if own or failures[dtype]:
            # A fault that shows in several dtypes has one finding, in one of them.
            finding = next(iter(own or candidates), None)
            return Cell("known" if known else "failed", judged, inconclusive, finding)
    verdict = "inconclusive" if inconclusive > judged else "passed" if judged else "untried"
    return Cell(verdict, judged, inconclusive, None)


def _missed_checks(tally: Tally, findings: Sequence[Finding]) -> Iterator[tuple[str, str]]:
    failed = {each.failure.stage for each in findings}
    for check in CHECKS:
        if check in failed or tally.ran[check] > tally.undecided[check]:
            continue
        if tally.ran[check]:
            yield check, "inconclusive on every case"
        elif check in tally.inapplicable:
            yield check, f"did not apply: {tally.inapplicable[check]}"
        elif check in tally.declared_checks and (check != "errors" or tally.declared_rules):
            yield check, "no case reached it"
