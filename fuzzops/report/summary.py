"""The lines that end a run: its notes, its errors and its totals."""

import time
from collections.abc import Iterator

from fuzzops.report.results import Report
from fuzzops.report.text import counted, note_line, printable

_MOST_NOTES = 8  # accuracy notes of built-in targets to print; more would bury the rest


def summary(report: Report) -> Iterator[str]:
    for name, tally in report.tallies.items():
        if name in report.users_targets:
            for check, reason in tally.never_applied().items():
                yield printable(f"note: {name}: the {check} check did not apply: {reason}")
    own = [each for each in report.notes if each.target in report.users_targets]
    yield from map(note_line, own if len(report.notes) > _MOST_NOTES else report.notes)
    if len(report.notes) > max(_MOST_NOTES, len(own)):
        yield f"note: --json and --html list all {len(report.notes)} accuracy notes"
    yield from (printable(f"note: {each}") for each in (*report.notices, *report.caveats))
    yield from (printable(f"mended: {target} [{id}]") for target, id in report.mended)
    unclaimed = {name: x for name, x in report.tallies.items() if not report.gaps(name)}
    if idle := [name for name, tally in unclaimed.items() if not tally.cases + tally.replayed]:
        yield printable(f"note: no case ran for {counted(len(idle), 'target')}: {', '.join(idle)}")
    yield from (printable(f"error: {each}") for each in report.errors)
    yield from (printable(f"ran on {each}") for each in sorted(report.platforms))
    known = sum(each.known for each in report.findings)
    findings = counted(len(report.findings) - known, "new finding")
    findings += f" and {known} known" if known else ""
    replayed = sum(each.replayed for each in report.tallies.values())
    compiled = f" ({report.compiled:,} compiled)" if report.compiled < report.signatures else ""
    yield (
        f"{findings} in {counted(len(report.tallies), 'target')}: {counted(report.cases, 'case')} "
        f"({replayed} replayed, {report.inconclusive:,} inconclusive), "
        f"{counted(report.signatures, 'signature')}{compiled}, "
        f"{time.time() - report.started:.0f} s, seed {report.seed}"
    )


def for_pytest(report: Report) -> Iterator[str]:
    """Yield the section that ends a pytest run, in which the findings are only named."""
    for finding in report.findings:
        where = (
            f"known: {finding.reason}" if finding.known else finding.replay or finding.unstorable
        )
        yield f"{finding!r} {where}"
    *lines, total = summary(report)
    yield from [*lines, total] if report.tallies else lines
