"""A verdict names its cause and its line, and only what does harm fails a run."""

import inspect
import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from hypothesis import strategies as st

import fuzzops
from fuzzops import Call, Domain, Kernel
from fuzzops.core.settings import Settings
from fuzzops.corpus.document import from_document, to_document
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.execution.jitted import Jitted
from fuzzops.report import html_report, junit
from fuzzops.report.json_report import report_data

QUICK = {"seed": 0, "corpus": False, "shrink": False, "max_examples": 1}
FAR_OFF = np.float32([1000, 1000.1])


def on(kernel, reference, *args, checks=("output",), strict=None, **declared):
    one_call = Kernel(kernel, reference, calls=st.just(Call(*args)), **declared)
    report = fuzzops.fuzz(one_call, checks=checks, strict=strict, **QUICK)
    assert report.cases > report.inconclusive
    return report


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    number = first + next(at for at, line in enumerate(lines) if text in line)
    return f"{Path(__file__).name}:{number}"


def one_pass(x):
    mean = x.mean()
    variance = (x * x).mean() - mean * mean
    return (x - mean) / jnp.sqrt(jnp.maximum(variance, 0) + 1e-6)


def two_pass(x):
    return (x - x.mean()) / (x.var() + 1e-6) ** 0.5


def naive_softmax(x):
    powers = jnp.exp(x)
    return powers / powers.sum()


def cross_entropy(z):
    return jax.nn.logsumexp(z) - z[0]


def test_a_variance_that_cancels_is_a_rounding_finding_on_its_line():
    (finding,) = on(one_pass, two_pass, FAR_OFF).findings
    assert (finding.cause, finding.where) == ("rounding", line_of(one_pass, "variance ="))
    _, verdict, source, *rest = map(str.strip, str(finding).splitlines())
    assert verdict.startswith("rounding: the output is wrong")
    assert verdict.endswith("in exact arithmetic the kernel is right")
    assert source.endswith("variance = (x * x).mean() - mean * mean")
    assert rest[-1].startswith("x: float32[2]")
    assert on(two_pass, two_pass, FAR_OFF).findings == []


@pytest.mark.parametrize("size", [100, 10_000], ids=["in float32", "in float64 too"])
def test_an_overflow_is_located_at_the_first_operation_that_is_not_finite(size):
    (finding,) = on(naive_softmax, scipy.special.softmax, np.float32([size, 0])).findings
    assert (finding.cause, finding.where) == ("rounding", line_of(naive_softmax, "jnp.exp"))


def test_a_pole_is_located_at_the_underflow_that_leads_to_it():
    def naive_logsumexp(x):
        total = jnp.exp(x).sum()
        return jnp.log(total)

    (finding,) = on(naive_logsumexp, scipy.special.logsumexp, np.float32([-120, -130])).findings
    assert (finding.cause, finding.where) == ("rounding", line_of(naive_logsumexp, "jnp.exp"))


def test_an_underflow_before_a_comparison_is_no_near_tie():
    def guarded_softmax(x):
        powers = jnp.exp(x)
        return powers / jnp.where(powers.sum() > 0, powers.sum(), 1)

    (finding,) = on(guarded_softmax, scipy.special.softmax, np.float32([-120, -130])).findings
    assert finding.cause == "rounding"


def test_a_result_that_overflows_to_a_number_is_serious_at_any_size():
    def normalized(x):
        return x / (x * x).sum() ** 0.5

    (finding,) = on(normalized, normalized, np.float16([3000, 4000])).findings
    assert finding.cause == "rounding"


def test_a_small_loss_is_a_note_that_fails_only_a_strict_run():
    call = (cross_entropy, lambda z: -scipy.special.log_softmax(z)[0], np.float32([100, 87.35]))
    report = on(*call)
    (note,) = report.notes
    assert report.findings == []
    assert (note.cause, note.where) == ("rounding", line_of(cross_entropy, "logsumexp"))
    assert str(note).startswith("NOTE cross_entropy: output")
    assert [x["where"] for x in report_data(report)["notes"]] == [note.where]
    assert note.where in html_report.page(report)
    assert note.where in junit.document(report)
    assert "<failure" not in junit.document(report)
    strict = on(*call, strict=True)
    assert ([x.where for x in strict.findings], strict.notes) == ([note.where], [])


