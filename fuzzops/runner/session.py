"""Runs pytest for a command, apart from the project's own tests and configuration."""

import contextlib
import io
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from fuzzops import plugin
from fuzzops.errors import SetupError
from fuzzops.harvest import Harvest
from fuzzops.ledger import Report
from fuzzops.report.terminal import Terminal


class _Watcher:
    """Passes the run's progress to the terminal."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._done = self._total = 0
        self.report: Report | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        controller = session.config.stash[plugin.RUN].controller
        self.report = report = controller.report

        def advance(new: Any) -> None:
            self._done += 1
            self._terminal.advance(report, self._done, self._total, new)

        controller.listeners.append(advance)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._total = len(session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._total = len(ids)


def run_session(flags: Sequence[str], workers: str, terminal: Terminal) -> Report:
    watcher, chatter = _Watcher(terminal), io.StringIO()
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as empty, contextlib.redirect_stdout(chatter):
        settings = Path(empty, "pytest.ini")
        settings.write_text("[pytest]\n")
        isolated = [
            "-c",
            str(settings),
            "--noconftest",
            "--disable-plugin-autoload",
            "--assert=plain",
        ]
        plugins = ["-p", "no:cacheprovider", "-p", "xdist.plugin", "-p", "fuzzops.plugin"]
        # pytest expands variables in --rootdir, so it gets "." and not the folder's name.
        arguments = [empty, "-q", "--rootdir=.", *isolated, *plugins, "-n", workers, *flags]
        try:
            status = pytest.main(arguments, plugins=[watcher])
        finally:
            terminal.stop()
    report = watcher.report
    if report is None:
        raise SetupError(f"pytest could not start: {chatter.getvalue().strip()}")
    if status in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR):
        report.add(Harvest("", errors=[f"pytest stopped early:\n{chatter.getvalue()[-4000:]}"]))
    elif status == pytest.ExitCode.INTERRUPTED and not report.errors:
        report.add(Harvest("", errors=["the run was interrupted"]))
    return report
