"""Live progress: a bar on a terminal, and plain lines anywhere else."""

import os
import time
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from fuzzops.core.finding import Finding
from fuzzops.report.results import Report
from fuzzops.report.summary import summary
from fuzzops.report.text import counted, describe, printable

_SECONDS_BETWEEN_LINES = 5
_MOST_KNOWN = 8  # known findings to print; more would bury the new ones


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Discard further output instead of exiting, since the run still has files to write."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Terminal:
    """Prints a run's progress, and then its findings and summary."""

    def __init__(self, stream: TextIO) -> None:
        self._console = _Console(
            file=stream,
            force_terminal=stream.isatty(),
            markup=False,
            emoji=False,
            highlight=False,
            soft_wrap=True,
        )
        self._started = False
        self._last_line = time.time()
        self._bar = Progress(
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not stream.isatty(),
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("starting", total=None)

    def start(self, heading: str) -> None:
        """Print the heading and start the bar, only once, although every worker calls this."""
        if not self._started:
            self._started = True
            self._console.print(heading)
            self._bar.start()

    def advance(self, report: Report, done: int, total: int, new: list[Finding]) -> None:
        for finding in (each for each in new if not each.known):
            how = "a stored case still fails" if finding.order < 0 else "found"
            self._console.print(printable(f"{how}: {finding.target}: {finding.check}"), style="red")
        cases = counted(report.cases, "case")
        findings = counted(sum(not each.known for each in report.findings), "finding")
        status = f"{done}/{total} tasks done, {cases}, {findings}"
        self._bar.update(self._task, completed=done, total=total, description=status)
        if self._bar.disable and time.time() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.time()
            self._console.print(f"[{time.time() - report.started:4.0f} s] {status}")

    def stop(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def finish(self, report: Report) -> None:
        *notes, total = summary(report)
        shown = report.findings
        if sum(each.known for each in shown) > _MOST_KNOWN:
            shown = [each for each in shown if not each.known]
            notes.append("note: --json and --html list the known failures")
        for finding in shown:
            self._console.print(f"\n{describe(finding)}")
        self._console.print("\n".join(["", *notes]))
        self._console.print(total, style="bold red" if report.exit_status else "bold green")
