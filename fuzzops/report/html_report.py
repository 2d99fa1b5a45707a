"""Renders a run as one HTML page that needs no network and no JavaScript."""

import copy
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from fuzzops.core.finding import Finding
from fuzzops.core.settings import CHECKS
from fuzzops.report import overview
from fuzzops.report.heat_map import LEVELS, HeatMap, heat_map
from fuzzops.report.results import Report
from fuzzops.report.script import script
from fuzzops.report.text import counted, describe, printable, verdict


@dataclass(frozen=True)
class _Card:
    finding: Finding
    text: str
    heat_map: HeatMap | None
    script: str
    why_no_script: str


def page(report: Report) -> str:
    """Render the report as HTML. It is pure ASCII, so the file's encoding does not matter."""
    rows, findings = overview.rows(report), report.findings
    template = _environment().get_template("page.html")
    html = template.render(
        report=report,
        notices=[*report.notices, *report.caveats],
        headline=_headline(report),
        started=datetime.fromtimestamp(report.started, UTC),
        duration=timedelta(seconds=round(time.time() - report.started)),
        versions={"fuzzops": version("fuzzops")},
        rows=rows,
        dtypes=overview.in_usual_order(dtype for row in rows for dtype in row.cells),
        cards=[_card(each) for each in findings],
        notes=[(verdict(each), each.target, describe(each)) for each in report.notes],
        # Ids are read from files, and need not be unique or valid in a URL.
        anchors={each: f"finding-{number}" for number, each in enumerate(findings, 1)},
        unselected=[each for each in CHECKS if each not in report.settings.checks],
        levels=list(LEVELS),
    )
    return html.encode("ascii", "xmlcharrefreplace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fuzzops.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "grouped": "{:,}".format,
        "shortened": overview.shortened,
    }
    return environment


def _visible(value: object) -> object:
    """Spell out control characters and lone surrogates, which HTML escaping would leave in."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


def _headline(report: Report) -> str:
    if new := sum(not each.known for each in report.findings):
        return counted(new, "new finding")
    if report.errors:
        return f"Incomplete: {counted(len(report.errors), 'error')}"
    return "No new findings" if report.cases else "No case ran"


def _card(finding: Finding) -> _Card:
    try:
        code, why_no_script = script(finding), ""
    except Exception as error:  # Whatever went wrong, the rest of the page is still wanted.
        code, why_no_script = "", f"{type(error).__name__}: {error}"
    described = copy.copy(finding)
    described.replay = ""  # The page shows the replay command separately.
    return _Card(
        finding, describe(described), heat_map(finding.failure.evidence), code, why_no_script
    )
