"""The stored cases of one `check` or `fuzz`, and the home that its findings get."""

import sys
from pathlib import Path

from fuzzops.core.settings import Settings
from fuzzops.corpus import homes, store
from fuzzops.engine.target import Target
from fuzzops.runner.run import RUNS
from fuzzops.suites import registry


def _script() -> Path | None:
    """Return the main script, or None in a notebook, under pytest and under `python -m`."""
    main = vars(sys.modules["__main__"])
    file = None if RUNS or main.get("__spec__") else main.get("__file__")
    return Path(file) if file and Path(file).is_file() else None


def home_of_call() -> str:
    if RUNS and (test := RUNS[-1].test):
        return test.nodeid
    script = _script()
    return f"{homes.portable(script) if script else ''}::{homes.SCRIPT}"


def stored_for_call(target: Target, settings: Settings) -> store.Contents:
    """Read the target's stored cases, and the problems of the whole corpus."""
    run = RUNS[-1] if RUNS else None
    folders = [settings.corpus] if settings.corpus else []
    if run and run.test:
        folders += run.older_corpora(settings.corpus, run.test.path)
        run.census.reach(target.name, folders, registry.neighbours(target))
    corpus = store.read([None if registry.is_users(target) else store.SHIPPED, *folders])
    if run:
        corpus.findings = [homes.rebased(x, run.config.rootpath) for x in corpus.findings]
    own = [x for x in corpus.findings if homes.key(x.target) == homes.key(target.name)]
    if script := _script():
        lost = (homes.lost_from_script(x, script) for x in corpus.findings if x not in own)
        corpus.problems += filter(None, lost)
    return store.Contents(own, corpus.problems)
