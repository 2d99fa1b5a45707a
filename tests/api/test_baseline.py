"""`--baseline` accepts an earlier run's findings, and nothing else."""

import json
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from benchmarks.searching import searched
from fuzzops.core.baseline import read_baseline
from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings
from fuzzops.engine.search import Search
from fuzzops.report.json_report import report_data
from fuzzops.suites import registry

pytestmark = pytest.mark.slow

SINE = jnp.sin
SETTINGS = Settings(1, checks=("output",), surveys=True)


def old_fault(x):
    """1% too much above 1, in float32."""
    return jnp.where((x > 1) & (x < 16) & (x.dtype == jnp.float32), 1.01, 1) * SINE(x)


def run(monkeypatch, function, baseline="{}", seed=1):
    monkeypatch.setattr(jnp, "sin", function)
    settings = replace(SETTINGS, seed=seed, dtypes=("float32", "float16"), baseline=baseline)
    return searched(Search(registry.one("jax.numpy.sin"), settings), range(5))


def accepted_in(report):
    return [each for each in report.findings if "baseline" in each.reason]


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        report = run(patch, old_fault)
    assert report.exit_status == 1
    path = tmp_path_factory.mktemp("baseline") / "report.json"
    path.write_text(json.dumps(report_data(report)), encoding="utf-8-sig")
    return read_baseline(path)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_same_fault_is_known_on_any_seed(monkeypatch, baseline, seed):
    report = run(monkeypatch, old_fault, baseline, seed)
    assert [each.known for each in accepted_in(report)] == [True]
    assert not report.mended
    assert report.exit_status == 0
    assert any(
        each["footprint"] for each in report_data(report)["findings"]
    )  # It may be the next baseline.


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, y: jnp.where((x > 2) & (x < 16), jnp.nan, y),
        lambda x, y: jnp.where((x > 2) & (x < 16), 1.3 * y, y),
        lambda x, y: jnp.where((x < -1) & (x > -16) & (x.dtype == jnp.float32), 1.01 * y, y),
        lambda x, y: jnp.where((x > 1) & (x < 16) & (x.dtype == jnp.float16), 1.02 * y, y),
    ],
    ids=["kind", "size", "values", "dtype"],
)
def test_another_fault_of_the_same_function_is_new(monkeypatch, baseline, spoil):
    assert run(monkeypatch, lambda x: spoil(x, old_fault(x)), baseline).exit_status == 1


def test_a_fault_that_is_gone_is_listed_as_mended(monkeypatch, baseline):
    report = run(monkeypatch, SINE, baseline)
    (earlier,) = json.loads(baseline)["jax.numpy.sin"]
    assert report_data(report)["mended"] == [{"id": earlier["id"], "target": "jax.numpy.sin"}]
    assert not accepted_in(report)


def test_a_fault_past_a_size_excuses_no_smaller_call(tmp_path):
    def searching(least, baseline="{}"):
        def total(x):
            return x.sum() + 1.0 * (x.size >= least)

        target = fuzzops.Kernel(total, np.sum, "n -> ()", dtypes=["float32"], name="total")._target
        search = Search(target, replace(SETTINGS, baseline=baseline))
        return searched(search, range(12))

    (tmp_path / "report.json").write_text(json.dumps(report_data(searching(60))))
    accepted = read_baseline(tmp_path / "report.json")
    assert all(each.known for each in searching(60, accepted).findings)
    assert searching(0, accepted).exit_status == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "cannot read"),
        ("<html>", "no report"),
        ('{"findings": [{"id": "a"}]}', "'footprint' is missing"),
    ],
)
def test_a_file_that_is_no_report_is_refused(tmp_path, text, words):
    if text:
        (tmp_path / "report.json").write_text(text)
    with pytest.raises(SetupError, match=words):
        read_baseline(tmp_path / "report.json")


KERNELS = """
    import os
    import jax.numpy as jnp, numpy as np, fuzzops

    def dying(x):
        if x.size > 4 and not os.environ.get("MENDED"):
            os.abort()
        return -x

    options = {"dtypes": ["float32"], "dims": {"n": [1, 9]}}
    dies = fuzzops.Kernel(dying, np.negative, "n -> n", **options)
    wrong = fuzzops.Kernel(lambda x: 2 * x, lambda x: 3 * x, "n -> n", name="wrong", **options)
"""


def test_the_command_accepts_wrong_values_and_crashes_and_keeps_its_baseline(project):
    project.write("kernels.py", KERNELS)
    project.write("pyproject.toml", "[tool.fuzzops]\nshrink = false\n")
    words = ("run", "kernels.py", "--max-examples", 2, "--seed", 1, "--checks", "output")
    assert project.fuzzops(*words, "--json", "old.json").returncode == 1
    written = (project.path / "old.json").read_text()

    refused = project.fuzzops(*words, "--baseline", "old.json", "--json", "old.json")
    assert "would replace the baseline" in refused.stderr
    assert (project.path / "old.json").read_text() == written

    status, report = project.report(*words, "--baseline", "old.json")
    assert status == 0
    assert {each["check"] for each in report["findings"] if each["known"]} == {"crash", "output"}

    project.env["MENDED"] = "1"
    result = project.fuzzops(*words, "--baseline", "old.json")
    assert result.returncode == 0
    assert result.stdout.count("mended: ") == 1