def test_the_search_makes_a_note_worse():
    def distance(x, y):
        return (x * x).sum() + (y * y).sum() - 2 * (x * y).sum()

    kernel = Kernel(distance, lambda x, y: ((x - y) ** 2).sum(), "3, 3", domain=Domain(-4e3, 4e3))
    (finding,) = fuzzops.fuzz(kernel, checks=["output"], **QUICK | {"max_examples": 3}).findings
    assert finding.cause == "rounding"


def test_cause_and_line_reach_every_report_and_the_corpus():
    report = on(one_pass, two_pass, FAR_OFF)
    (finding,) = report.findings
    (data,) = report_data(report)["findings"]
    assert (data["cause"], data["where"]) == ("rounding", finding.where)
    for text in (html_report.page(report), junit.document(report), finding.script()):
        assert "rounding: the output is wrong" in text
        assert finding.where in text
    stored = from_document(json.loads(json.dumps(to_document(finding))))
    assert (stored.cause, stored.where) == ("rounding", finding.where)


@pytest.mark.parametrize(("dtype", "error"), [("bfloat16", 1e-2), ("float32", 1e-4)])
@pytest.mark.parametrize("check", ["output", "grad"])
@pytest.mark.parametrize("terms", [4, 1024])
def test_a_formula_that_is_slightly_off_is_a_finding(dtype, error, check, terms):
    def findings(factor):
        forward, backward = (factor, 1) if check == "output" else (1, factor)

        @jax.custom_vjp
        def product(x, y):
            return jnp.tanh(x) @ y * forward

        def pull_back(inputs, g):
            return jax.vjp(lambda x, y: jnp.tanh(x) @ y * backward, *inputs)[1](g)

        product.defvjp(lambda x, y: (product(x, y), (x, y)), pull_back)
        kernel = Kernel(product, lambda x, y: np.tanh(x) @ y, f"2 {terms}, {terms} 3", dtypes=dtype)
        report = fuzzops.fuzz(kernel, checks=[check], **QUICK)
        return {(each.check, each.cause) for each in report.findings}

    assert findings(1 + error) == {(check, "formula")}
    assert findings(1) == set()


def test_a_finding_says_which_accuracy_would_accept_it():
    call = (lambda x: x - x**3 / 6, np.sin, np.float32([0.5]))
    (finding,) = on(*call).findings
    accuracy = float(str(finding).partition("accuracy=")[2].split()[0])
    assert (finding.cause, finding.where) == ("formula", "")
    assert on(*call, accuracy=accuracy).findings == []
    assert on(*call, accuracy=accuracy / 10).findings
    with pytest.raises(fuzzops.SetupError, match="accuracy must be a number between 0 and 1"):
        Kernel(jnp.sin, np.sin, "n", accuracy="1%")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_rounded_constant_is_no_wrong_formula(dtype):
    def corrected(t, base):
        return 1 / (1 - base**t)

    t, base = np.ones(1, dtype), 0.999 if dtype == "float32" else 0.876
    assert on(lambda t: corrected(t, base), lambda t: corrected(t, base), t).findings == []
    (finding,) = on(lambda t: corrected(t, 0.99 * base), lambda t: corrected(t, base), t).findings
    assert finding.cause == "formula"


def test_a_decision_within_rounding_of_a_tie_may_go_either_way():
    call = (lambda u: jnp.floor(u + 1), lambda u: np.floor(u) + 1)
    assert on(*call, np.float32([-2e-8])).findings == []
    (finding,) = on(lambda u: jnp.ceil(u), call[1], np.float32([2])).findings
    assert finding.cause == "formula"


def test_a_narrow_intermediate_breaks_only_a_promise():
    def scaled_twice(x):
        rounded = jax.lax.reduce_precision(x.astype(jnp.float32) * 1.1, 8, 7)
        return (rounded - x).astype(x.dtype)

    call = (scaled_twice, lambda x: x * 0.1, np.linspace(1, 2, 50).astype("bfloat16"))
    assert on(*call).findings == []
    (finding,) = on(*call, compute="float32").findings
    assert (finding.cause, finding.where) == ("rounding", line_of(scaled_twice, "1.1"))


