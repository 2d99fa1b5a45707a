"""A finding as users get it from `fuzz` and `check`."""

from dataclasses import fields
from html import escape

from fuzzops.core.finding import Finding
from fuzzops.report.script import script
from fuzzops.report.text import describe


class ReportedFinding(Finding):
    """A failure that a run found, with the case that shows it.

    `id`, `target`, `check`, `cause`, `where`, `known`, `flaky`, `case`, `message` and `script()`
    are public.
    """

    @classmethod
    def of(cls, finding: Finding) -> "ReportedFinding":
        if isinstance(finding, cls):
            return finding
        reported = cls(**{each.name: getattr(finding, each.name) for each in fields(finding)})
        reported.id = finding.id
        return reported

    def script(self) -> str:
        """Return a program that fails while the fault is there, and needs only the tested code."""
        return script(self)

    def __str__(self) -> str:
        return describe(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(describe(self))}</pre>"
