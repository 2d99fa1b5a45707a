"""A known fault excuses errors of its own kind and size, and no gross one beside them."""

import pkgutil
from dataclasses import replace
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import Call
from fuzzops.core.failure import DIED, Evidence, Failure
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.oracle.extent import NONFINITE, SAME_SIGN, SLIGHT, ZERO, Extent
from fuzzops.oracle.triage import Triage
from fuzzops.suites import registry
from fuzzops.suites.jax.fault import Fault, Seen, bf16, f32, f64, i8, i32, i64, u32
from fuzzops.suites.jax.target import function_target

pytestmark = pytest.mark.slow

SIN = jnp.sin


def scale(monkeypatch, name, factor):
    owner, _, attribute = name.rpartition(".")
    real = pkgutil.resolve_name(name)

    def scaled(*args, **keywords):
        return jax.tree.map(lambda x: x * factor, real(*args, **keywords))

    monkeypatch.setattr(pkgutil.resolve_name(owner), attribute, scaled)


def verdict(target, call, check="output"):
    runner = CaseRunner(target, Settings())
    failure = runner.examine(target.space.written(call), [check]).failure
    return "passes" if failure is None else "known" if runner.triage.reason(failure) else "new"


@pytest.mark.parametrize(("factor", "is_new"), [(1, False), (-1, True), (1.01, True)])
def test_attention_in_float64_may_lose_only_what_a_float32_softmax_does(
    monkeypatch, factor, is_new
):
    name = "jax.nn.dot_product_attention"
    real = jax.nn.dot_product_attention

    def scaled(query, *args, **keywords):
        result = real(query, *args, **keywords)
        return jax.tree.map(lambda x: x * factor, result) if query.dtype == "float64" else result

    monkeypatch.setattr(jax.nn, "dot_product_attention", scaled)
    options = {"checks": ["output"], "corpus": False, "shrink": False}
    report = fuzzops.fuzz(name, max_examples=6, seed=0, **options)
    assert report.findings
    assert any(not each.known for each in report.findings) == is_new


# Each call lies in the region of a fault.
ORDINARY = {
    "jax.scipy.linalg.expm": Call(f32([[1, 4], [-3, 2]])),
    "jax.scipy.special.betainc": Call(f32(20), f32(12), f32(0.6)),
    "jax.scipy.special.comb": Call(f32(30), f32(12)),
    "jax.scipy.special.hyp2f1": Call(f32(3.25), f32(1.5), f32(2), f32(0.5)),
    "jax.scipy.special.gammainc": Call(f32(40), f32(38)),
    "jax.numpy.power": Call(i32(3), i32(65)),
    "jax.numpy.roll": Call(f32([1, 3, 5]), u32(2**31), axis=0),
    "jax.ops.segment_sum": Call(f32([5, 7]), i64([2**32, 0]), 1),
    "jax.nn.softmax": Call(i8([100, -100, 99])),
}


@pytest.mark.parametrize("name", ORDINARY)
@pytest.mark.parametrize("factor", [1, -1, 2])
def test_a_gross_error_in_a_known_region_is_new(monkeypatch, name, factor):
    target, call = registry.one(name), ORDINARY[name]
    faults = CaseRunner(target, Settings()).triage.faults
    assert any(each.when(target.space.written(call)) for each in faults if each.check == "output")
    scale(monkeypatch, name, factor)
    assert (verdict(target, call) == "new") == (factor != 1)


def test_a_region_holds_where_the_product_of_its_parameters_underflows():
    tiny = f64(np.finfo(float).tiny)
    call = Call(tiny, f64(2), f64(7e-209), tiny)
    assert verdict(registry.one("jax.scipy.special.hyp2f1"), call) == "known"


def test_a_sum_that_is_flushed_to_a_pole_counts_as_rounded_to_it():
    call = Call(f32(1.2e-38), f32(-1.18e-38))
    assert verdict(registry.one("jax.scipy.special.poch"), call) == "known"
    assert verdict(registry.one("jax.scipy.special.poch"), Call(f32(1.2), f32(-1.18))) == "passes"


def sine_with(**stated):
    fault = Fault(
        "it errs", Seen("jax.numpy.sin", "output", Call(f32(1)), lambda x: x > 0, **stated)
    )
    known = [failure for _, failure in fault.failures()]
    return function_target(registry.one("jax.numpy.sin").subject.declared, known)


@pytest.mark.parametrize("check", ["output", "grad", "jit"])
@pytest.mark.parametrize(("factor", "due"), [(1.001, "known"), (1.1, "new"), (-1, "new")])
def test_the_size_holds_in_the_checks_in_which_a_fault_echoes(monkeypatch, check, factor, due):
    scale(monkeypatch, "jax.numpy.sin", factor)
    assert verdict(sine_with(extent=Extent(0.01)), Call(f64([1, 2])), check) == due


