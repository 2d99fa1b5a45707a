"""The whole life of a finding: it shrinks, is stored, replays, and gives a script that fails."""

import json
import runpy
from pathlib import Path

import pytest

import fuzzops
from fuzzops.corpus import store
from fuzzops.report.script import script
from fuzzops.strategies.sampling import sample

QUICK = {"max_examples": 1, "seed": 0, "checks": ("output", "ensures", "grad")}


def drawn(kernel, count=40):
    return [sample(fuzzops.strategies.cases(kernel), number) for number in range(count)]


def assert_passes(kernel, checks=("output", "grad")):
    report = fuzzops.fuzz(kernel, corpus=False, **QUICK)
    assert report.findings == []
    (tally,) = report.tallies.values()
    assert all(tally.ran[check] > tally.undecided[check] for check in checks)
    return report


def run_script(text, folder):
    path = Path(folder, "reproducer.py")
    path.write_text(text)
    runpy.run_path(str(path))


def lived_through(kernel, folder, file_format=1, **options):
    """Return the finding of a module-level Kernel, once its stored form has failed in every way."""
    (finding,) = fuzzops.fuzz(kernel, corpus=folder, **QUICK | options).findings
    assert json.loads(Path(finding.path).read_text())["format"] == file_format
    replayed = fuzzops.fuzz(kernel, corpus=folder, **QUICK | {"checks": ["infer"]})
    assert [each.id for each in replayed.findings] == [finding.id]
    with pytest.raises(AssertionError, match=r"elements are wrong|ensures is false"):
        run_script(script(store.load(Path(finding.path))), folder)
    return finding
