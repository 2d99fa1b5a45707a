"""A stored case is replayed, or the run says why not. None is lost."""

import json
import re
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import Kernel, SetupError
from fuzzops.cli import main
from fuzzops.core.source import Source
from fuzzops.corpus import homes, store
from fuzzops.corpus.census import Census
from fuzzops.engine.shrink import Shrinker
from fuzzops.report.reported_finding import ReportedFinding
from fuzzops.report.text import describe
from tests.report.made_up_runs import finding

QUICK = {"max_examples": 1, "seed": 0, "shrink": False, "checks": ["output"]}
RARE = [(np.float32([3.25]),)]
KERNELS = """
    import os
    import jax.numpy as jnp, numpy as np, fuzzops

    # The example stands for a lucky night's find.
    RARE = [(np.float32([3.25]),)] * os.path.exists("lucky")

    def double(x):
        return jnp.where(x - 3.25 == 0, 0, x) * 2

    def kernel(function=double):
        return fuzzops.Kernel(function, lambda x: 2 * x, "1", examples=RARE)
"""
SETTINGS = "[tool.fuzzops]\nmax-examples = 1\nshrink = false\nchecks = ['output']\n"


def double(x):
    return jnp.where(x - 3.25 == 0, 0, x) * 2


def store_one(corpus, shapes="n -> n", **options):
    with pytest.raises(AssertionError):
        fuzzops.check(
            double, lambda x: 2 * x, shapes, examples=RARE, corpus=corpus, **QUICK | options
        )
    (path,) = corpus.iterdir()
    return path


def test_spaces_in_a_shape_string_do_not_change_the_key(tmp_path):
    path = store_one(tmp_path, "n->n")
    with pytest.raises(AssertionError, match=path.name):
        fuzzops.check(double, lambda x: 2 * x, " n  -> n", corpus=tmp_path, **QUICK)
    assert homes.key("t.py::t::f(m n)") != homes.key("t.py::t::f(mn)")


def test_a_damaged_case_fails_the_call_and_is_left_as_it_is(tmp_path):
    path = store_one(tmp_path)
    path.write_text(text := f"<<<<<<< HEAD\n{path.read_text()}")
    with pytest.raises(SetupError, match=f"{path.name}: damaged.*delete it"):
        fuzzops.check(double, lambda x: 2 * x, "n -> n", corpus=tmp_path, **QUICK)
    assert path.read_text() == text


def test_a_case_that_is_no_longer_declared_runs_anyway(tmp_path):
    store_one(tmp_path)
    options = {"domain": fuzzops.Domain(0, 1), "corpus": tmp_path, **QUICK}
    with pytest.raises(AssertionError, match="no longer declares this call"):
        fuzzops.check(double, lambda x: 2 * x, "n -> n", **options)
    report = fuzzops.check(lambda x: 2 * x, lambda x: 2 * x, "n -> n", name="double", **options)
    assert [each.replayed for each in report.tallies.values()] == [1]


def test_a_case_that_can_no_longer_run_is_named(tmp_path):
    path = store_one(tmp_path)
    options = {"name": "double", "attrs": {"b": [1]}, "corpus": tmp_path, **QUICK}
    with pytest.warns(UserWarning, match=f"{path.name} was not replayed"):
        fuzzops.check(lambda x, b: x + b, lambda x, b: x + b, "n -> n", **options)


def test_check_stores_a_finding_before_it_shrinks_it(tmp_path, monkeypatch):
    stored, shrink = [], Shrinker.shrink

    def watched(self):
        stored.extend(store.read([tmp_path]).findings)
        return shrink(self)

    monkeypatch.setattr(Shrinker, "shrink", watched)
    with pytest.raises(AssertionError):
        fuzzops.check(
            lambda x: x + 1, lambda x: x, "4", corpus=tmp_path, **QUICK | {"shrink": True}
        )
    (before,), (after,) = stored, store.read([tmp_path]).findings
    assert before.id != after.id


class Moments(NamedTuple):
    nu: object
    mu: object


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    moments: Moments
    count: object
    rule: str = field(default="adam", metadata={"static": True})


def step(state):
    assert isinstance(state, State)
    return state.moments.mu - state.moments.nu + state.count + (state.rule == "adam")


