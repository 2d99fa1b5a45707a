"""The state of one pytest run, in its controller or in a worker.

Every pytest run imports this, so what needs NumPy or JAX is imported only on demand.
"""

import json
import os
import threading
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from fuzzops.core.errors import SetupError
from fuzzops.core.settings import DEFAULT_CORPUS, Settings, is_file
from fuzzops.corpus.census import Census
from fuzzops.runner.link import Link, WorkerLink
from fuzzops.runner.origin import Origin

if TYPE_CHECKING:
    from fuzzops.engine.target import Target
    from fuzzops.runner.controller import Controller
    from fuzzops.runner.worker import Worker

_CENSUS = "fuzzops_census"
_SLOWEST_START = 30.0  # seconds; a longer delay is taken for a difference between two clocks


@dataclass(eq=False)
class Run:
    """The options and shared state of one pytest run. It is also a plugin of that run."""

    settings: dict[str, Any]
    words: list[str]
    replay: bool = False
    started: float | None = None
    """When the command began. None under plain pytest."""

    problem: str = ""
    """What is wrong with pyproject.toml. It matters only once the run uses fuzzops."""

    stop: threading.Event = field(default_factory=threading.Event)
    kernels: dict[str, "Target"] = field(default_factory=dict)
    test: pytest.Item | None = None
    census: Census = field(default_factory=Census)
    stderr: int | None = None
    """The descriptor of the real standard error, which pytest does not capture."""

    config: pytest.Config = field(init=False)
    _lost: set[str] = field(default_factory=set)

    @classmethod
    def received(cls, request: str) -> "Run":
        fields = json.loads(request)
        delay = time.time() - fields.pop("sent")
        if fields["started"] and not 0 <= delay <= _SLOWEST_START:
            fields["started"] += delay
        return cls(**fields)

    @property
    def in_worker(self) -> bool:
        return hasattr(self.config, "workerinput")

    @cached_property
    def link(self) -> Link:
        return Link(lambda: self.controller)

    @cached_property
    def worker(self) -> "Worker":
        from fuzzops.runner.worker import Worker

        given = getattr(self.config, "workerinput", {})
        link = WorkerLink(given["fuzzops_channel"], self.stop) if given else self.link
        settings = Settings.from_data(self.settings)
        # A configured budget is for the search: a replay runs every case.
        settings = replace(settings, time=None) if self.replay else settings.with_timeout_in_time()
        worker = Worker(settings, link, self.stop, given.get("workercount", 1), self.started)
        self.config.add_cleanup(worker.close)
        return worker

    @cached_property
    def controller(self) -> "Controller":
        from fuzzops.report.results import Report
        from fuzzops.runner.controller import Controller

        files = list(filter(is_file, self.words))
        report = Report(Settings.from_data(self.settings), files)
        report.started = self.started or report.started
        return Controller(report, self.words, self.replay)

    @property
    def reported(self) -> bool:
        return "controller" in vars(self) and self.controller.used

    def usable_settings(self) -> dict[str, Any]:
        if self.problem:
            raise SetupError(self.problem)
        return self.settings

    def older_corpora(self, corpus: str | None, test_file: Path) -> list[str]:
        """List the default corpora of runs from other working folders, which are read too."""
        root = self.config.rootpath
        if self.started or corpus != str(root / DEFAULT_CORPUS):
            return []
        folders = [x for x in test_file.parents if x.is_relative_to(root)]
        folders.append(self.config.invocation_params.dir)
        if self.config.inipath is None and not (root / ".git").exists():
            folders += [x for x in root.parents if os.path.isdir(x / DEFAULT_CORPUS)][:1]
        return [str(each / DEFAULT_CORPUS) for each in dict.fromkeys(folders) if each != root]

    def hand_in_census(self) -> None:
        """Send a worker's census, or in the controller fail the run for each orphaned case."""
        if self.in_worker:
            self.config.workeroutput[_CENSUS] = vars(self.census)  # type: ignore[attr-defined]
            return
        option = vars(self.config.option)
        narrowed = any(option.get(each) for each in ("keyword", "markexpr", "deselect", "lf"))
        narrowed |= any("::" in each for each in self.config.args)
        if self.census.targets:
            for error in self.census.orphans(self.config.rootpath, narrowed):
                self._fail(error)

    def origin(self, module: pytest.Collector | None = None) -> Origin:
        """Say how another pytest process reaches this module, or the end of the collection."""
        parts = [str(module.path), *module.nodeid.split("::", 1)[1:]] if module else []
        invocation = self.config.invocation_params
        return Origin(
            node="::".join(parts),
            arguments=list(map(os.fspath, invocation.args)),
            folder=str(invocation.dir),
        )

    def _fail(self, error: str) -> None:
        from fuzzops.core.batch import ResultBatch

        self.link.call("add", ResultBatch("", errors=[error]))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self.census.passed.append(report.nodeid)
        ours = report.nodeid.startswith("fuzzops::") or hasattr(report, "fuzzops_explained")
        explained = getattr(report, "fuzzops_explained", False)
        if ours and report.failed and not (explained or self.in_worker or self.stop.is_set()):
            # Its worker was lost twice, or fuzzops itself raised.
            self._fail(f"{report.nodeid} did not finish: {report.longreprtext}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        """Requeue a lost worker's item, once.

        The code under test cannot kill a worker, so the host or the connection was to blame.
        """
        if self.started and crashitem not in self._lost and not self.stop.is_set():
            self._lost.add(crashitem)
            sched.mark_test_pending(crashitem)
            report.outcome = "rerun"

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.census.add(Census(**getattr(node, "workeroutput", {}).get(_CENSUS, {})))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        names = ("settings", "words", "replay", "started", "problem")
        fields = {name: getattr(self, name) for name in names}
        node.workerinput["fuzzops"] = json.dumps(fields | {"sent": time.time()})
        node.workerinput["fuzzops_channel"] = self.link.open(node.gateway)


RUNS: list[Run] = []
"""Each pytest run in progress, for `fuzzops.check` to follow."""
