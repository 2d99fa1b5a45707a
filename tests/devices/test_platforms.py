"""The choice of a device, what it lacks, and what a run records of it."""

import json
from pathlib import Path
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import jaxlib
import numpy as np
import pytest

import fuzzops
from fuzzops.corpus import store
from fuzzops.execution import devices
from fuzzops.ops.sharding import mesh_devices
from fuzzops.report import junit
from fuzzops.report.json_report import report_data
from tests.devices.stand_ins import pose_as

QUICK = {"max_examples": 1, "seed": 0, "checks": ["output"]}


def negating(function=jnp.negative, dtypes=("float32",), **options):
    return fuzzops.Kernel(function, np.negative, "3", dtypes=dtypes, name="negate", **options)


@pytest.mark.parametrize("name", ["rocm", "my_plugin:1"])
def test_a_platform_that_does_not_start_gives_the_error_of_jax(name):
    with pytest.raises(RuntimeError) as own:
        jax.devices(name.partition(":")[0])
    with pytest.raises(fuzzops.SetupError) as ours:
        fuzzops.fuzz(negating(), device=name, **QUICK)
    assert str(own.value) in str(ours.value)


@pytest.mark.parametrize(
    ("stated", "applies"),
    [({}, True), ({"devices": ["plugin"]}, True), ({"devices": ["gpu", "tpu"]}, False)],
)
def test_a_known_failure_without_devices_applies_to_a_plugin(monkeypatch, stated, applies):
    pose_as(monkeypatch, "plugin")
    monkeypatch.setattr(devices, "_holds", lambda *_: True)
    pinned = fuzzops.Call(np.ones(3, np.float32))
    known = fuzzops.KnownFailure("no sign", "output", lambda case: True, pinned, **stated)
    report = fuzzops.fuzz(negating(lambda x: x, known=[known]), shrink=False, **QUICK)
    assert all(each.known for each in report.findings) == applies


@pytest.mark.filterwarnings("ignore:fuzzops")
@pytest.mark.parametrize(("platform", "lacked"), [("gpu", ()), ("tpu", ("float64", "int64"))])
def test_no_dtype_is_drawn_that_the_device_lacks(monkeypatch, platform, lacked):
    pose_as(monkeypatch, platform)
    dtypes = {"float32", "float64", "int64"}
    report = fuzzops.fuzz(negating(dtypes=sorted(dtypes)), **QUICK | {"max_examples": 4})
    assert report.tallies["negate"].dtypes == dtypes - {*lacked}


@pytest.mark.filterwarnings("ignore:fuzzops")
def test_a_plugin_is_asked_which_dtypes_it_has(monkeypatch):
    def flip(x):
        if x.dtype == jnp.bfloat16:
            raise jax.errors.JaxRuntimeError("UNKNOWN: no such type")
        return x

    pose_as(monkeypatch, "plugin")
    monkeypatch.setattr(jnp, "flip", flip)
    monkeypatch.setattr(devices, "_holds", devices._holds.__wrapped__)  # It remembers.
    report = fuzzops.fuzz(negating(dtypes=["bfloat16", "float32"]), **QUICK | {"max_examples": 2})
    assert report.tallies["negate"].dtypes == {"float32"}
    assert "the device lacks bfloat16, so no case has them" in report.notices


def test_a_stored_case_that_the_device_cannot_hold_is_kept_and_named(monkeypatch, tmp_path):
    wrong = negating(lambda x: x if x.dtype == "float64" else -x, ["float64", "float32"])
    (found,) = fuzzops.fuzz(wrong, corpus=tmp_path, **QUICK | {"max_examples": 2}).findings
    pose_as(monkeypatch, "tpu")
    with pytest.warns(UserWarning, match="lacks") as said:
        assert not fuzzops.fuzz(wrong, corpus=tmp_path, **QUICK).findings
    assert any(f"{found.path} was not replayed" in str(each.message) for each in said)


def test_everything_says_where_it_ran(monkeypatch, tmp_path):
    pose_as(monkeypatch, "gpu")
    report = fuzzops.fuzz(negating(lambda x: x), corpus=tmp_path, **QUICK)
    (finding,), data = report.findings, report_data(report)
    versions = {"jax": jax.__version__, "jaxlib": jaxlib.__version__}
    platform = {"name": "gpu", "kind": "Stand-in 9000"} | versions
    assert (data["device"], data["platforms"]) == ("gpu", [platform])
    assert data["findings"][0]["platform"] == platform
    assert json.loads(Path(finding.path).read_text())["observed"]["platform"] == platform
    assert "device=gpu" in finding.replay
    said = f"gpu (Stand-in 9000) with jax {jax.__version__} and jaxlib {jaxlib.__version__}"
    texts = (str(finding), finding.script(), junit.document(report), report._repr_html_())
    assert all(said in each for each in texts)
    assert "jax.devices('gpu')" in finding.script()
    assert store.load(Path(finding.path)).platform == finding.platform

    pose_as(monkeypatch, "cpu")
    with pytest.warns(UserWarning, match=r"passes on cpu .* but it failed on gpu"):
        fuzzops.fuzz(negating(), corpus=tmp_path, **QUICK)


def test_junit_cases_have_their_times():
    report = fuzzops.fuzz(negating(), **QUICK)
    (case,) = ElementTree.fromstring(junit.document(report)).iter("testcase")
    assert float(case.get("time")) == round(report.tallies["negate"].seconds, 3) > 0


def test_a_sharded_program_uses_the_platform_of_the_chosen_device(monkeypatch):
    cpu = jax.devices()[0]
    monkeypatch.setattr(jax, "devices", lambda backend=None: [backend or "the default's"])
    with jax.default_device(None):
        assert mesh_devices() == ["the default's"]
    with devices.placed_on(cpu):
        assert mesh_devices() == ["cpu"]
