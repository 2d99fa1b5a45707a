"""The items for the words of a command, and for a test module's `fuzzops_targets`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pytest

from fuzzops.errors import SetupError
from fuzzops.isolation.entry import Origin
from fuzzops.runner.items import FuzzItem, Items
from fuzzops.runner.selection import targets_of
from fuzzops.runner.worker import Worker
from fuzzops.settings import is_file

if TYPE_CHECKING:
    from fuzzops.runner.run import Run


def of_words(session: pytest.Session, run: "Run", worker: Worker) -> list[FuzzItem]:
    """Only the spawned process imports the targets. No words mean the default suites."""
    # Under plain pytest it collects the tests too, so that each conftest.py applies there.
    origin = Origin(replay=run.replay) if run.started else run.origin()
    foreman = worker.hire(replace(origin, words=worker.local_words(run.words)))
    items = Items(session, worker, foreman)
    try:
        if not run.replay:
            targets, _ = foreman.describe()
            worker.link.tell("announce", len(targets))
            return items.searches(targets)
        corpus = worker.stored(shipped=all(map(is_file, run.words)))
        targets, missing = foreman.describe({each.target for each in corpus.findings})
        replays = list(items.replays(targets, corpus, missing))
        worker.link.tell("announce", len(corpus.findings))
        return replays
    except SetupError as error:
        if not (run.started or run.in_worker):
            pytest.exit(f"fuzzops: {error}", returncode=2)
        worker.link.call("refuse", str(error))
        return []


def of_module(module: pytest.Collector, stated: object, run: "Run") -> list[FuzzItem]:
    """The spawned process collects the module too, so that conftest.py applies there."""
    from fuzzops.isolation.executor import profile_of
    from fuzzops.targets import registry

    targets = targets_of(stated)
    for target in targets:
        if not target.built_in:
            registry.claim(run.kernels, target)
    worker = run.worker
    foreman = worker.hire(run.origin(module))
    return Items(module, worker, foreman).searches(
        [profile_of(x, worker.settings) for x in targets]
    )