def test_a_device_that_departs_from_the_program_is_blamed_where_it_does(monkeypatch):
    def kernel(x):
        y = jnp.sin(x)
        z = jnp.exp(y)
        return z + 1

    def miscompiled(jitted, *arguments):
        results = real(jitted, *arguments)
        is_hit = any(op.name == "exponential" for op in jitted.operations())
        return jax.tree.map(lambda y: y * 1.001, results) if is_hit else results

    target, real = Kernel(kernel, lambda x: np.exp(np.sin(x)) + 1, "2")._target, Jitted.__call__
    monkeypatch.setattr(Jitted, "__call__", miscompiled)
    runner, case = CaseRunner(target, Settings()), target.space.written((np.float32([1, 2]),))
    failure = runner.explained(runner.examine(case, ["output"]).failure)
    assert (failure.cause, failure.diagnosis.where) == ("compiler", line_of(kernel, "jnp.exp"))
    monkeypatch.undo()
    assert not runner.examine(replace(case), ["output"]).failures


@pytest.mark.slow
def test_a_long_model_is_cut_down_to_the_operations_that_are_miscompiled_together(monkeypatch):
    def model(x):
        for _ in range(20):
            x = jnp.tanh(x) + 0.1
        y = jnp.sin(x)
        z = jnp.exp(y)
        return z + x

    def miscompiled(jitted, *arguments):
        results = real(jitted, *arguments)
        is_hit = {"sine", "exponential"} <= {op.name for op in jitted.operations()}
        return jax.tree.map(lambda y: y * 1.01, results) if is_hit else results

    target, real = Kernel(model, None, "2")._target, Jitted.__call__
    monkeypatch.setattr(Jitted, "__call__", miscompiled)
    runner, case = CaseRunner(target, Settings()), target.space.written((np.float32([1, 2]),))
    event = runner.explained(runner.examine(case, ["output"]).failure).diagnosis.event
    assert event == (
        f"`exponential` at {line_of(model, 'jnp.exp')} is compiled wrongly "
        f"after `sine` at {line_of(model, 'jnp.sin')}"
    )


def test_the_abs_of_a_wrapped_square_is_the_compilers_fault_in_the_oldest_release():
    report = on(lambda x: jnp.abs(x * x), lambda x: np.abs(x * x), np.int8([13]))
    assert [x.cause for x in report.findings] == (
        ["compiler"] if version("jax").startswith("0.10.") else []
    )


@pytest.mark.parametrize(("factor", "found", "noted"), [(1, 0, 0), (1.00005, 0, 1), (1.01, 1, 0)])
def test_an_opaque_program_is_judged_by_conditioning_alone(factor, found, noted):
    def kernel(x):
        return jax.pure_callback(lambda x: np.sin(x) * np.float32(factor), jax.typeof(x), x)

    report = on(kernel, np.sin, np.float32([1, 2]))
    assert [x.cause for x in report.findings] == ["unknown"] * found
    assert [x.cause for x in report.notes] == ["unknown"] * noted


@pytest.mark.parametrize(("dtype", "check"), [("float32", "grad"), ("float64", "output")])
def test_a_jax_reference_loses_nothing_by_a_cast(dtype, check):
    def reference(x):
        return jnp.cumsum(jnp.sin(x.astype(jnp.float32)))

    def findings(factor):
        kernel = Kernel(lambda x: jnp.cumsum(jnp.sin(x)) * factor, reference, "6", dtypes=dtype)
        return fuzzops.fuzz(kernel, checks=[check], **QUICK).findings

    assert findings(1) == []
    assert [each.cause for each in findings(1.001)] == ["formula"]


def test_without_a_reference_instability_and_wrong_backward_rules_show():
    def found(kernel):
        with pytest.warns(UserWarning, match="has no reference, so its forward formula is taken"):
            report = fuzzops.fuzz(Kernel(kernel, None, "3"), **QUICK)
        return {(each.check, each.cause) for each in report.findings}

    square = jax.custom_vjp(jnp.square)
    square.defvjp(lambda x: (x * x, x), lambda x, g: (g * x,))
    assert found(jax.nn.softmax) == set()
    assert ("output", "rounding") in found(naive_softmax)
    assert found(square) == {("grad", "formula")}
    assert found(lambda x: x[[1, 2]]) == {("crash", "unknown")}


