"""Internal: the pytest plugin. pytest loads it in every run, so it imports JAX only on demand."""

import gc
import json
import secrets
import sys
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from fuzzops import settings as options
from fuzzops.errors import SetupError
from fuzzops.settings import Settings

if TYPE_CHECKING:
    from fuzzops.runner.controller import Controller
    from fuzzops.runner.items import Schedule

PYTEST_OPTIONS: list[dict[str, Any]] = []
"""The options of each pytest run in progress, for `fuzzops.check` to follow."""


@dataclass(eq=False)
class Run:
    config: pytest.Config
    settings: dict[str, Any]
    words: list[str]
    replay: bool = False
    started: float | None = None

    @cached_property
    def schedule(self) -> "Schedule":
        from fuzzops.runner.items import Schedule

        workers = getattr(self.config, "workerinput", {}).get("workercount", 1)
        settings = self._settings()
        # A configured budget is for the search: a replay runs every case.
        return Schedule(
            replace(settings, time=None) if self.replay else settings, workers, self.started
        )

    @cached_property
    def controller(self) -> "Controller":
        from fuzzops.ledger import Report
        from fuzzops.runner.controller import Controller

        report = Report(self._settings(), [each for each in self.words if each.endswith(".py")])
        report.started = self.started or report.started
        return Controller(report)

    @property
    def reported(self) -> bool:
        return "controller" in vars(self)

    def _settings(self) -> Settings:
        stated = self.settings.items()
        return Settings(**{key: tuple(x) if isinstance(x, list) else x for key, x in stated})  # type: ignore[arg-type]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        payload = getattr(report, "fuzzops", None)
        died = report.failed and report.nodeid.startswith("fuzzops::")
        if (payload or died) and not hasattr(self.config, "workerinput"):
            self.controller.receive(report, payload)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        fields = ("settings", "words", "replay", "started")
        node.workerinput["fuzzops"] = json.dumps({name: getattr(self, name) for name in fields})


RUN = pytest.StashKey[Run]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fuzzops")
    group.addoption(
        "--fuzzops",
        action="append",
        default=[],
        metavar="WHAT",
        dest="fuzzops_words",
        help="also fuzz this target, glob, suite or file",
    )
    for name, (metavar, text) in options.FLAGS.items():
        group.addoption(f"--fuzzops-{name.replace('_', '-')}", metavar=metavar, help=text)
    group.addoption("--fuzzops-no-known", action="store_true", help="treat known failures as new")
    group.addoption("--fuzzops-request", help="internal: a whole run, from the fuzzops command")


def _from_options(config: pytest.Config) -> Run:
    stated = {name: config.getoption(f"fuzzops_{name}") for name in options.FLAGS}
    stated["known"] = False if config.getoption("fuzzops_no_known") else None
    given = options.parsed(stated, lambda name: f"--fuzzops-{name.replace('_', '-')}")
    merged = options.layered(
        {"seed": secrets.randbelow(2**32)}, options.configured(config.rootpath), given
    )
    words = config.getoption("fuzzops_words")
    if words or merged.get("device"):
        options.share_accelerators()
    # A worker could only report these as its own crash.
    if words:
        from fuzzops.targets import registry

        registry.select(words)
    if merged.get("device") and (words or "device" in given):
        from fuzzops.engine.devices import require_device

        require_device(merged["device"])
    return Run(config, merged, words)


def pytest_configure(config: pytest.Config) -> None:
    request = getattr(config, "workerinput", {}).get("fuzzops") or config.getoption(
        "fuzzops_request"
    )
    try:
        run = Run(config, **json.loads(request)) if request else _from_options(config)
    except SetupError as error:
        pytest.exit(f"fuzzops: {error}", returncode=2)
    config.stash[RUN] = run
    config.pluginmanager.register(run)
    PYTEST_OPTIONS.append(run.settings)
    config.add_cleanup(PYTEST_OPTIONS.pop)  # type: ignore[arg-type]
    if (run.words or run.settings.get("time")) and getattr(
        config.option, "maxschedchunk", 0
    ) is None:
        config.option.maxschedchunk = 1  # Slices are long, and their time is shared out in order.


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Any:
    if name != "fuzzops_targets":
        return None
    from fuzzops.runner.items import fuzz_items
    from fuzzops.runner.selection import targets_of

    try:
        return fuzz_items(collector, collector.config.stash[RUN].schedule, targets_of(obj))
    except SetupError as error:
        raise collector.CollectError(f"fuzzops: {error}") from None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, items: list[pytest.Item]
) -> Generator[None, None, None]:
    run = session.config.stash[RUN]
    if run.words or run.replay:
        from fuzzops.runner.items import fuzz_items, replay_items
        from fuzzops.runner.selection import reachable, stored_cases, targets_of

        if run.replay:
            corpus = stored_cases(run.words, run.schedule.settings)
            added = list(
                replay_items(
                    session, run.schedule, list(reachable(run.words).values()), corpus, every=True
                )
            )
        else:
            added = fuzz_items(session, run.schedule, targets_of(run.words))
        for item in added:
            session.ihook.pytest_itemcollected(item=item)
        items += added
        if run.started is not None:
            gc.freeze()  # The process is the command's own, and need not scan JAX's modules again.
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    items = sys.modules.get("fuzzops.runner.items")
    if items and isinstance(item, items.FuzzItem) and call.when == "call":
        report.fuzzops = item.harvest.to_json()  # type: ignore[attr-defined]
    return report


def pytest_sessionfinish(session: pytest.Session) -> None:
    run = session.config.stash[RUN]
    if run.reported and session.exitstatus == pytest.ExitCode.OK and run.controller.report.errors:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if config.stash[RUN].reported:
        config.stash[RUN].controller.summarize(terminalreporter)
