"""A run as JUnit XML. docs/reference/reports.md says what becomes a test case."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fuzzops.core.finding import Finding
from fuzzops.report.overview import is_idle, shortened, targets
from fuzzops.report.results import Report
from fuzzops.report.summary import summary
from fuzzops.report.text import counted, describe, printable, verdict

# CI systems show attributes in one line, and their parsers refuse huge texts.
_ATTRIBUTE_LENGTH = 1000
_TEXT_LENGTH = 200_000
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def document(report: Report) -> str:
    """Render the report as JUnit XML. It is pure ASCII, so the file's encoding does not matter."""
    cases = list(_test_cases(report))
    totals = {
        "name": "fuzzops",
        "tests": str(len(cases)),
        **{key: str(sum(x.find(tag) is not None for x in cases)) for key, tag in _COUNTED.items()},
        "time": f"{time.time() - report.started:.3f}",
    }
    # The schema that Jenkins validates against has no `skipped` at the root.
    root = Element("testsuites", {key: totals[key] for key in totals if key != "skipped"})
    started = datetime.fromtimestamp(report.started, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    suite = SubElement(root, "testsuite", totals, timestamp=started)
    stated = [("seed", report.seed), *(("platform", each) for each in sorted(report.platforms))]
    SubElement(suite, "properties").extend(
        [_element("property", name=name, value=f"{value}") for name, value in stated]
    )
    suite.extend([*cases, _element("system-out", "\n".join(summary(report)))])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _test_cases(report: Report) -> Iterator[Element]:
    all_notes = report.notes
    for name, tally, findings in targets(report):
        if is_idle(tally, findings):
            outcome = _element("skipped", message="no case ran within the budget and the selection")
        else:
            totals = (
                f"{counted(tally.cases + tally.replayed, 'case')}, "
                f"{tally.inconclusive:,} inconclusive, {counted(len(findings), 'finding')}"
            )
            notes = (describe(each) for each in all_notes if each.target == name)
            outcome = _element("system-out", "\n\n".join([totals, *notes]))
        yield _test_case(name, "search", outcome, tally.seconds)
        yield from (_test_case(name, f"{x.check} [{x.id}]", _outcome(x)) for x in findings)
    errors = report.errors
    if report.exit_status == 2 and not errors:
        errors = ["no case ran"]
    for number, error in enumerate(errors, 1):
        outcome = _element("error", error, message=error, type="SetupError")
        yield _test_case("fuzzops", f"error {number}", outcome)


def _outcome(finding: Finding) -> Element:
    if finding.known:
        return _element("skipped", describe(finding), message=f"known: {finding.reason}")
    return _element("failure", describe(finding), message=verdict(finding), type=finding.check)


def _test_case(group: str, name: str, outcome: Element, seconds: float = 0) -> Element:
    case = _element("testcase", classname=group, name=name, time=f"{seconds:.3f}")
    case.append(outcome)
    return case


def _element(tag: str, text: str = "", **attributes: str) -> Element:
    """Make an element with shortened, printable text, which has no character that XML forbids."""
    element = Element(tag)
    element.text = printable(shortened(text, _TEXT_LENGTH))
    for key, value in attributes.items():
        element.set(key, printable(shortened(value, _ATTRIBUTE_LENGTH)).replace("\n", " "))
    return element
