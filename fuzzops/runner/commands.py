"""The commands that run cases: `run`, `replay` and `shrink`. Each returns its exit status."""

import os
import sys
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from typing import TextIO

from fuzzops.core.batch import HeldBack
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings, is_file
from fuzzops.corpus.selection import stored_cases
from fuzzops.report.files import write_reports
from fuzzops.report.results import Report
from fuzzops.report.terminal import Terminal
from fuzzops.report.text import counted
from fuzzops.runner.command_items import out_of_reach
from fuzzops.runner.origin import Origin
from fuzzops.runner.run import Run
from fuzzops.runner.session import run_session
from fuzzops.runner.signals import stopping_on_signals
from fuzzops.runner.supervised_search import SupervisedSearch
from fuzzops.runner.supervisor import Supervisor


def text_stream(command: Namespace) -> TextIO:
    return sys.stderr if command.json == "-" else sys.stdout


def _finish(command: Namespace, report: Report, terminal: Terminal) -> int:
    terminal.finish(report)
    command.reported = True
    write_reports(command, report)
    return report.exit_status


def _session(command: Namespace, settings: Settings, replay: bool) -> int:
    run = Run(vars(settings), command.words, replay, command.started)
    terminal = Terminal(text_stream(command))
    run.controller.stored()  # An id that names no case is bad usage.
    run.controller.on_collected = lambda count: terminal.start(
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


def one_case(command: Namespace, settings: Settings) -> Finding:
    named = [each for each in command.words if not is_file(each)]
    if len(named) != 1:
        raise SetupError(f"{command.name} takes the id or the file of one stored case")
    contents = stored_cases(named, settings)
    if len(contents.findings) != 1:
        raise SetupError(next(iter(contents.problems), f"{named[0]} is not one stored case"))
    return contents.findings[0]


def _shrink(stored: Finding, supervisor: Supervisor, report: Report) -> None:
    if not (targets := supervisor.describe([stored.target])):
        raise SetupError(out_of_reach(stored, report.settings, supervisor.origin.words))
    if any(each.absent for each in targets):
        raise SetupError(f"{stored.target} is absent from the installed JAX")
    batches = HeldBack()
    for target in targets:
        search = SupervisedSearch(supervisor, target)
        search.replay(stored, batches)
        replayed = batches[-1]
        if replayed.findings:
            smaller = search.shrunk(replayed.findings[0], batches)
            same = smaller.id == stored.id
            replayed.findings = [replace(smaller, path=stored.path) if same else smaller]
            replayed.notices.append("it shrinks no further" if same else f"{stored.id} is kept too")
        elif replayed.tally.replayed:
            replayed.notices.append(f"{stored.id} passes, so there is nothing to shrink")
    for batch in batches:
        report.add(batch)


def shrink(command: Namespace, settings: Settings) -> int:
    stored, files = one_case(command, settings), list(filter(is_file, command.words))
    report = Report(settings, files)
    report.started = command.started
    supervisor = Supervisor(Origin(files, replay=True), settings)
    with stopping_on_signals(supervisor.stop), closing(supervisor):
        _shrink(stored, supervisor, report)
        return _finish(command, report, Terminal(text_stream(command)))
