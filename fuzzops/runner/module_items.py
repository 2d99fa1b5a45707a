"""The pytest items for a test module's `fuzzops_targets`."""

import pytest

from fuzzops.corpus import homes
from fuzzops.engine.target import Target
from fuzzops.runner.collection import Collection
from fuzzops.runner.items import FuzzItem
from fuzzops.runner.run import Run
from fuzzops.runner.serving import profile_of
from fuzzops.suites import registry


def targets_in(module: pytest.Collector, stated: object) -> list[Target]:
    targets = registry.listed(stated)
    for target in targets:
        registry.set_home(target, f"{module.nodeid}::{homes.MODULE_TARGETS}")
    return targets


def of_module(module: pytest.Collector, stated: object, run: Run) -> list[FuzzItem]:
    """Make the items for a test module's `fuzzops_targets`.

    The spawned process collects the module too, so that conftest.py applies there.
    """
    run.usable_settings()
    targets, worker = targets_in(module, stated), run.worker
    older = run.older_corpora(worker.settings.corpus, module.path)
    for target in targets:
        if registry.is_users(target):
            registry.claim(run.kernels, target)
        folders = filter(None, [worker.settings.corpus, *older])
        run.census.reach(target.name, folders, registry.neighbours(target))
    run.census.passed.append(f"{module.nodeid}::{homes.MODULE_TARGETS}")
    corpus = worker.stored(not all(map(registry.is_users, targets)), older)
    profiles = [profile_of(each, worker.settings) for each in targets]
    return Collection(
        module, worker, worker.supervise(run.origin(module)), profiles, corpus
    ).items()
