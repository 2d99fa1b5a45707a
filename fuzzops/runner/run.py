"""The state of one pytest run, in its controller or in a worker. It imports little."""

import json
import os
import threading
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import pytest

from fuzzops.isolation.entry import Origin
from fuzzops.runner.link import Link, WorkerLink
from fuzzops.settings import Settings, is_file

if TYPE_CHECKING:
    from fuzzops.runner.controller import Controller
    from fuzzops.runner.in_process import Call
    from fuzzops.runner.worker import Worker
    from fuzzops.targets.base import Target

Node: TypeAlias = pytest.Item | pytest.Collector

_SLOWEST_START = 30.0  # seconds; a longer delay is taken for a difference between two clocks


@dataclass(eq=False)
class Run:
    settings: dict[str, Any]
    words: list[str]
    replay: bool = False
    started: float | None = None
    """When the command began. None under plain pytest."""

    stop: threading.Event = field(default_factory=threading.Event)
    kernels: dict[str, "Target"] = field(default_factory=dict)
    test: pytest.Item | None = None
    calls: list["Call"] = field(default_factory=list)
    """Of `check` and `fuzz`, in the running test."""

    stderr: int | None = None
    """The real one, which pytest does not capture."""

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
        from fuzzops.ledger import Report
        from fuzzops.runner.controller import Controller

        files = list(filter(is_file, self.words))
        report = Report(Settings.from_data(self.settings), files)
        report.started = self.started or report.started
        return Controller(report, self.words, self.replay)

    @property
    def reported(self) -> bool:
        return "controller" in vars(self) and self.controller.used

    def origin(self, node: Node | None = None) -> Origin:
        """How another pytest process reaches this node, or the end of the collection."""
        parts = [str(node.path), *node.nodeid.split("::", 1)[1:]] if node else []
        invocation = self.config.invocation_params
        return Origin(
            node="::".join(parts),
            arguments=list(map(os.fspath, invocation.args)),
            folder=str(invocation.dir),
        )

    def _fail(self, error: str) -> None:
        from fuzzops.harvest import Harvest

        self.link.call("add", Harvest("", errors=[error]))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        ours = report.nodeid.startswith("fuzzops::") or hasattr(report, "fuzzops_explained")
        explained = getattr(report, "fuzzops_explained", False)
        if ours and report.failed and not (explained or self.in_worker or self.stop.is_set()):
            # Its worker was lost twice, or fuzzops itself raised.
            self._fail(f"{report.nodeid} did not finish: {report.longreprtext}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        """The code under test cannot kill a worker, so this was the host or the connection."""
        if self.started and crashitem not in self._lost and not self.stop.is_set():
            self._lost.add(crashitem)
            sched.mark_test_pending(crashitem)
            report.outcome = "rerun"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        fields = {name: getattr(self, name) for name in ("settings", "words", "replay", "started")}
        node.workerinput["fuzzops"] = json.dumps(fields | {"sent": time.time()})
        node.workerinput["fuzzops_channel"] = self.link.open(node.gateway)
