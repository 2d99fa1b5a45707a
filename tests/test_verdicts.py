"""The allowance from both sides: sound kernels pass, and small uniform errors do not."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from benchmarks.newcomers import first_try
from benchmarks.subjects import BY_NAME, kernel
from fuzzops.core.case import Case
from fuzzops.core.dtypes import BFLOAT16
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.engine.case_runner import Examiner

NAMES = ["softmax", "gelu", "matmul", "cumsum", "var"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", [*NAMES, "logsumexp", "sort"])
def test_a_first_try_raises_no_alarm(name, dtype):
    report = fuzzops.fuzz(first_try(name, dtype), max_examples=3)
    assert report.findings == []
    assert report.inconclusive < report.cases / 20


@pytest.mark.parametrize(
    ("dtype", "error"), [("bfloat16", 0.05), ("float16", 0.01), ("float32", 1e-4)]
)
@pytest.mark.parametrize("name", NAMES)
def test_a_small_uniform_error_is_caught(name, dtype, error):
    # A slight error does not end a search, so the short ones come first.
    faulty, options = first_try(name, dtype, error), {"shrink": False, "checks": ["output"]}
    reports = (fuzzops.fuzz(faulty, max_examples=count, **options) for count in (3, 8, 24))
    assert any(each.check == "output" for report in reports for each in report.findings)


def test_attention_that_forgets_to_rescale_shrinks_to_one_query_and_17_keys():
    faulty = kernel(BY_NAME["attention"], "no_rescale")
    (finding,) = fuzzops.fuzz(faulty, max_examples=4, checks=["output"]).findings
    queries, keys, _ = finding.case.args
    assert (len(queries), len(keys)) == (1, 17)


@pytest.mark.parametrize(
    ("name", "dtype", "values"),
    [
        pytest.param("gelu", np.float32, [-4.9105225], id="tanh saturates early"),
        pytest.param("gelu", np.float32, np.linspace(-7, -6, 20_000), id="rounding aliases"),
        pytest.param("gelu", BFLOAT16, [-2.72, -3.0], id="1 + tanh cancels"),
        pytest.param("gelu", np.float16, np.linspace(-4, -3, 500), id="1 - tanh² is magnified"),
        pytest.param("silu", np.float16, [-11.1], id="an underflow is magnified"),
        pytest.param("sigmoid", BFLOAT16, [5.5], id="y(1 - y) cancels"),
        pytest.param("tanh", BFLOAT16, [-3.4], id="1 - y * y cancels"),
        pytest.param("var", np.float32, [[-4.6]] * 6, id="a minimum is no crease"),
        pytest.param("logsumexp", np.float32, [[0, -20]], id="log(1 + tiny)"),
    ],
)
def test_sound_rounding_that_looks_like_a_fault(name, dtype, values):
    sound = first_try(name, dtype)
    fuzzops.verify(Case(name, (np.array(values, dtype),), {}, owner=sound))


def _gelu_whose_tanh_stops_short(by):
    def gelu(x, xp):
        inner = 0.7978845608028654 * (x + 0.044715 * x**3)
        short = xp.where((inner > -20) & (xp is jnp), by - 1, -1)
        return x * (1 + xp.maximum(xp.tanh(inner), short)) / 2

    owner = fuzzops.Kernel(lambda x: gelu(x, jnp), lambda x: gelu(x, np), "n -> n")
    return Case(owner.name, (np.linspace(-8, -5, 300, dtype=np.float32),), {}, owner=owner)


def test_a_tanh_may_stop_three_roundings_short_where_float64_has_saturated():
    fuzzops.verify(_gelu_whose_tanh_stops_short(by=3 * 2.0**-24))
    with pytest.raises(AssertionError, match="the output is wrong"):
        fuzzops.verify(_gelu_whose_tanh_stops_short(by=40 * 2.0**-24))


@pytest.mark.parametrize(
    ("name", "dtype", "values", "attrs"),
    [
        ("attention", np.float32, ([[0]], [[1]], [[-734.33496]]), {"causal": False}),
        ("gelu", np.float16, (3.3,), {"approximate": True}),
        ("softplus", np.float32, (0,), {"beta": 1.0}),
    ],
)
def test_sound_backward_rules_at_their_hardest(name, dtype, values, attrs):
    examiner = Examiner(kernel(BY_NAME[name])._target, Settings())
    args = tuple(np.array(each, dtype) for each in values)
    for probe in range(20):
        verdict = examiner.examine(Case(name, args, attrs, probe=probe), ["grad", "grad2"])
        assert verdict.failure is None
        assert verdict.judged["grad"]


@pytest.mark.parametrize(
    "stored", store.read([Path(__file__).parent / "data" / "sound"]).findings, ids=repr
)
def test_a_stored_case_of_a_sound_kernel_passes(stored):
    examiner = Examiner(kernel(BY_NAME[stored.target])._target, Settings())
    verdict = examiner.examine(stored.case, [stored.check], thorough=True)
    assert verdict.failure is None
    assert stored.check in verdict.judged


def test_one_rounding_in_every_term_of_a_second_derivative_adds_up():
    examiner = Examiner(kernel(BY_NAME["attention"])._target, Settings())
    args = (np.full((1, 513), -5, "f4"), np.full((1, 513), 3, "f4"), np.float32([[9.993912]]))
    for probe in range(8):
        case = Case("attention", args, {"causal": False}, probe=probe)
        assert examiner.examine(case, ["grad2"]).failure is None


def test_a_larger_error_that_passes_comes_nearer_to_the_allowance():
    def nearest(error):
        report = fuzzops.fuzz(
            first_try("relu", "float32", error), max_examples=1, checks=["output"]
        )
        assert report.findings == []
        return report.tallies["relu"].nearest

    assert nearest(0) == 0 < nearest(5e-7) < nearest(2e-6) <= 1
