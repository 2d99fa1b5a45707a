"""What each command does, once its options are checked. Each returns its exit status."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from fuzzops.corpus import store
from fuzzops.corpus.document import to_document
from fuzzops.engine.devices import require_device
from fuzzops.engine.search import Search
from fuzzops.errors import SetupError
from fuzzops.finding import Finding
from fuzzops.harvest import Harvest
from fuzzops.ledger import Report, replay_command
from fuzzops.report.json_report import finding_data, report_data
from fuzzops.report.terminal import Terminal
from fuzzops.report.text import printable
from fuzzops.runner.selection import reachable, stored_cases
from fuzzops.runner.session import run_session
from fuzzops.settings import Settings
from fuzzops.targets import registry


def _for_people(command: Namespace) -> TextIO:
    return sys.stderr if command.json == "-" else sys.stdout


def _write_json(command: Namespace, data: Any) -> None:
    text = json.dumps(data, indent=1) + "\n"
    if command.json == "-":
        sys.stdout.write(text)
    elif command.json:
        try:
            Path(command.json).write_text(text)
        except OSError as error:
            raise SetupError(f"cannot write {command.json}: {error.strerror}") from None


def _session(
    command: Namespace, settings: Settings, words: list[str], replay: bool, heading: str
) -> int:
    require_device(settings.device)
    request = {
        "settings": vars(settings),
        "words": words,
        "replay": replay,
        "started": command.started,
    }
    terminal = Terminal(_for_people(command))
    terminal.start(heading)
    report = run_session([f"--fuzzops-request={json.dumps(request)}"], command.workers, terminal)
    terminal.finish(report)
    _write_json(command, report_data(report))
    if not report.cases and not report.errors:
        raise SetupError("no case ran")
    return report.exit_status


def run(command: Namespace, settings: Settings) -> int:
    words = command.words or list(registry.DEFAULT)
    count = len(registry.select(words))
    heading = f"fuzzops: {count} target{'s' * (count != 1)}, seed {settings.seed}"
    return _session(command, settings, words, False, heading)


def replay(command: Namespace, settings: Settings) -> int:
    reachable(command.words)
    count = len(stored_cases(command.words, settings).findings)
    return _session(
        command, settings, command.words, True, f"fuzzops: {count} stored case{'s' * (count != 1)}"
    )


def _one_case(command: Namespace, settings: Settings) -> Finding:
    named = [each for each in command.words if not registry.is_file(each)]
    if len(named) != 1:
        raise SetupError(f"{command.name} takes the id or the file of one stored case")
    contents = stored_cases(named, settings)
    if len(contents.findings) != 1:
        raise SetupError(next(iter(contents.problems), f"{named[0]} is not one stored case"))
    return contents.findings[0]


def shrink(command: Namespace, settings: Settings) -> int:
    stored, targets = _one_case(command, settings), reachable(command.words)
    if stored.target not in targets:
        raise SetupError(registry.not_found(stored.target))
    require_device(settings.device)
    search, harvest = Search(targets[stored.target], settings), Harvest(stored.target)
    search.replay(stored, harvest)
    if harvest.findings:
        smaller = search.shrunk(harvest.findings[0])
        harvest.findings = [
            replace(smaller, path=stored.path) if smaller.id == stored.id else smaller
        ]
        kept = f"{stored.id} is kept too" if smaller.id != stored.id else "it shrinks no further"
        harvest.notices.append(kept)
    elif harvest.tally.replayed:
        harvest.notices.append(f"{stored.id} passes, so there is nothing to shrink")
    report = Report(settings, list(filter(registry.is_file, command.words)))
    report.started = command.started
    report.add(harvest)
    Terminal(_for_people(command)).finish(report)
    _write_json(command, report_data(report))
    return report.exit_status


def show(command: Namespace, settings: Settings) -> int:
    finding = _one_case(command, settings)
    files = list(filter(registry.is_file, command.words))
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
    targets = registry.select(command.words or list(registry.DEFAULT))
    corpus = store.read([settings.corpus, store.SHIPPED])
    names = [each.name for each in targets]
    cases = [each for each in corpus.findings if not command.words or each.target in names]
    dtypes = [[dtype.name for dtype in each.space.dtypes] for each in targets]
    width = max(map(len, names))
    lines = [
        "targets:",
        *(f"  {name:{width}}  {' '.join(each)}" for name, each in zip(names, dtypes)),
    ]
    lines += ["stored cases:", *(f"  {x.id}  {x.check:6}  {x.target}" for x in cases)]
    lines += [f"unreadable: {each}" for each in corpus.problems]
    print(printable("\n".join(lines)), file=_for_people(command))
    listed = [{"name": name, "dtypes": each} for name, each in zip(names, dtypes)]
    _write_json(
        command,
        {"targets": listed, "cases": list(map(finding_data, cases)), "errors": corpus.problems},
    )
    return 0
