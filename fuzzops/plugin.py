"""The pytest plugin. pytest loads it in every run, so it imports JAX only on demand."""

import os
import secrets
import sys
from collections.abc import Generator
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from fuzzops.core import settings as options
from fuzzops.core.errors import SetupError
from fuzzops.runner.origin import ASSIGNMENTS
from fuzzops.runner.run import RUNS, Run
from fuzzops.runner.signals import stopping_on_signals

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
    group.addoption("--fuzzops-strict", action="store_true", help="make findings of accuracy notes")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    if ASSIGNMENTS:
        # This process was spawned for its targets, and must leave the real run's files alone.
        if node := ASSIGNMENTS[0].origin.node:
            config.args = [node]
        vars(config.option).update(
            numprocesses=0, distload=False, basetemp=None, cacheclear=False, fuzzops_words=[]
        )
        vars(config.option).update(xmlpath=None, log_file=os.devnull, usepdb=False, trace=False)
    return (yield)


def _from_options(config: pytest.Config) -> Run:
    stated = {name: config.getoption(f"fuzzops_{name}") for name in options.FLAGS}
    stated["known"] = False if config.getoption("fuzzops_no_known") else None
    stated["strict"] = config.getoption("fuzzops_strict") or None
    given = options.parsed(stated, lambda name: f"--fuzzops-{name.replace('_', '-')}")
    words, table, problem = config.getoption("fuzzops_words"), {}, ""
    try:
        table = options.configured(config.rootpath)
    except SetupError as error:
        if words or given:
            raise
        problem = str(error)
    corpus = str(config.rootpath / options.DEFAULT_CORPUS)
    merged = options.layered({"seed": secrets.randbelow(2**32), "corpus": corpus}, table, given)
    if words or merged.get("device"):
        options.share_accelerators()
    return Run(merged, words, problem=problem)


def _run_of(config: pytest.Config) -> Run:
    if request := getattr(config, "workerinput", {}).get("fuzzops"):
        return Run.received(request)
    commands = [x for x in config.invocation_params.plugins or () if isinstance(x, Run)]
    return commands[0] if commands else _from_options(config)


def pytest_configure(config: pytest.Config) -> None:
    try:
        run = config.stash[RUN] = _run_of(config)
    except SetupError as error:
        pytest.exit(f"fuzzops: {error}", returncode=2)
    run.config = config
    if not config.pluginmanager.is_registered(run):
        config.pluginmanager.register(run)
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    RUNS.append(run)
    cleanup.callback(RUNS.pop)
    with suppress(OSError):
        run.stderr = os.dup(2)  # Nothing is captured just now.
        cleanup.callback(os.close, run.stderr)
    if run.started:
        config.args = []  # A command runs none of the project's tests.
        if run.in_worker:
            cleanup.enter_context(stopping_on_signals(run.stop))
    if (run.started or run.words or run.settings.get("time")) and getattr(
        config.option, "maxschedchunk", 0
    ) is None:
        config.option.maxschedchunk = 1  # Slices are long, and their time is shared out in order.


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Any:
    if name != "fuzzops_targets":
        return None
    from fuzzops.runner.module_items import of_module, targets_in

    options.share_accelerators()
    if ASSIGNMENTS:
        if ASSIGNMENTS[0].origin.node:
            from fuzzops.runner.serving import serve

            serve(ASSIGNMENTS[0], lambda: targets_in(collector, obj))
        return []
    try:
        return of_module(collector, obj, collector.config.stash[RUN])
    except SetupError as error:
        raise collector.CollectError(f"fuzzops: {error}") from None


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    # Under --lf, a module without failures is reported as empty.
    whole = report.passed and not getattr(collector.config.option, "lf", False)
    if whole and isinstance(collector, pytest.Module | pytest.Class):
        children = collector.config.stash[RUN].census.children
        children[collector.nodeid] = [each.nodeid for each in report.result]
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, items: list[pytest.Item]
) -> Generator[None, None, None]:
    run = session.config.stash[RUN]
    if ASSIGNMENTS and not ASSIGNMENTS[0].origin.node:
        from fuzzops.runner.serving import serve

        serve(ASSIGNMENTS[0])
    if run.words or run.started:
        from fuzzops.runner.command_items import of_words

        added = of_words(session, run, run.worker)
        for item in added:
            session.ihook.pytest_itemcollected(item=item)
        items += added
    return (yield)


def _is_ours(item: pytest.Item) -> bool:
    items = sys.modules.get("fuzzops.runner.items")
    return items is not None and isinstance(item, items.FuzzItem)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(
    item: pytest.Item, nextitem: pytest.Item | None
) -> Generator[None, object, object]:
    run = item.config.stash[RUN]
    run.test = item
    if _is_ours(item):
        item.following = nextitem  # type: ignore[attr-defined]
    try:
        return (yield)
    finally:
        run.test = None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if _is_ours(item) and call.excinfo is not None:
        from fuzzops.runner.items import Failed

        report.fuzzops_explained = call.excinfo.errisinstance(Failed)  # type: ignore[attr-defined]
    return report


def pytest_sessionfinish(session: pytest.Session) -> None:
    run = session.config.stash[RUN]
    if session.exitstatus != pytest.ExitCode.INTERRUPTED:
        run.hand_in_census()
    if "worker" in vars(run):
        run.worker.close()
    if "controller" in vars(run) and run.controller.refusal:
        session.exitstatus = 2
    elif run.reported and session.exitstatus == pytest.ExitCode.OK and run.controller.report.errors:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    run = config.stash[RUN]
    if "controller" in vars(run) and run.controller.refusal:
        terminalreporter.line(f"fuzzops: {run.controller.refusal}", red=True)
    if run.reported and not run.started:
        from fuzzops.report.summary import for_pytest

        terminalreporter.section("fuzzops")
        for line in for_pytest(run.controller.report):
            terminalreporter.line(line)
