import json
import os
import subprocess
import sys
from contextlib import nullcontext
from textwrap import dedent

import pytest

from fuzzops.engine.guard import Guard
from fuzzops.runner.in_process import DirectRun
from fuzzops.runner.run import RUNS


class Project:
    """An empty folder in which commands run as a user would run them."""

    def __init__(self, path):
        self.path = path
        self.env = {key: value for key, value in os.environ.items() if "PYTEST" not in key}
        self.env["XDG_CACHE_HOME"] = str(path / ".cache")

    def write(self, name, text):
        (self.path / name).write_text(dedent(text))

    def python(self, *arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.path, env=self.env, capture_output=True, text=True, check=False
        )

    def fuzzops(self, *arguments):
        return self.python("-m", "fuzzops", *arguments)

    def report(self, *arguments):
        """The exit status and the JSON report of a command."""
        result = self.fuzzops(*arguments, "--json", "-")
        assert result.stdout, result.stderr
        return result.returncode, json.loads(result.stdout)

    def pytest(self, *arguments):
        return self.python("-m", "pytest", "-p", "no:cacheprovider", *arguments)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True)
def _no_stray_corpus(monkeypatch, tmp_path):
    """A `check` that names no corpus stores its findings with the test's other files."""
    monkeypatch.setitem(RUNS[-1].settings, "corpus", str(tmp_path / "fuzzops-corpus"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "project" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _quick_tests_start_no_process(request, monkeypatch):
    start = subprocess.Popen.__init__

    def refuse(self, command, *arguments, **options):
        if sys.executable in command:  # Hypothesis may ask git for the repository's root.
            pytest.fail("a test that starts a process must be marked as slow")
        start(self, command, *arguments, **options)

    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(subprocess.Popen, "__init__", refuse)
        monkeypatch.setattr(DirectRun, "_guard", lambda *_: nullcontext(Guard()))  # No watchdog.
