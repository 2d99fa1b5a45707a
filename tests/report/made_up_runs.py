"""Reports built by hand, for the tests of what writes them out."""

import numpy as np

from fuzzops.core.batch import ResultBatch
from fuzzops.core.case import Case, Layout
from fuzzops.core.failure import Evidence, Failure
from fuzzops.core.outcome import Unjudged, Verdict, passed, unjudged
from fuzzops.core.settings import Settings
from fuzzops.core.source import Source
from fuzzops.core.tally import Tally
from fuzzops.report.reported_finding import ReportedFinding
from fuzzops.report.results import Report

HOSTILE = "</pre></title>\"'><script>alert(1)</script>]]>{{7*7}}&amp;\0\x1b[31m\ud800\uffff\u202eé"


def case(target="f", dtype="float32"):
    return Case(target, (np.ones(3, dtype),), {})


def evidence(got, allowed=1.0):
    """Every element should have been 0."""
    got = np.asarray(got, np.float32)
    allowed = np.broadcast_to(allowed, got.shape)
    bad = np.asarray(~(np.abs(got) <= allowed) & np.isfinite(allowed))
    return Evidence("output", 0, got, np.zeros(got.shape), allowed, bad)


def finding(target="f", dtype="float32", check="output", message="wrong", got=None, **fields):
    seen = None if got is None else evidence(got)
    during = "output" if check in ("crash", "hang") else ""
    failure = Failure(check, case(target, dtype), message, seen, symptom="", during=during)
    fields = {"source": Source("numpy", attribute="negative"), "order": 0} | fields
    return ReportedFinding(failure, Layout(["x"], [("n",)]), **fields)


def batch(target="f", judged=(), inconclusive=(), declared=(), **fields):
    """One case for each dtype in `judged` and in `inconclusive`."""
    tally = Tally()
    tally.declare(declared, [], [])
    for conclusive, dtypes in ((True, judged), (False, inconclusive)):
        for dtype in dtypes:
            outcome = passed() if conclusive else unjudged(Unjudged.UNDEFINED)
            tally.count(case(target, dtype), Verdict(outcomes={"output": outcome}))
    return ResultBatch(target, tally=tally, **fields)


def run(*batches, **settings):
    report = Report(Settings(**settings))
    for each in batches:
        report.add(each)
    return report


def hostile_run(text=HOSTILE):
    """The text is in every place that a user's words can reach."""
    findings = [
        finding(text, message=text, got=[0, 9], notes=[text], replay=text),
        finding(text, check="crash", reason=text, source=Source("m", attribute=text)),
    ]
    findings[0].id = text
    busy = batch(text, ["float32"], findings=findings, notices=[text], errors=[text])
    busy.tally.declare([], [text], ["grad"])
    busy.tally.inapplicable["grad"] = text
    busy.tally.nearest = 0.5
    return run(busy, batch(f"idle {text}"))
