"""Runs pytest for a command, apart from the project's own tests and configuration."""

import contextlib
import io
import os
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from fuzzops.core.batch import ResultBatch
from fuzzops.core.errors import SetupError
from fuzzops.report.results import Report
from fuzzops.report.terminal import Terminal
from fuzzops.runner.run import Run

_SECONDS_TO_STOP = 5.0  # for a worker to hand in what it has
_RESTARTS_PER_WORKER = 4
# xdist rejects an argument that names an existing path, so each option is one word.
_ARGUMENTS = (
    "--quiet",
    "--rootdir=.",
    f"--config-file={os.devnull}",
    "--noconftest",
    "--disable-plugin-autoload",
    "--assert=plain",
    "--capture=no",
    "--tb=short",
    "-pno:cacheprovider",
    "-pxdist.plugin",
    "-pfuzzops.plugin",
)


class _Watcher:
    """Passes the run's progress to the terminal."""

    def __init__(self, run: Run, terminal: Terminal) -> None:
        self._run, self._terminal = run, terminal
        self._collected: Sequence[str] = ()
        self._finished: set[str] = set()
        self._last_loss = ""
        run.controller.listeners.append(self._advance)

    def _advance(self, new: Any) -> None:
        self._terminal.advance(
            self._run.controller.report, len(self._finished), len(self._collected), new
        )

    def unfinished(self) -> str | None:
        """Return an error if collected items never ran or no worker came up, or else None."""
        left = [each for each in self._collected if each not in self._finished]
        if not left and (self._collected or not self._last_loss):
            return None
        names = dict.fromkeys(x.removeprefix("fuzzops::").rpartition("[")[0] for x in left)
        what = f"the work on {', '.join(names)} was not finished" if left else "no work began"
        return f"too many workers were lost, and {what}. The last: {self._last_loss or 'unknown'}"

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._finished.add(nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            cause = str(error).strip().rpartition("\n")[2]
            self._last_loss = f"{node.gateway.spec}: {cause}"

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected = [each.nodeid for each in session.items]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._collected = ids

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodeready(self) -> None:
        if self._run.stop.is_set():
            self._run.link.stop_workers()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and not self._run.stop.is_set():
            self._run.link.call("refuse", f"the workers disagree: {report.longreprtext:.600}")


@contextlib.contextmanager
def _passing_on_a_stop(run: Run) -> Iterator[None]:
    """Pass a request to stop on to the workers, and give up soon on one that is out of reach."""
    ended = threading.Event()

    def watch() -> None:
        while not run.stop.wait(0.5):
            if ended.is_set():
                return
        run.link.stop_workers()
        if not ended.wait(_SECONDS_TO_STOP):
            signal.pthread_kill(main, signal.SIGUSR1)

    def abandon(number: int, frame: object) -> None:
        if not ended.is_set():
            raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    main, before = threading.get_ident(), signal.signal(signal.SIGUSR1, abandon)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        signal.signal(signal.SIGUSR1, before)


def _distribution(workers: str, gateways: Sequence[str]) -> list[str]:
    if not gateways:
        return [f"--numprocesses={workers}"]
    local = (os.cpu_count() or 1) if workers == "auto" else int(workers)
    specs = [*gateways, *["popen"] * local]
    count = sum(int(x[0]) if (x := re.match(r"[0-9]+(?=\*)", each)) else 1 for each in specs)
    # xdist has that limit for -n, and none for --tx alone.
    limit = f"--max-worker-restart={_RESTARTS_PER_WORKER * count}"
    return ["--dist=load", limit, *(f"--tx={each}" for each in specs)]


def run_session(run: Run, workers: str, terminal: Terminal) -> Report:
    watcher, chatter = _Watcher(run, terminal), io.StringIO()
    controller, report = run.controller, run.controller.report
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    arguments = [*_ARGUMENTS, *_distribution(workers, report.settings.tx)]
    status: int = pytest.ExitCode.INTERRUPTED
    try:
        with _passing_on_a_stop(run), contextlib.redirect_stdout(chatter):
            status = pytest.main(arguments, plugins=[run, watcher])
    except KeyboardInterrupt:
        pass
    finally:
        terminal.stop()
    said = chatter.getvalue().strip()
    if controller.refusal and not report.cases:
        raise SetupError(controller.refusal)
    errors = [controller.refusal] if controller.refusal else []
    if run.stop.is_set() or status == pytest.ExitCode.INTERRUPTED:
        report.interrupted = True
        errors.append("the run was interrupted")
    elif status in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR):
        if not controller.used:
            last = said.rpartition("\n")[2].removeprefix("INTERNALERROR> ")
            raise SetupError(f"the workers could not start: {last}")
        errors.append(f"pytest stopped early:\n{said[-4000:]}")
    elif unfinished := watcher.unfinished():
        errors.append(unfinished)
    run.link.call("add", ResultBatch("", errors=errors))
    return report
