"""What each command does, once its options are checked. Each returns its exit status."""

import os
import sys
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from typing import TextIO

from fuzzops.core.batch import Harvest
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings, is_file
from fuzzops.corpus import store
from fuzzops.corpus.document import to_document
from fuzzops.report.files import write_json, write_reports
from fuzzops.report.json_report import finding_data
from fuzzops.report.replay_command import replay_command
from fuzzops.report.results import Report
from fuzzops.report.terminal import Terminal
from fuzzops.report.text import counted, printable
from fuzzops.runner.collection import out_of_reach
from fuzzops.runner.entry import Origin
from fuzzops.runner.run import Run
from fuzzops.runner.selection import stored_cases
from fuzzops.runner.session import run_session
from fuzzops.runner.signals import stopping_on_signals
from fuzzops.runner.supervised_search import Foreman


def _for_people(command: Namespace) -> TextIO:
    return sys.stderr if command.json == "-" else sys.stdout


def _finish(command: Namespace, report: Report, terminal: Terminal) -> int:
    terminal.finish(report)
    command.reported = True
    write_reports(command, report)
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
    if command.corpus and settings.corpus and not os.path.isdir(settings.corpus):
        raise SetupError(f"--corpus: there is no folder {command.corpus}")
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
    if not (targets := foreman.describe([stored.target])):
        raise SetupError(out_of_reach(stored, report.settings, foreman.origin.words))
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
    from fuzzops.suites import registry

    finding = _one_case(command, settings)
    registry.library()  # Its targets write the code of their cases.
    files = list(filter(is_file, command.words))
    finding.replay = replay_command(finding, settings, files)
    if target := registry.kernels_in(files).get(finding.target):
        here = target.source()
        finding.source = replace(
            here, wide=finding.source.wide, differentiated=finding.source.differentiated
        )
    _for_people(command).write(finding.script() if command.script else f"{finding}\n")
    write_json(command, finding_data(finding) | {"case": to_document(finding)["case"]})
    return 0


def list_(command: Namespace, settings: Settings) -> int:
    from fuzzops.suites import registry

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
    write_json(
        command,
        {"targets": listed, "cases": list(map(finding_data, cases)), "errors": corpus.problems},
    )
    return 0
