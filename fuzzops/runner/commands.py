"""What each command does, once its options are checked. Each returns its exit status."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from fuzzops.corpus import store
from fuzzops.corpus.document import to_document
from fuzzops.errors import SetupError
from fuzzops.finding import Finding
from fuzzops.harvest import Harvest
from fuzzops.isolation.entry import Origin
from fuzzops.isolation.foreman import Foreman
from fuzzops.ledger import Report, replay_command
from fuzzops.report import junit
from fuzzops.report.json_report import finding_data, report_data
from fuzzops.report.terminal import Terminal
from fuzzops.report.text import counted, printable
from fuzzops.runner.run import Run
from fuzzops.runner.selection import stored_cases
from fuzzops.runner.session import run_session
from fuzzops.runner.signals import stopping_on_signals
from fuzzops.settings import Settings, is_file


def _for_people(command: Namespace) -> TextIO:
    return sys.stderr if command.json == "-" else sys.stdout


def _write(path: str, text: str) -> None:
    if path == "-":
        sys.stdout.write(text)
        return
    try:
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None


def _write_json(command: Namespace, data: Any) -> None:
    if command.json:
        _write(command.json, json.dumps(data, indent=1) + "\n")


def _finish(command: Namespace, report: Report, terminal: Terminal) -> int:
    """One report that cannot be written does not keep the others back."""
    terminal.finish(report)
    writers: list[Callable[[], None]] = [lambda: _write_json(command, report_data(report))]
    if getattr(command, "junitxml", None):
        writers.append(lambda: _write(command.junitxml, junit.document(report)))
    if getattr(command, "html", None):
        from fuzzops.report.html_report import page

        writers.append(lambda: _write(command.html, page(report)))
    failures = []
    for write in writers:
        try:
            write()
        except SetupError as error:
            failures.append(str(error))
    if failures:
        raise SetupError("; ".join(failures))
    return report.exit_status


def _session(command: Namespace, settings: Settings, replay: bool) -> int:
    run = Run(vars(settings), command.words, replay, command.started)
    terminal = Terminal(_for_people(command))
    run.controller.stored()  # An id that names no case is bad usage.
    run.controller.planned = lambda count: terminal.start(
        f"fuzzops: {counted(count, 'stored case')}"
        if replay
        else f"fuzzops: {counted(count, 'target')}, seed {settings.seed}"
    )
    with stopping_on_signals(run.stop):
        report = run_session(run, command.workers, terminal)
        with run.link.lock:
            status = _finish(command, report, terminal)
    if not (report.cases or report.errors or report.findings):
        raise SetupError("no case ran")
    return status


def run(command: Namespace, settings: Settings) -> int:
    return _session(command, settings, replay=False)


def replay(command: Namespace, settings: Settings) -> int:
    return _session(command, settings, replay=True)


def _one_case(command: Namespace, settings: Settings) -> Finding:
    named = [each for each in command.words if not is_file(each)]
    if len(named) != 1:
        raise SetupError(f"{command.name} takes the id or the file of one stored case")
    contents = stored_cases(named, settings)
    if len(contents.findings) != 1:
        raise SetupError(next(iter(contents.problems), f"{named[0]} is not one stored case"))
    return contents.findings[0]


def _shrink(stored: Finding, foreman: Foreman, report: Report) -> None:
    targets, missing = foreman.describe([stored.target])
    if missing:
        raise SetupError(missing[stored.target])
    if any(each.absent for each in targets):
        raise SetupError(f"{stored.target} is absent from the installed JAX")
    harvests: list[Harvest] = []

    def hold(harvest: Harvest) -> list[Finding]:
        harvests.append(harvest)
        return []

    for target in targets:
        foreman.replay(target, stored, hold)
        replayed = harvests[-1]
        if replayed.findings:
            smaller = foreman.shrunk(replayed.findings[0], hold)
            same = smaller.id == stored.id
            replayed.findings = [replace(smaller, path=stored.path) if same else smaller]
            replayed.notices.append("it shrinks no further" if same else f"{stored.id} is kept too")
        elif replayed.tally.replayed:
            replayed.notices.append(f"{stored.id} passes, so there is nothing to shrink")
    for harvest in harvests:
        report.add(harvest)


def shrink(command: Namespace, settings: Settings) -> int:
    stored, files = _one_case(command, settings), list(filter(is_file, command.words))
    report = Report(settings, files)
    report.started = command.started
    foreman = Foreman(Origin(files, replay=True), settings)
    with stopping_on_signals(foreman.stop), closing(foreman):
        _shrink(stored, foreman, report)
        return _finish(command, report, Terminal(_for_people(command)))


def show(command: Namespace, settings: Settings) -> int:
    from fuzzops.targets import registry

    finding = _one_case(command, settings)
    registry.library()  # Its targets write the code of their cases.
    files = list(filter(is_file, command.words))
    finding.replay = replay_command(finding, settings.corpus, files)
    if target := registry.kernels_in(files).get(finding.target):
        here = target.source()
        finding.source = replace(
            here, wide=finding.source.wide, differentiated=finding.source.differentiated
        )
    _for_people(command).write(finding.script() if command.script else f"{finding}\n")
    _write_json(command, finding_data(finding) | {"case": to_document(finding)["case"]})
    return 0


def list_(command: Namespace, settings: Settings) -> int:
    from fuzzops.targets import registry

    targets = registry.select(command.words or registry.SUITES)
    corpus = store.read([settings.corpus, store.SHIPPED])
    names = [each.name for each in targets]
    cases = [each for each in corpus.findings if not command.words or each.target in names]
    dtypes = [[dtype.name for dtype in each.space.dtypes] for each in targets]
    absent = [each.name for each in targets if each.absent]
    width = max(map(len, names))
    lines = [
        "targets:",
        *(
            f"  {name:{width}}  {'absent' if name in absent else ' '.join(each)}"
            for name, each in zip(names, dtypes)
        ),
    ]
    lines += ["stored cases:", *(f"  {x.id}  {x.check:6}  {x.target}" for x in cases)]
    lines += [f"unreadable: {each}" for each in corpus.problems]
    print(printable("\n".join(lines)), file=_for_people(command))
    listed = [
        {"name": name, "dtypes": each, "absent": name in absent}
        for name, each in zip(names, dtypes)
    ]
    _write_json(
        command,
        {"targets": listed, "cases": list(map(finding_data, cases)), "errors": corpus.problems},
    )
    return 0
