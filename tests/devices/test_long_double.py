"""References where long double is no wider than float64, as on Apple silicon."""

from itertools import islice

import jax
import numpy as np
import pytest

import fuzzops
from fuzzops.core.case import Case
from fuzzops.core.settings import Settings
from fuzzops.core.trees import Tensor
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import filled
from fuzzops.runner.run import RUNS
from fuzzops.suites import registry

pytestmark = pytest.mark.filterwarnings("ignore:fuzzops")
FLOAT64, COMPLEX128 = np.dtype("float64"), np.dtype("complex128")


@pytest.fixture(autouse=True)
def _narrow_long_double(monkeypatch):
    monkeypatch.setattr(np, "longdouble", np.float64)
    monkeypatch.setattr(np, "clongdouble", np.complex128)


def verdicts(name, *tensors):
    target = registry.library()[name]
    if target.subject.is_absent():
        pytest.skip("this release of JAX lacks the function")
    runner, cases = CaseRunner(target, Settings()), filled(target, Case(name, tensors, {}), "test")
    found = [runner.examine(case, ["output"]) for case in islice(cases, 12)]
    return found, [x for each in found for x in each.failures if runner.triage.is_new(x)]


@pytest.mark.parametrize(
    ("name", "dtype", "count"),
    [
        ("jax.lax.fma", FLOAT64, 3),
        ("jax.numpy.divide", COMPLEX128, 2),
        ("jax.numpy.isclose", FLOAT64, 2),
        ("jax.numpy.isclose", np.dtype("uint64"), 2),
    ],
)
def test_sound_functions_are_judged_and_pass(name, dtype, count):
    found, new = verdicts(name, *[Tensor((200,), dtype)] * count)
    assert new == []
    assert sum(each.judged["output"] for each in found) > len(found) / 2


def test_an_fma_that_is_slightly_wrong_fails(monkeypatch):
    monkeypatch.setattr(jax.lax, "fma", lambda a, b, c: a * b + c * (1 + 2**-20), raising=False)
    assert verdicts("jax.lax.fma", *[Tensor((200,), FLOAT64)] * 3)[1]


@pytest.mark.parametrize("name", ["MatDet", "MatInverse", "L2Normalize"])
def test_an_operator_passes_and_the_run_says_what_is_not_judged(name):
    options = {"max_examples": 2, "seed": 0, "checks": ["output", "grad"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RUNS[-1].settings, "dtypes", ["float64"])
        report = fuzzops.fuzz(name, **options)
    assert report.findings == []
    assert report.inconclusive < report.cases / 2
    assert any("long double is no wider" in each for each in report.notices)