@pytest.mark.parametrize(
    ("stated", "made", "other"),
    [
        ({}, lambda x: SIN(x) * (1 + 1e-4), lambda x: SIN(x) * 1.01),
        ({"extent": ZERO}, jnp.zeros_like, lambda x: x * jnp.nan),
        ({"extent": NONFINITE}, lambda x: x * jnp.nan, jnp.zeros_like),
        ({"extent": SAME_SIGN}, lambda x: SIN(x) / 1e20, lambda x: -SIN(x)),
        ({"error": lambda x: x / 100}, lambda x: SIN(x) * (1 + x / 200), lambda x: SIN(x) * 1.015),
        ({"gives": lambda x: Call(2 * x)}, lambda x: SIN(2 * x), lambda x: SIN(3 * x)),
        ({"gives": lambda x, expected: -expected}, lambda x: -SIN(x), lambda x: 2 * SIN(x)),
        ({"misplaces": True}, jnp.flip, lambda x: -jnp.flip(x)),
    ],
)
def test_a_record_excuses_what_it_states_and_nothing_else(monkeypatch, stated, made, other):
    for function, due in ((SIN, "passes"), (made, "known"), (other, "new")):
        monkeypatch.setattr(jnp, "sin", function)
        assert verdict(sine_with(**stated), Call(f32([1, 2]))) == due


@pytest.mark.parametrize(("got", "held"), [(1.25, True), (2, False), (-1, False)])
def test_a_wide_allowance_in_16_bits_does_not_make_a_gross_error_slight(got, held):
    arrays = (np.float16([got]), f64([1]), f64([0.05]), np.array([True]))
    assert SLIGHT.holds(Evidence("output", 0, *arrays), elementwise=True).tolist() == [held]


def test_a_fault_that_gives_zero_does_so_for_an_infinity_too():
    call = Call(f32([-np.inf, 1]), f32([2]), size=3)
    assert verdict(registry.one("jax.numpy.setdiff1d"), call) == "known"


@pytest.mark.skipif(jax.__version__ != "0.12.2", reason="these errors are of that release")
@pytest.mark.parametrize(
    ("name", "call", "check"),
    [
        ("betaincinv", Call(f32(4096), f32(82), f32(8.647926e-38)), "grad"),
        ("hyp2f1", Call(f32(1), f32(0.07), f32(1.3), f32(0.998)), "grad"),
        ("hyp2f1", Call(*map(bf16, (0.6, 0.7, 0.25, 0.9))), "output"),
    ],
)
def test_the_large_errors_of_a_fault_are_known_too(name, call, check):
    assert verdict(registry.one(f"jax.scipy.special.{name}"), call, check) == "known"


@pytest.mark.skipif(jax.__version__ != "0.12.2", reason="this error is of that release")
def test_the_overflow_of_a_slope_of_beta_is_known_for_a_large_argument():
    target = registry.one("jax.scipy.special.beta")
    case = replace(target.space.written(Call(f32(-12.8), f32(2896))), cotangents=(f32(1),))
    runner = CaseRunner(target, Settings())
    assert "overflows" in runner.triage.reason(runner.examine(case, ["grad"]).failure)


def test_a_known_exception_excuses_no_death_of_the_process():
    def excused(**stated):
        seen = Seen("jax.numpy.sin", "crash", Call(f32(1)), lambda x: True, **stated)
        ((_, known),) = Fault("a reason", seen).failures()
        case = registry.one("jax.numpy.sin").space.written(seen.pinned)
        triage = Triage([known], excused=True)
        died = Failure("crash", case, "the process died", symptom=f"{DIED} SIGSEGV")
        return bool(triage.reason(died)), bool(triage.foreseen_endings(case))

    assert excused(saying="TypeError") == (False, False)
    assert excused(fatal=True) == (True, True)


def test_a_fault_of_a_derivative_is_known_where_its_terms_cancel():
    call = Call(*map(f32, (-2.5999601e-05, 1.751849e-05, 0, 2.5999601e-05)))
    assert verdict(registry.one("jax.scipy.stats.t.logpdf"), call, "grad") != "new"


def test_the_result_of_another_call_is_known_though_that_is_ill_conditioned():
    rng = np.random.default_rng(0)
    u, _, v = np.linalg.svd(rng.standard_normal((22, 22)))
    call = Call(u * np.geomspace(1, 1e-7, 22) @ v, rng.standard_normal(22), assume_a="sym")
    assert verdict(registry.one("jax.scipy.linalg.solve"), call) == "known"


@pytest.mark.parametrize(("first", "outcome"), [(0, "known"), (1, "new")])
def test_a_stalling_scan_does_not_excuse_its_early_elements(monkeypatch, first, outcome):
    real = jnp.logaddexp.accumulate
    planted = SimpleNamespace(accumulate=lambda x: real(x).at[0].add(first))
    monkeypatch.setattr(jnp, "logaddexp", planted)
    target = registry.one("jax.numpy.logaddexp.accumulate")
    assert verdict(target, Call(bf16([0] * 200))) == outcome
