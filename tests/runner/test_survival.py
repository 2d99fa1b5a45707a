"""Runs in which the code under test ends its process. Each death costs seconds, so they are few."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

PRELUDE = """
    import ctypes, os, pathlib, signal, time
    import jax, jax.numpy as jnp, numpy as np
    import fuzzops

    def kernel(function, reference=np.negative, sizes=(3,), **options):
        options |= {"dims": {"n": sizes}, "dtypes": ["float32"]}
        return fuzzops.Kernel(function, reference, "n", **options)

    def when_run(action, x):
        call = lambda values: (action(values), -np.asarray(values))[1]
        return jax.pure_callback(call, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    def hold_the_gil(values):
        ctypes.PyDLL(None).sleep(1000)

    def first_time(name):
        marker = pathlib.Path(name)
        return not marker.exists() and marker.touch() is None

    def wrong(x):
        return x
"""
QUICK = ("--seed", 0, "--checks", "output,hang")


def write(project, kernels, settings=""):
    project.write("kernels.py", PRELUDE + kernels)
    project.write("pyproject.toml", f"[tool.fuzzops]\n{settings}")


def by_target(report):
    findings = {each["target"]: each for each in report["findings"]}
    assert len(findings) == len(report["findings"])
    return findings


def test_a_segfault_is_shrunk_stored_and_replayed(project):
    kernels = """
    def overrun(x):
        if x.shape[0] > 16:
            ctypes.string_at(0)
        return -x

    a = kernel(overrun, sizes=[16, 17, 300], examples=[(np.zeros(300, np.float32),)])
    """
    write(project, kernels)
    project.env["FORCE_COLOR"] = "1"
    files = ("--json", "r.json", "--html", "r.html", "--junitxml", "r.xml")
    result = project.fuzzops("run", "kernels.py", "--max-examples", 1, *QUICK, *files)
    report = json.loads((project.path / "r.json").read_text())
    (finding,) = report["findings"]
    assert (result.returncode, finding["check"], finding["flaky"]) == (1, "crash", False)
    assert (finding["dims"], report["signatures"]) == ({"n": 17}, 1)
    assert "SIGSEGV" in result.stdout
    assert "\x1b" not in result.stdout
    assert [str(x) for x in (project.path / "fuzzops-corpus").iterdir()] == [finding["path"]]
    for name in ("r.html", "r.xml"):
        assert finding["id"] in (project.path / name).read_text()

    status, again = project.report("replay", finding["id"], "kernels.py")
    assert (status, [each["id"] for each in again["findings"]]) == (1, [finding["id"]])
    write(project, kernels.replace("> 16", "> 1000"))
    for name in ("JAX_COMPILATION_CACHE_DIR", "JAX_ENABLE_COMPILATION_CACHE"):
        project.env.pop(name, None)
    assert project.fuzzops("replay", finding["id"], "kernels.py").returncode == 0
    assert list((project.path / ".cache" / "fuzzops").glob("*/*"))


def test_every_way_to_die_on_workers_with_folders_of_their_own(project):
    kernels = """
    def last_words(values):
        os.write(2, b"check failed: bounds")
        os.abort()

    def slow(x):
        time.sleep(1.5)
        return -x

    def slow_reference(x, calls=[]):
        calls.append(time.sleep(0 if calls else 1.5))
        return -x

    def killed_by_a_gradient(x):
        negate = jax.custom_vjp(lambda x: x)
        negate.defvjp(lambda x: (x, None), lambda _, g: os.kill(os.getpid(), signal.SIGKILL))
        return -negate(x)

    a = kernel(lambda x: when_run(last_words, x), name="aborts")
    b = kernel(lambda x: when_run(hold_the_gil, x), name="hangs")
    c = kernel(killed_by_a_gradient)
    d = kernel(slow, slow_reference)
    e = kernel(jnp.negative, lambda x: os._exit(3), name="bad_reference")
    f = kernel(wrong)
    """
    write(project, kernels, "shrink = false")
    gateways = [f"--tx=popen//chdir={project.path / name}" for name in ("one", "two")]
    options = ("--max-examples", 1, "--seed", 0, "--case-timeout", 1, "--checks", "output,grad")
    status, report = project.report("run", "kernels.py", *gateways, *options)
    findings = by_target(report)
    assert {name: each["check"] for name, each in findings.items()} == {
        "aborts": "crash",
        "hangs": "hang",
        "killed_by_a_gradient": "crash",
        "wrong": "output",
    }
    assert "SIGABRT" in findings["aborts"]["message"]
    assert "check failed: bounds" in findings["aborts"]["message"]
    assert "(SIGKILL) while tracing during the grad" in findings["killed_by_a_gradient"]["message"]
    cases = {each["name"]: each["cases"] for each in report["targets"]}
    assert cases["killed_by_a_gradient"] > 8  # The dead process had judged their outputs.
    (error,) = report["errors"]
    assert "(exit status 3) in the reference of bad_reference" in error
    stored = list(project.path.glob("**/fuzzops-corpus/*"))
    assert (status, sorted(map(str, stored))) == (1, sorted(x["path"] for x in findings.values()))
    sources = {json.loads(each.read_text())["observed"]["source"]["file"] for each in stored}
    assert sources == {"kernels.py"}


def test_flaky_and_known_findings_with_a_corpus_that_cannot_be_written(project):
    kernels = """
    def dies_once(x):
        return os._exit(7) if first_time("died") else -x

    def wrong_once(x):
        call = lambda values: -np.asarray(values) + np.float32(first_time("erred"))
        return jax.pure_callback(call, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    def stuck_on_negatives(x):
        return when_run(lambda values: (np.asarray(values) < 0).any() and time.sleep(1000), x)

    negative = lambda case: (case.args[0] < 0).any()
    pinned = fuzzops.Call(np.float32([-1, 0, 0]))
    a = kernel(dies_once)
    b = kernel(wrong_once, domain=fuzzops.Domain(-9, 9), examples=[(np.ones(3, np.float32),)])
    c = kernel(stuck_on_negatives, known=[fuzzops.KnownFailure("a loop", "hang", negative, pinned)])
    """
    write(project, kernels)
    options = ("--max-examples", 2, "--corpus", "kernels.py/corpus")
    status, report = project.report("run", "kernels.py", *QUICK, *options)
    findings = by_target(report)
    assert {name: (x["check"], x["flaky"], x["known"]) for name, x in findings.items()} == {
        "dies_once": ("crash", True, False),
        "wrong_once": ("output", True, False),
        "stuck_on_negatives": ("hang", False, True),
    }
    assert (status, report["signatures"], report["errors"]) == (1, 6, [])
    for expected in ("flaky:", "NOT STORED: cannot write to", "x: float32[3] = ["):
        assert expected in findings["dies_once"]["text"]


def test_check_survives_a_known_failure_that_is_fatal(project):
    kernels = """
    def overrun(x):
        return ctypes.string_at(0) if x.shape[0] > 16 else -x

    def test_it():
        long, pinned = lambda case: case.args[0].size > 16, fuzzops.Call(np.zeros(17, np.float32))
        known = fuzzops.KnownFailure("an overrun", "crash", long, pinned, fatal=True)
        overruns = kernel(overrun, sizes=[3, 17], known=[known])
        report = fuzzops.check(overruns, max_examples=6, seed=0)
        assert [(each.check, each.known) for each in report.findings] == [("crash", True)]
        assert report.cases > 8
    """
    write(project, kernels)
    result = project.pytest("kernels.py", "--fuzzops-checks=output")
    assert result.returncode == 0, result.stdout


def test_the_slice_of_a_lost_worker_goes_on(project):
    kernels = """
    def negate(x):
        if not first_time("traced") and first_time("lost"):
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(1000)
        return -x

    a = kernel(negate, sizes=range(1, 1000))
    """
    write(project, kernels)
    status, report = project.report("run", "kernels.py", *QUICK, "--max-examples", 3, "-n", 1)
    assert (project.path / "lost").exists()
    assert (status, report["signatures"], report["errors"]) == (0, 3, [])


def test_shards_together_run_the_cases_of_the_whole(project):
    common = ("run", "Gelu", "--seed", 3, "--max-examples", 5, "--checks", "infer,errors")
    shards = ("1/1", "1/2", "2/2")
    whole, *parts = (project.report(*common, "--shard", x)[1]["targets"][0] for x in shards)
    for count in ("cases", "replayed"):
        assert sum(each[count] for each in parts) == whole[count] > 0
    assert all(each["cases"] for each in parts)
    assert sum(int(each["digest"], 16) for each in parts) == int(whole["digest"], 16)


def has_ended(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


def wait_for(condition):
    deadline = time.time() + 300
    while not condition():
        assert time.time() < deadline
        time.sleep(0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("number", "workers"), [(signal.SIGINT, 0), (signal.SIGTERM, 1), (signal.SIGKILL, 0)]
)
def test_a_signal_ends_the_run_and_all_its_processes(project, number, workers):
    kernels = """
    def stuck(x):
        pathlib.Path("pid.tmp").write_text(f"{os.getpid()} {os.getppid()}")
        os.rename("pid.tmp", "pids")
        hold_the_gil(x)

    a, b = kernel(wrong), kernel(stuck)
    """
    write(project, kernels, "shrink = false\nmax-examples = 1\ncase-timeout = '10m'")
    command = [
        sys.executable,
        "-m",
        "fuzzops",
        "run",
        "kernels.py",
        f"-n{workers}",
        "--json=r.json",
    ]
    with subprocess.Popen(
        command, cwd=project.path, env=project.env, start_new_session=True
    ) as run:
        try:
            wait_for((project.path / "pids").exists)
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
            run.wait(120)
        finally:
            run.kill()
    wait_for(lambda: all(map(has_ended, (project.path / "pids").read_text().split())))
    (stored,) = (project.path / "fuzzops-corpus").iterdir()
    if number != signal.SIGKILL:
        report = json.loads((project.path / "r.json").read_text())
        assert [each["path"] for each in report["findings"]] == [str(stored)]
        assert (run.returncode, report["errors"]) == (1, ["the run was interrupted"])


def test_a_check_that_kills_pytest_is_saved_and_kills_no_later_run(project):
    test = """
    import pytest

    def test_it():
        quick = {"max_examples": 1, "checks": ["infer"], "shrink": False, "corpus": False}
        assert fuzzops.check(jnp.negative, np.negative, "2", **quick).cases
        with pytest.raises(AssertionError, match="infer"):
            fuzzops.check(lambda x: x[:1], np.negative, "2", **quick)
        with pytest.raises(fuzzops.SetupError, match="the reference"):
            fuzzops.check(jnp.negative, lambda x: 1 / 0, "2", **quick)
        fuzzops.check(lambda x: os.abort(), np.negative, "3", max_examples=1, checks=["output"])
    """
    project.write("test_it.py", PRELUDE + test)
    first = project.pytest("--assert=plain")
    (stored,) = (project.path / "fuzzops-corpus").iterdir()
    assert first.returncode == -signal.SIGABRT
    assert f"stored: {stored}" in first.stderr
    second = project.pytest("--assert=plain")
    assert second.returncode == 1, second.stdout
    assert stored.stem[-12:] in second.stdout
    assert "SIGABRT" in second.stdout
    project.write("test_it.py", PRELUDE + test.replace("os.abort()", "-x"))
    assert project.pytest("--assert=plain").returncode == 0