def test_named_tuples_and_dataclasses_are_stored_replayed_and_scripted(tmp_path):
    def fuzzed(function):
        shapes = (State(Moments("2", "2"), "()"),)
        kernel = Kernel(function, lambda s: s.moments.mu - s.moments.nu + s.count, shapes, name="s")
        return fuzzops.fuzz(kernel, corpus=tmp_path, **QUICK)

    (found,), (replayed,) = fuzzed(step).findings, fuzzed(step).findings
    assert (replayed.id, replayed.order) == (found.id, -1)
    assert isinstance(replayed.case.args[0].moments, Moments)
    assert fuzzed(lambda state: step(replace(state, rule=""))).tallies["s"].replayed == 1
    (loaded,) = store.read([tmp_path]).findings
    assert "State(moments=Moments(nu=float32[2], mu=float32[2])" in describe(loaded)
    for each in (found, ReportedFinding.of(loaded)):
        with pytest.raises(AssertionError, match="elements are wrong"):
            exec(each.script(), {})


@pytest.mark.parametrize(
    ("target", "home", "narrowed", "orphaned"),
    [
        ("t.py::ran::f(n->n)", "", False, False),
        ("t.py::ran::old(n)", "", True, True),
        ("t.py::deselected::f(n)", "", True, False),
        ("t.py::renamed::f(n)", "", True, True),
        ("t.py::Class::renamed[1]::f(n)", "", False, True),
        ("uncollected.py::test::f(n)", "", False, False),
        ("deleted.py::test::f(n)", "", False, True),
        ("kernel", "t.py::renamed", False, False),
        ("old", "t.py::ran", True, True),
        ("old", "t.py::renamed", False, True),
        ("old", "t.py::renamed", True, False),
        ("old", "t.py", False, False),
    ],
)
def test_pytest_tells_an_orphan_from_a_case_that_was_not_selected(
    tmp_path, target, home, narrowed, orphaned
):
    for name in ("t.py", "uncollected.py"):
        (tmp_path / name).touch()
    store.save(finding(target, source=Source(home=home)), corpus := tmp_path / "corpus")
    children = {"t.py": ["t.py::ran", "t.py::deselected", "t.py::Class"], "t.py::Class": []}
    census = Census(["t.py::ran::f(n -> n)", "kernel"], [str(corpus)], children, ["t.py::ran"])
    assert len(list(census.orphans(tmp_path, narrowed))) == orphaned


def test_pytest_notices_a_kernel_that_is_gone_from_a_file_that_it_uses(tmp_path):
    (file := tmp_path / "kernels.py").touch()
    for name in ("kept", "renamed"):
        store.save(finding(name, source=Source(home="kernels.py")), tmp_path)
    census = Census(["new"], [str(tmp_path)], kernels={str(file.resolve()): ["kept", "new"]})
    (error,) = census.orphans(tmp_path, narrowed=False)
    assert "no target is named 'renamed'" in error


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("check(f, name='relu')", False),
        ("from layers import relu", False),
        ("check(f, name=f'{prefix}lu')", False),
        ("check(f, name='rectifier')  # as jax.nn.relu", True),
    ],
)
def test_a_script_has_lost_a_name_that_it_neither_spells_nor_computes(tmp_path, script, lost):
    (file := tmp_path / "script.py").write_text(script)
    stored = finding("relu", source=Source(file=str(file), home=f"{file}::__main__"))
    assert bool(homes.lost_from_script(stored, file)) == lost


def test_a_project_without_configuration_finds_its_corpus_from_a_subfolder(project):
    test = """
    def test_it():
        fuzzops.check(double, lambda x: 2 * x, "1", examples=RARE, max_examples=1, shrink=False)
    """
    (project.path / "tests").mkdir()
    project.write("tests/test_k.py", KERNELS + test)
    lucky(project, project.pytest)
    output = type(project)(project.path / "tests").pytest().stdout
    assert "got 0.0, expected 6.5" in output
    assert "adopt" not in output


def lucky(project, run):
    (project.path / "lucky").touch()
    result = run()
    (project.path / "lucky").unlink()
    assert result.returncode == 1, result.stdout + result.stderr
    return result


def replay_as_printed(project, result):
    printed = re.search(r"(?:replay:|<Finding .*>) (.*)", result.stdout + result.stderr)
    program, *words = shlex.split(printed[1])
    again = project.python(*([] if program == "python" else ["-m", program]), *words)
    assert again.returncode == 1
    assert "got 0.0, expected 6.5" in again.stdout + again.stderr
    return again


