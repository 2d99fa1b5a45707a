"""The commands that run nothing: `show` and `list`. Each returns its exit status."""

from argparse import Namespace
from dataclasses import replace

from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings, is_file
from fuzzops.corpus import store
from fuzzops.corpus.document import to_document
from fuzzops.report.files import write_json
from fuzzops.report.json_report import finding_data
from fuzzops.report.replay_command import replay_command
from fuzzops.report.script import script
from fuzzops.report.text import describe, printable
from fuzzops.runner.commands import one_case, text_stream
from fuzzops.suites import registry


def _add_listing(finding: Finding) -> None:
    """Let a built-in target write out the case's program, which is derived and never stored."""
    source = finding.source
    if not (source.module or source.file):  # A user's Kernel may have taken such a name.
        for target in registry.named([finding.target], ()).values():
            finding.source = replace(source, listing=target.subject.source().listing)


def show(command: Namespace, settings: Settings) -> int:
    finding = one_case(command, settings)
    _add_listing(finding)
    files = list(filter(is_file, command.words))
    finding.replay = replay_command(finding, settings, files)
    if target := registry.kernels_in(files).get(finding.target):
        here = target.subject.source()
        finding.source = replace(
            here, needs_x64=finding.source.needs_x64, differentiated=finding.source.differentiated
        )
    text_stream(command).write(script(finding) if command.script else f"{describe(finding)}\n")
    write_json(command, finding_data(finding) | {"case": to_document(finding)["case"]})
    return 0


def list_targets(command: Namespace, settings: Settings) -> int:
    targets = registry.select(command.words or registry.SUITES)
    corpus = store.read([settings.corpus, store.SHIPPED])
    names = [each.name for each in targets]
    cases = [each for each in corpus.findings if not command.words or each.target in names]
    for each in cases:
        _add_listing(each)
    dtypes = [[dtype.name for dtype in each.space.strategy.dtypes] for each in targets]
    absent = [each.name for each in targets if each.subject.is_absent()]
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
    print(printable("\n".join(lines)), file=text_stream(command))
    listed = [
        {"name": name, "dtypes": each, "absent": name in absent}
        for name, each in zip(names, dtypes)
    ]
    write_json(
        command,
        {"targets": listed, "cases": list(map(finding_data, cases)), "errors": corpus.problems},
    )
    return 0
