"""A command that left work undone has status 2, and says what is missing."""

import json
import re
import sys
from pathlib import Path

import pytest

from fuzzops.cli import main
from fuzzops.core.claim import Claim
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.runner.history import History
from fuzzops.runner.jobs import Profile
from fuzzops.runner.journal import Death
from fuzzops.runner.slicing import slices
from tests.report.made_up_runs import finding

QUICK = ("--max-examples", 1, "--checks", "output", "--seed", 0)


def test_a_run_without_time_names_the_targets_and_the_stored_cases_that_it_left(project):
    kernels = """
    import fuzzops
    a, b = (fuzzops.Kernel(lambda x: -x, lambda x: -x, "3", name=name) for name in "ab")
    """
    project.write("k.py", kernels)
    store.save(finding("a"), project.path / "fuzzops-corpus")
    status, report = project.report("run", "k.py", "--time", "0.01s", "--html", "r.html")
    assert status == 2
    assert report["errors"][-1].startswith("2 targets (a, b): no case ran")
    assert "<h1>! Incomplete" in (project.path / "r.html").read_text()


def test_a_command_fails_on_a_gradient_that_it_cannot_judge(project):
    kernels = """
    import numpy as np, fuzzops
    k = fuzzops.Kernel(lambda x: x * x, lambda x: np.square(x.astype("f")), "3", name="square")
    """
    project.write("k.py", kernels)
    status, report = project.report("run", "k.py", "--max-examples", 1, "--html", "r.html")
    assert 'class="verdict inconclusive"' in (project.path / "r.html").read_text()
    (error,) = report["errors"]
    assert status == 2
    assert error.startswith("square: the grad check never judged x")
    assert report["targets"][0]["checks"]["grad"]["parts"]["x"].keys() == {"coarse reference"}


def test_a_timed_run_gives_every_target_what_it_is_owed_before_any_gets_more():
    def profile(name, owed):
        return Profile(name, 48, claim=Claim(signatures=owed))

    cut = slices([profile("a", 3), profile("b", 1)], Settings(time=60, shard=(2, 2)), workers=2)
    assert {(x.target.name, x.indices) for x in cut[:2]} == {(x, range(24, 25)) for x in "ab"}
    assert (cut[2].target.name, cut[2].indices) == ("a", range(25, 27))
    assert {each.indices for each in cut[3:]} == {None}


@pytest.mark.parametrize(
    ("phase", "seconds", "hung"),
    [
        ("running", 3, True),
        ("tracing", 3, False),
        ("compiling", 20, False),
        ("compiling", 40, True),
    ],
)
def test_a_wait_at_the_end_is_a_hang_if_it_dwarfs_the_healthy_ones(phase, seconds, hung):
    history = History(slowest={"compiling": 12.0})
    assert history.is_suspicious(Death(phase, "output", b"", "", seconds)) == hung


def test_a_host_that_keeps_dying_is_given_up_with_the_reason(project):
    kernels = """
    import os, signal, fuzzops
    def kills_its_worker(x):
        os.kill(os.getppid(), signal.SIGKILL)
        os._exit(0)
    a, b, c = (fuzzops.Kernel(kills_its_worker, abs, "3", name=name) for name in "abc")
    last = fuzzops.Kernel(abs, abs, "3", name="last")
    """
    project.write("k.py", kernels)
    status, report = project.report("run", "k.py", *QUICK, f"--tx=popen//python={sys.executable}")
    (error,) = (each for each in report["errors"] if "too many workers were lost" in each)
    assert status == 2
    assert re.search(r"c.* was not finished. The last: .*popen//python=", error)


@pytest.mark.parametrize("words", [["--seed", "x"], ["--no-such-flag"], ["no-such-file.py"]])
def test_a_run_that_fails_leaves_no_older_report(project, words):
    files = {"--json": "r.json", "--html": "r.html", "--junitxml": "r.xml"}
    for name in files.values():
        project.write(name, "green")
    assert (
        project.fuzzops("run", *words, *(x for pair in files.items() for x in pair)).returncode == 2
    )
    assert json.loads((project.path / "r.json").read_text())["errors"]
    assert "Incomplete" in (project.path / "r.html").read_text()
    assert 'errors="1"' in (project.path / "r.xml").read_text()


@pytest.mark.parametrize(
    ("words", "table"),
    [
        (["list", "--corpus", "~nouser/x"], ""),
        (["list"], "corpus = '~nouser/x'"),
        (["list"], f"time = {'9' * 400}"),
        (["show", "a" * 300], ""),
        (["list", f"{'a' * 300}.py"], ""),
        (["run", "-n", "9" * 5000], ""),
    ],
)
def test_bad_input_gives_one_line(tmp_path, monkeypatch, capsys, words, table):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text(f"[tool.fuzzops]\n{table}")
    assert main(words) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("fuzzops: error: ")


def test_a_broken_pyproject_stops_only_the_tests_that_use_fuzzops(project):
    project.write("pyproject.toml", "name = {{ template }}")
    (project.path / "inner").mkdir()
    inner = type(project)(project.path / "inner")
    inner.write("pytest.ini", "[pytest]")
    tests = """
    def test_plain():
        pass

    def test_fuzzing():
        import fuzzops
        fuzzops.check(abs, abs, "3")
    """
    inner.write("test_it.py", tests)
    result = inner.pytest()
    assert "1 failed, 1 passed" in result.stdout
    assert "SetupError: cannot read" in result.stdout