def test_a_renamed_test_fails_the_run_until_its_case_is_adopted(project):
    test = """
    def test_old():
        fuzzops.check(double, lambda x: 2 * x, "1", examples=RARE)
    """
    project.write("pyproject.toml", f"{SETTINGS}[tool.pytest.ini_options]")
    (project.path / "tests").mkdir()
    project.write("tests/test_k.py", KERNELS + test)
    inside = type(project)(project.path / "tests")
    replay_as_printed(inside, lucky(inside, inside.pytest))
    # The released version kept the corpus in the working folder.
    (project.path / "fuzzops-corpus").rename(project.path / "tests/fuzzops-corpus")
    project.write("tests/test_k.py", KERNELS + test.replace("test_old", "test_new"))
    renamed = project.pytest("-n1")
    assert renamed.returncode == 1
    assert "test_old is gone. To adopt the case" in renamed.stdout
    (path,) = (project.path / "tests/fuzzops-corpus").iterdir()
    document = json.loads(path.read_text().replace("test_old", "test_new"))
    del document["id"]
    path.write_text(json.dumps(document))
    assert "got 0.0, expected 6.5" in project.pytest().stdout


def test_last_failed_replays_the_stored_case(project):
    project.write("pyproject.toml", SETTINGS)
    project.write("test_k.py", KERNELS + "\n    fuzzops_targets = [kernel()]")
    first = lucky(project, lambda: project.python("-m", "pytest"))
    assert "got 0.0, expected 6.5" in project.python("-m", "pytest", "--lf").stdout
    replay_as_printed(project, first)


def test_a_file_answers_for_its_own_cases_alone(project):
    project.write("pyproject.toml", SETTINGS)
    project.write("a.py", KERNELS + "\n    k = kernel()")
    project.write("b.py", KERNELS + "\n    k = kernel(lambda x: 2 * x)")
    replay_as_printed(project, lucky(project, lambda: project.fuzzops("run", "a.py")))
    assert project.fuzzops("run", "b.py").returncode == 0
    status, report = project.report("replay", "a.py")
    assert (status, report["cases"]) == (1, 1)
    project.write("a.py", KERNELS.replace("double", "twice") + "\n    k = kernel()")
    status, report = project.report("run", "a.py")
    (error,) = report["errors"]
    assert status == 2
    assert "no target is named 'double' any more" in error


def test_a_script_replays_its_case_and_notices_a_renamed_function(project):
    project.write("pyproject.toml", SETTINGS)
    project.write("script.py", script := KERNELS + "\n    fuzzops.check(kernel())")
    replay_as_printed(project, lucky(project, lambda: project.python("script.py")))
    project.write("script.py", script.replace("double", "twice"))
    assert "no target is named 'double' any more" in project.python("script.py").stderr


def test_a_crash_in_a_script_blocks_neither_another_lambda_nor_the_mended_one(project):
    script = """
    import os, sys, numpy as np, fuzzops
    options = {"max_examples": 1, "checks": ["output"], "shrink": False}
    fuzzops.check(lambda x, y: x + y, np.add, "2, 2", **options)
    fixed = len(sys.argv) > 1
    report = fuzzops.check(lambda x: -x if fixed else os.abort(), np.negative, "3", **options)
    print("replayed", report.tallies["<lambda>"].replayed)
    """
    project.write("script.py", script)
    assert "stored:" in project.python("script.py").stderr
    assert project.python("script.py", "fixed").stdout.endswith("replayed 1\n")


def test_a_kill_from_outside_stores_no_crash(project):
    script = """
    import os, signal, numpy as np, fuzzops
    pid = os.getpid()
    def negative(x):
        if os.getpid() == pid:
            os.kill(pid, signal.SIGKILL)
        return -x
    fuzzops.check(negative, np.negative, "3", max_examples=1)
    """
    project.write("script.py", script)
    assert "stopped from outside" in project.python("script.py").stderr
    assert not list(project.path.glob("fuzzops-corpus/*"))


@pytest.mark.parametrize("place", ["fuzzops-corpus/new.json", "copied.json"])
def test_a_report_never_goes_where_a_case_is(tmp_path, monkeypatch, capsys, place):
    monkeypatch.chdir(tmp_path)
    case = store.save(finding(), Path("fuzzops-corpus")).read_text()
    Path("copied.json").write_text(case)
    assert main(["replay", "--json", place]) == 2
    assert "is a stored case or lies among them" in capsys.readouterr().err
    assert Path("copied.json").read_text() == case
    assert len(list(Path("fuzzops-corpus").iterdir())) == 1


def test_replay_refuses_a_corpus_that_is_not_there(tmp_path, capsys):
    assert main(["replay", "--corpus", str(tmp_path / "misspelt")]) == 2
    assert "there is no folder" in capsys.readouterr().err