def test_an_opaque_kernel_needs_a_reference():
    with pytest.raises(fuzzops.SetupError, match=r"needs a reference.*no rule for"):
        fuzzops.check(lambda x: jax.pure_callback(np.sin, jax.typeof(x), x), None, "3", **QUICK)


def test_a_reference_that_is_elementwise_only_on_small_inputs_is_not_misread():
    def clipped(x, xp):
        return x * 5 / xp.maximum((x * x).sum() ** 0.5, 5)

    kernel = Kernel(lambda x: clipped(x, jnp), lambda x: clipped(x, np), "2")
    runner = CaseRunner(kernel._target, Settings())
    verdict = runner.examine(kernel._target.space.written((np.float32([177, 965]),)), ["grad"])
    assert (verdict.failures, verdict.judged) == ([], {"grad": True})


def tied_attention(x, w):
    projected = x @ w
    return jax.nn.softmax(projected @ projected.T) @ projected


def gradient_failures(function, factor, args, cotangent):
    @jax.custom_vjp
    def kernel(*xs):
        return function(*xs)

    def backward(xs, g):
        return tuple(factor * each for each in jax.vjp(function, *xs)[1](g))

    kernel.defvjp(lambda *xs: (function(*xs), xs), backward)
    target = Kernel(kernel, function, calls=st.just(Call(*args)))._target
    case = replace(target.space.written(Call(*args)), cotangents=(np.float32(cotangent),))
    return CaseRunner(target, Settings()).examine(case, ["grad"], thorough=True).failures


def test_a_gradient_that_cancels_for_one_cotangent_is_measured_against_its_terms():
    def scaled_norm(x):
        return 22 * (x - x.mean()) / jnp.sqrt(x.var() + 1e-5)

    rng = np.random.default_rng(0)
    x = np.float32(19.74 + 0.003 * rng.standard_normal(162))
    assert not gradient_failures(scaled_norm, 1, [x], np.ones(162))
    assert gradient_failures(scaled_norm, 1.5, [x], rng.standard_normal(162))


def test_a_gradient_behind_logits_without_units_may_lose_its_digits():
    rng = np.random.default_rng(0)
    huge = [np.full((3, 17), 1000, np.float32), np.float32(937 + rng.random((17, 6)))]
    assert not gradient_failures(tied_attention, 1, huge, rng.standard_normal((3, 6)))
    plain = [np.float32(rng.standard_normal(each.shape) / 4) for each in huge]
    assert gradient_failures(tied_attention, 1.01, plain, rng.standard_normal((3, 6)))


@pytest.mark.parametrize(("factor", "checks"), [(1, []), (2, ["grad"])])
def test_the_product_rule_may_cancel_in_16_bits(factor, checks):
    def normalized(x):
        x = factor * x - (factor - 1) * jax.lax.stop_gradient(x)
        return x * jax.lax.rsqrt(0.1 * x * x + 1e-8)

    x = np.geomspace(1e-3, 2, 40).astype(jnp.bfloat16)
    x[0] = 1e-4  # Only here is the slope more than what is left of its terms.
    kernel = fuzzops.Kernel(
        normalized,
        lambda x: x / np.sqrt(0.1 * x * x + 1e-8),
        "n",
        dtypes="bfloat16",
        examples=[(x,)],
    )
    report = fuzzops.fuzz(kernel, max_examples=1, checks=["output", "grad"], shrink=False)
    assert [each.check for each in report.findings] == checks
    assert report.tallies["normalized"].ran["grad"] > report.tallies["normalized"].undecided["grad"]


@pytest.mark.parametrize(("factor", "fails"), [(1, False), (1.5, True)])
def test_kinks_that_cancel_along_a_tie_may_have_any_shares(factor, fails):
    def hidden_layer(x):
        # Both units are at their kink, and moving the three 2s together takes them opposite ways.
        units = jax.nn.relu(jnp.stack([x[0] + x[1] - x[3] - 1, x[4] + 1 - x[1] - x[2]]))
        return units[0] - units[1] + x[0]

    failures = gradient_failures(hidden_layer, factor, [np.float32([2, 2, 2, 3, 3])], 1)
    assert bool(failures) == fails
