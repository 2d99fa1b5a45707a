"""A pass is earned: each output and gradient was judged, in each dtype and at the listed sizes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import Phase, given, settings

import fuzzops
from fuzzops import Domain, Kernel, SetupError
from fuzzops.core.claim import Claim, gaps
from fuzzops.core.outcome import Unjudged, Verdict, combined, passed, unjudged
from fuzzops.core.settings import Settings
from fuzzops.core.tally import Tally
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.execution.program import Program
from fuzzops.report.json_report import report_data
from tests.report.made_up_runs import case

QUICK = {"max_examples": 1, "seed": 0, "corpus": False, "shrink": False}
NO_TIME = {"seconds": 1e-6, "seed": 0, "corpus": False, "shrink": False}


def parts(report, check):
    (target,) = report_data(report)["targets"]
    return target["checks"][check]["parts"]


def test_a_sound_kernel_counts_each_output_and_argument():
    report = fuzzops.check(
        lambda x, y: (x + y, x * y), lambda x, y: (x + y, x * y), "3, 3", **QUICK
    )
    assert parts(report, "output").keys() == {"output 0", "output 1"}
    assert parts(report, "grad").keys() == {"x", "y"}
    assert all(each["judged"] for x in ("output", "grad") for each in parts(report, x).values())
    assert "not checked: jvp, grad2, vmap, jit" in repr(report)


@pytest.mark.parametrize("reference", [lambda x: np.ma.masked_all(x.shape), lambda x: x * np.nan])
def test_a_reference_that_judges_nothing_is_an_error_however_few_the_cases(reference):
    with pytest.raises(SetupError, match=r"never judged the output.*give a domain"):
        fuzzops.check(lambda x: x * 0 + 7, reference, "3", **NO_TIME)


def test_one_output_that_is_never_judged_is_an_error():
    with pytest.raises(SetupError, match="never judged output 1"):
        fuzzops.check(
            lambda x: (x + 1, x * 0 + 7), lambda x: (x + 1, np.log(-1 - x * x)), "3", **QUICK
        )


def test_one_gradient_that_is_never_judged_is_an_error():
    def reference(x, y):
        exact = (y == y.astype(np.float16)).all()  # It is undefined beside every case.
        return x + y if exact else x * np.nan

    options = {"domain": Domain(1, 2), "dtypes": {"y": "float16"}, **QUICK}
    with pytest.raises(SetupError, match=r"grad check never judged y.*nondiff="):
        fuzzops.check(lambda x, y: x + y, reference, "3, 3", **options)
    assert fuzzops.check(lambda x, y: x + y, reference, "3, 3", nondiff=["y"], **options).cases


def test_an_unlucky_first_signature_is_made_up_for():
    first = []

    def reference(x):
        first.append(x.shape)
        return x * np.nan if x.shape == first[0] else -x

    report = fuzzops.check(lambda x: -x, reference, "n", checks=["grad"], **QUICK)
    assert report.signatures > 1
    assert parts(report, "grad")["x"]["judged"]


def square(slope):
    function = jax.custom_vjp(lambda x: x * x)
    function.defvjp(lambda x: (x * x, x), lambda x, g: (slope * x * g,))
    return function


def test_gradients_are_checked_when_the_time_is_up():
    assert parts(fuzzops.check(square(2), np.square, "n", **NO_TIME), "grad")["x"]["judged"]
    with pytest.raises(AssertionError, match="gradient with respect to x is wrong"):
        fuzzops.check(square(0), np.square, "n", **NO_TIME)


@pytest.mark.parametrize("seed", range(3))
def test_every_dtype_and_each_largest_size_is_tried_when_the_time_is_up(seed):
    seen = set()

    def scaled_sums(x, scale):
        seen.update([("m", len(x)), ("n", x.shape[1]), x.dtype.name, f"scale {scale.dtype}"])
        return x.sum(1) * scale.astype(x.dtype)

    fuzzops.check(
        scaled_sums,
        lambda x, scale: x.sum(1) * scale,
        "m n, () -> m",
        dims={"m": range(1, 200), "n": [8, 2048, 64]},
        dtypes={"scale": ["int8", "int32"], "*": ["float32", "float16", "bfloat16"]},
        domain=Domain(-2, 2),
        checks=["output"],
        **NO_TIME | {"seed": seed},
    )
    dtypes = {"float32", "float16", "bfloat16", "scale int8", "scale int32"}
    assert {("m", 199), ("n", 2048), *dtypes} <= seen


@pytest.mark.parametrize("elementwise", [False, True])
def test_an_infinite_output_does_not_excuse_the_other_gradients(elementwise):
    def scores(xp):
        if elementwise:
            return lambda q, k: xp.where(np.tri(4, dtype=bool), q * k[0], -np.inf)
        return lambda q, k: xp.where(np.tri(4, dtype=bool), q @ k.T, -np.inf)

    shapes = "4 4, 1 4 -> 4 4" if elementwise else "4 3, 4 3 -> 4 4"
    report = fuzzops.check(scores(jnp), scores(np), shapes, **QUICK)
    assert all(each["judged"] > 32 for each in parts(report, "grad").values())
    with pytest.raises(AssertionError, match="gradient with respect to k is wrong"):
        fuzzops.check(
            lambda q, k: scores(jnp)(q, jax.lax.stop_gradient(k)), scores(np), shapes, **QUICK
        )


@pytest.mark.parametrize(
    ("root", "sound"), [(lambda q: jnp.where(q > 0, q, 1), True), (lambda q: q, False)]
)
def test_a_mask_does_not_excuse_a_nan_gradient(root, sound):
    def scores(xp, root):
        return lambda q: xp.where(np.tri(3), xp.where(q > 0, xp.sqrt(root(q)), q) @ q.T, -np.inf)

    kernel = Kernel(scores(jnp, root), scores(np, np.abs), "3 2")
    assert [x.check for x in fuzzops.fuzz(kernel, **QUICK).findings] == ([] if sound else ["grad"])


def test_a_pole_does_excuse_a_nan_gradient():
    def logs(xp):
        return lambda x: xp.log(xp.cumsum(x))

    options = {"domain": Domain(1, 2), "examples": [(np.float32([0, 1, 2]),)], **QUICK}
    assert parts(fuzzops.check(logs(jnp), logs(np), "3", **options), "grad")["x"]["judged"]


def test_a_dtype_or_a_size_that_was_tried_in_vain_is_an_error():
    options = QUICK | {"max_examples": 4, "checks": ["output"]}
    dtypes = ["float32", "float64"]
    with pytest.raises(SetupError, match="with float64, the output check never judged"):
        fuzzops.check(jnp.sin, lambda x: np.sin(x).astype("f"), "9", dtypes=dtypes, **options)
    with pytest.raises(SetupError, match="with the largest n, the output check never judged"):
        fuzzops.check(
            abs, lambda x: x * np.nan if len(x) > 9 else abs(x), "n", dims={"n": [2, 30]}, **options
        )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_each_dtype_gets_a_gradient_when_the_time_is_up(dtype):
    def kernel(x):
        return square(-2 if x.dtype == dtype else 2)(x)

    with pytest.raises(AssertionError, match=f"x: {dtype}"):
        fuzzops.check(kernel, np.square, "3", dtypes=["float32", "float16", "bfloat16"], **NO_TIME)


def test_a_nan_beside_a_jump_is_a_finding():
    def reference(x, a):
        return np.where(a == 1, 0, (a - 1) * np.log(x))

    options = {
        "domain": {"x": Domain(1, 10), "a": Domain(0.5, 4)},
        "examples": [(np.float32([0]), np.float32([1]))],
        "checks": ["output"],
    }
    assert fuzzops.check(
        lambda x, a: jax.scipy.special.xlogy(a - 1, x), reference, "1, 1", **options, **QUICK
    ).cases
    with pytest.raises(AssertionError, match="got nan, expected 0"):
        fuzzops.check(lambda x, a: (a - 1) * jnp.log(x), reference, "1, 1", **options, **QUICK)


def test_verify_fails_where_no_case_can_be_judged():
    def verify_all(reference):
        @settings(deadline=None, max_examples=3, phases=[Phase.generate], derandomize=True)
        @given(fuzzops.strategies.cases(Kernel(lambda x: x * 0 + 7, reference, "3")))
        def test(case):
            fuzzops.verify(case)

        test()

    verify_all(lambda x: x * 0 + 7)
    with pytest.raises(SetupError, match="never judged the output"):
        verify_all(lambda x: x * np.nan)


def test_verify_does_not_pass_one_case_that_it_cannot_judge():
    kernel = Kernel(jnp.sqrt, np.sqrt, "1", domain=Domain(-1, 100))
    fuzzops.verify(kernel._target.space.written((np.float32([4]),)))
    with pytest.raises(SetupError, match="nothing could be judged"):
        fuzzops.verify(kernel._target.space.written((np.float32([-1]),)))


def failing(check, outcomes, signatures=1, compiled=1, **claimed):
    """For each gap of a made-up run, whether it fails the run."""
    usual = {name: [] for name in ("optional", "dtypes", "listed", "left_open")}
    usual |= {"timed": True, "telling_signatures": 0}
    tally = Tally(signatures=signatures, compiled=compiled)
    for outcome in outcomes:
        tally.count(case(), Verdict(outcomes={check: outcome}))
    return [each.fails_the_run for each in gaps(Claim(usual, checks=[check], **claimed), tally)]


@pytest.mark.parametrize(
    ("fixed_parts", "reason", "fails"),
    [(True, Unjudged.NO_SLOPE, [True]), (True, Unjudged.KNOWN, [False]), (False, "no slope", [])],
)
def test_a_rare_argument_is_owed_only_where_every_call_has_it(fixed_parts, reason, fails):
    outcomes = [passed("x"), passed("x"), combined([passed("x"), unjudged(reason, ["w"])])]
    assert failing("grad", outcomes, fixed_parts=fixed_parts) == fails


@pytest.mark.parametrize(
    ("missed", "signatures", "fails"), [(21, 16, [True]), (20, 16, []), (21, 15, [])]
)
@pytest.mark.parametrize("fixed_parts", [False, True])
def test_an_output_that_is_mostly_inconclusive_is_an_error(fixed_parts, missed, signatures, fails):
    outcomes = [passed("y")] * 20 + [unjudged(Unjudged.UNDEFINED, ["y"])] * missed
    claimed = {"fixed_parts": fixed_parts, "telling_signatures": 16}
    assert failing("output", outcomes, signatures, **claimed) == fails


@pytest.mark.parametrize(("left_open", "fails"), [([], [True]), (["a"], [])])
def test_a_part_that_the_contract_leaves_open_is_not_owed(left_open, fails):
    outcomes = [combined([passed("x"), unjudged(Unjudged.UNDEFINED, ["a"])])]
    assert failing("grad", outcomes, fixed_parts=False, left_open=left_open) == fails


def test_only_the_dtypes_that_were_not_tried_are_missing():
    assert failing("output", [passed()], fixed_parts=True) == []
    assert failing("output", [passed()], fixed_parts=True, dtypes=["float16"]) == [True]


def test_the_shadow_alone_earns_no_pass():
    assert failing("output", [passed()], compiled=0, fixed_parts=True) == [True]


def test_an_error_on_the_device_is_found_where_the_result_cannot_be_judged(monkeypatch):
    class Pending:
        def block_until_ready(self):
            raise jax.errors.JaxRuntimeError("the device failed")

    monkeypatch.setattr(Program, "jitted_hvp", lambda *_: [Pending()])
    target = Kernel(jnp.sin, np.sin, "n")._target
    too_large_for_a_curvature = target.space.written(fuzzops.Call(np.float32([1000])))
    failure = CaseRunner(target, Settings()).examine(too_large_for_a_curvature, ["grad2"]).failure
    assert (failure.check, failure.during) == ("crash", "grad2")
