"""The oracle of the suite, on functions with faults that the tests plant."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from jax.custom_batching import custom_vmap

from fuzzops import Call
from fuzzops.core.batch import ResultBatch
from fuzzops.core.case import batch_axes
from fuzzops.core.failure import SLIGHT, Failure
from fuzzops.core.harm import Harm
from fuzzops.core.settings import Settings
from fuzzops.corpus.document import from_document, to_document
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.search import Search
from fuzzops.oracle.extent import ZERO
from fuzzops.report.results import Report
from fuzzops.report.script import script
from fuzzops.suites import registry
from fuzzops.suites.jax.exact import Exact
from fuzzops.suites.jax.fault import Fault, Seen, c64, f32, f64, u64
from fuzzops.suites.jax.target import function_target
from tests.devices.stand_ins import pose_as

SIN, NEGATIVE, EXP = jnp.sin, jnp.negative, jnp.exp


def declared(name, *faults, **changes):
    known = [failure for fault in faults for _, failure in fault.failures()]
    return function_target(replace(registry.one(name).subject.declared, **changes), known)


def failure_of(target, *args, checks=("output", "grad"), **settings):
    runner = CaseRunner(target, Settings(**settings))
    return runner.examine(target.space.written(Call(*args)), checks).failure


def script_fails(target, failure):
    code = script(Search(target, Settings()).finding(failure, 0))
    try:
        exec(code, {})
    except AssertionError:
        return True
    return False


@pytest.mark.parametrize(("other", "fails"), [(2.7e300, False), (1e308, True)])
def test_float64_need_not_overflow_where_rounding_decides_that(monkeypatch, other, fails):
    monkeypatch.setattr(jnp, "hypot", jnp.maximum)
    args = f64(np.finfo(float).max), f64(other)
    failure = failure_of(declared("jax.numpy.hypot"), *args, checks=["output"])
    assert (failure is not None) == fails


@pytest.mark.parametrize(("backend", "precision"), [("cpu", None), ("gpu", "highest")])
def test_an_accelerator_multiplies_in_full_precision(monkeypatch, backend, precision):
    seen = []

    def wrong(x):
        seen.append(jax.config.jax_default_matmul_precision)
        return x

    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    pose_as(monkeypatch, backend)
    monkeypatch.setattr(jax, "devices", lambda _=None: jax.local_devices())
    monkeypatch.setattr(jnp, "negative", wrong)
    target = declared("jax.numpy.negative")
    assert script_fails(target, failure_of(target, f32(1)))
    assert set(seen) == {precision}


@pytest.mark.skipif(
    registry.library()["jax.scipy.special.owens_t"].subject.is_absent(), reason="too old"
)
def test_a_call_in_32_bits_leaves_no_rounded_constant_to_one_in_64():
    target = declared("jax.scipy.special.owens_t")
    for kind in (f32, f64, f32, f64):  # The second time, the target knows both signatures.
        case = target.space.written(Call(kind([1] * 3), kind([0.25] * 3)))
        assert CaseRunner(target, Settings()).examine(case, ["output"]).failure is None


def test_a_wrong_imaginary_part_is_named_and_its_script_fails(monkeypatch):
    target = declared("jax.numpy.exp")
    with monkeypatch.context() as patch:
        patch.setattr(jnp, "exp", lambda z: jnp.conj(EXP(z)))
        failure = failure_of(target, c64([1 + 0j, 1 + 2j]))
        assert failure.message == "output.imag is wrong"
        assert failure.case.args[0].dtype == np.complex64
        assert script_fails(target, failure)
    assert not script_fails(target, failure)


def test_a_wrong_complex_gradient_is_found(monkeypatch):
    wrong = jax.custom_jvp(EXP)
    wrong.defjvp(lambda z, tangent: (EXP(z[0]), jnp.conj(EXP(z[0])) * tangent[0]))
    monkeypatch.setattr(jnp, "exp", wrong)
    target = declared("jax.numpy.exp")
    failure = failure_of(target, c64([1 + 2j]))
    assert failure.check == "grad"
    assert script_fails(target, failure)


def test_the_last_bit_of_a_64_bit_integer_counts(monkeypatch):
    monkeypatch.setattr(jnp, "negative", lambda x: NEGATIVE(x) | 1)
    assert failure_of(declared("jax.numpy.negative"), u64([2])).harm == Harm.VALUE


def test_a_result_of_another_precision_is_a_finding(monkeypatch):
    monkeypatch.setattr(jnp, "sin", lambda x: SIN(x).astype("float16"))
    failure = failure_of(declared("jax.numpy.sin"), f32([1]))
    assert failure.message == "returned float16[1], expected float32[1]"


def test_findings_are_ranked_and_a_serious_one_replaces_a_slight_one(monkeypatch):
    def spoilt(x):
        y = jnp.select([x == 1, x == 2, x == 3], [5.0, jnp.nan, SIN(x) * 1.001], SIN(x))
        return jnp.where(x == 0, -0.0, y)

    monkeypatch.setattr(jnp, "sin", spoilt)
    target = declared("jax.numpy.sin")
    runner, search = CaseRunner(target, Settings()), Search(target, Settings())
    values = f32([1, 2, 3, 0])
    cases = [
        target.space.written(Call(np.where(np.arange(4) < n, f32(0.5), values))) for n in range(4)
    ]
    failures = [runner.examine(case, ["output"]).failure for case in cases]
    assert [x.harm for x in failures] == [Harm.VALUE, Harm.NONFINITE, Harm.ACCURACY, Harm.SIGN]
    assert [x.symptom for x in failures] == ["", "", SLIGHT, SLIGHT]
    assert script_fails(target, failures[-1])

    report = Report(Settings(corpus=None))
    for name, failure in (*zip("abcd", failures[::-1]), ("a", failures[1])):
        finding = search.finding(failure, 0)
        finding.failure = replace(failure, case=replace(failure.case, target=name))
        report.add(ResultBatch(name, findings=[finding]))
    assert [x.target for x in report.findings] == ["d", "a", "c", "b"]


ABOVE_TEN = Fault(
    "it is 0 above 10",
    Seen("jax.numpy.sin", "output", Call(f32(11)), lambda x: x > 10, extent=ZERO),
)


def test_a_known_fault_hides_no_other_element_of_its_case(monkeypatch):
    monkeypatch.setattr(jnp, "sin", lambda x: jnp.where((x > 10) | (x == -3), 0, SIN(x)))
    target = declared("jax.numpy.sin", ABOVE_TEN)
    runner = CaseRunner(target, Settings())
    assert runner.triage.reason(failure_of(target, f32([11, 1, 12]))) == ABOVE_TEN.reason
    mixed = failure_of(target, f32([11, -3, 12]))
    assert runner.triage.reason(mixed) is None
    assert mixed.evidence.bad.tolist() == [False, True, False]


def test_a_known_output_hides_no_gradient_elsewhere(monkeypatch):
    def spoilt(x):
        return jnp.where(x > 10, 0, jnp.where(x < 0, jax.lax.stop_gradient(SIN(x)), SIN(x)))

    monkeypatch.setattr(jnp, "sin", spoilt)
    failure = failure_of(declared("jax.numpy.sin", ABOVE_TEN), f32([11, -3, 1]))
    assert (failure.check, failure.evidence.bad.tolist()) == ("grad", [False, True, False])


def test_a_known_real_part_hides_no_imaginary_one(monkeypatch):
    def spoilt(z):
        return jax.lax.complex(jnp.where(z.real > 10, 0, SIN(z).real), -SIN(z).imag)

    monkeypatch.setattr(jnp, "sin", spoilt)
    seen = Seen("jax.numpy.sin", "output", Call(c64(11)), lambda z: z.real > 10, extent=ZERO)
    fault = Fault("it is 0", seen)
    failure = failure_of(declared("jax.numpy.sin", fault), c64([11, 1 + 1j]))
    assert (failure.message, failure.symptom) == ("output.imag is wrong", "")


def test_a_baked_imaginary_part_survives_the_corpus():
    target = declared("jax.numpy.sin")
    case = replace(target.space.written(Call(c64([1j]))), constants=(1,))
    finding = Search(target, Settings()).finding(Failure("jit", case, ""), 0)
    assert from_document(to_document(finding)).case.constants == (1,)


def test_a_call_that_may_corrupt_memory_is_never_run(monkeypatch):
    monkeypatch.setattr(jnp, "sin", jnp.cos)
    fault = Fault("it overruns", replace(ABOVE_TEN.seen[0], unsafe=lambda x: x > 20))
    target = declared("jax.numpy.sin", fault)
    assert failure_of(target, f32([21]), known=False) is None
    assert failure_of(target, f32([11]), known=False) is not None


def test_the_script_of_a_crash_under_vmap_maps_the_same_axes(monkeypatch):
    @custom_vmap
    def fragile(x):
        return SIN(x)

    fragile.def_vmap(lambda size, batched, x: 1 / 0)
    monkeypatch.setattr(jnp, "sin", fragile)
    target = declared("jax.numpy.sin")
    failure = failure_of(target, f32([1, 2]), checks=["vmap"])
    assert (failure.check, batch_axes(failure.case.arrays)) == ("crash", (1,))
    assert "axes = (1,)" in script(Search(target, Settings()).finding(failure, 0))


def test_without_known_failures_the_fault_is_new_and_still_told_apart(monkeypatch):
    monkeypatch.setattr(jnp, "sin", lambda x: jnp.where(x > 10, 0, SIN(x)))
    target = declared("jax.numpy.sin", ABOVE_TEN)
    failure = failure_of(target, f32([11, 1]), known=False)
    assert CaseRunner(target, Settings(known=False)).triage.reason(failure) is None
    assert failure.symptom == ABOVE_TEN.reason


def test_mpmath_overrules_a_wrong_reference_and_supplies_the_expected_value(monkeypatch):
    def sloppy(x):
        return np.sin(x) * 1.01

    assert failure_of(declared("jax.numpy.sin", reference=sloppy, mpmath=None), f32([1, 2]))
    assert failure_of(declared("jax.numpy.sin", reference=sloppy), f32([1, 2])) is None
    monkeypatch.setattr(jnp, "sin", lambda x: SIN(x) * 2)
    failure = failure_of(declared("jax.numpy.sin", reference=sloppy), f32([1]))
    assert failure.evidence.expected[0] == pytest.approx(np.sin(1.0), rel=1e-15)


def test_a_formula_that_never_ends_settles_nothing():
    def endless(x):
        while True:
            x = mpmath.sin(x)

    (result,) = Exact(endless)([np.ones(1)], [np.ones(1)], {}, np.ones(1, bool))
    assert result.mask.all()


def test_the_sign_of_a_zero_chooses_the_side_of_a_branch_cut():
    points = np.array([complex(-4, 0.0), complex(-4, -0.0)])
    (result,) = Exact(mpmath.sqrt)([np.zeros(2, complex)], [points], {}, np.ones(2, bool))
    assert result.tolist() == [2j, -2j]


def test_a_variance_may_hold_the_square_of_its_means_rounding(monkeypatch):
    x, variance = f32([1e14] * 1792), jnp.var
    assert failure_of(declared("jax.numpy.var"), x, checks=["output"]) is None
    monkeypatch.setattr(jnp, "var", lambda x: variance(x) + (1e-3 * x[0]) ** 2)
    assert failure_of(declared("jax.numpy.var"), x, checks=["output"]).cause == "formula"


@pytest.mark.parametrize("order", [2, 3])
def test_an_empty_operand_has_no_element_for_forward_mode_to_dispute(order):
    target = registry.one("jax.numpy.linalg.vector_norm")
    case = target.space.written(Call(np.zeros((0, 2), np.float32), ord=order))
    assert CaseRunner(target, Settings()).examine(case, ["output", "jvp"]).failure is None
