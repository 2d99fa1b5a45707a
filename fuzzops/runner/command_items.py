"""The pytest items for the words of a command, or of `--fuzzops`."""

from dataclasses import replace

import pytest

from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings, is_file
from fuzzops.corpus import homes, store
from fuzzops.report.replay_command import replay_command
from fuzzops.runner.collection import Collection
from fuzzops.runner.items import FuzzItem
from fuzzops.runner.jobs import Profile
from fuzzops.runner.origin import Origin
from fuzzops.runner.run import Run
from fuzzops.runner.slicing import in_shard
from fuzzops.runner.supervisor import Supervisor
from fuzzops.runner.worker import Worker


def of_words(session: pytest.Session, run: Run, worker: Worker) -> list[FuzzItem]:
    """Make the items for the run's targets, or for the default suites if it names none.

    Only the spawned process imports the targets.
    """
    # Under plain pytest that process collects the tests too, so that each conftest.py applies.
    origin = Origin(replay=run.replay) if run.started else run.origin()
    supervisor = worker.supervise(replace(origin, words=worker.local_words(run.words)))
    files = list(filter(is_file, run.words))
    try:
        if run.replay:
            corpus = worker.stored(shipped=not run.words)
            # Sorted, since every worker must collect its items in the same order.
            targets = supervisor.describe(sorted({each.target for each in corpus.findings}))
        else:
            targets = supervisor.describe()
            older = run.older_corpora(worker.settings.corpus, session.path)
            corpus = worker.stored(not all(each.by_user for each in targets), older)
        if not run.replay or (files and files == run.words):
            targets = [each for each in targets if each.by_user or not run.replay]
            corpus.problems += _orphans(corpus, targets, files, supervisor)
        else:
            found = {each.name for each in targets}
            corpus.problems += (
                out_of_reach(each, worker.settings, files)
                for each in corpus.findings
                if each.target not in found and in_shard(each.id, worker.settings)
            )
        return Collection(session, worker, supervisor, targets, corpus).items(not run.replay)
    except SetupError as error:
        if not (run.started or run.in_worker):
            pytest.exit(f"fuzzops: {error}", returncode=2)
        worker.link.call("refuse", str(error))
        return []


def _orphans(
    corpus: store.Contents, targets: list[Profile], files: list[str], supervisor: Supervisor
) -> list[str]:
    """List an error for each stored case of these files whose Kernel is gone."""
    selected = {each.name for each in targets}
    others = [
        each
        for each in corpus.findings
        if files and each.target not in selected and not store.is_shipped(each)
    ]
    errors = {x: error for x in others if (error := homes.lost_from_files(x, files))}
    missing = supervisor.missing({each.target for each in errors}) if errors else ()
    return [error for each, error in errors.items() if each.target in missing]


def out_of_reach(stored: Finding, settings: Settings, files: list[str]) -> str:
    """Return an error that says why a command cannot run a stored case, and how to run it."""
    if homes.of(stored)[1]:
        command = replay_command(stored, settings, files)
        way = f"run `{command}`" if command else "make that call again"
        return f"{stored.path}: this case belongs to a test or a script; {way}"
    return (files and homes.lost_from_files(stored, files)) or (
        f"{stored.path}: no target is named {stored.target!r}; add the FILE.py that defines it "
        "to the command"
    )
