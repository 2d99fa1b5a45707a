"""Neither a slight failure nor a known one hides a worse fault."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

import fuzzops
from fuzzops import Call, Kernel, KnownFailure

QUICK = {"seed": 0, "corpus": False, "shrink": False}
ONE = np.float32([0.5])
UNIT = fuzzops.Domain(-1, 1)


def test_a_small_error_does_not_stand_for_a_nan():
    def sigmoid(x):
        return 1.0001 * jnp.exp(x) / (1 + jnp.exp(x))

    kernel = Kernel(sigmoid, scipy.special.expit, "8 -> 8", examples=[(np.full(8, 0.5),)])
    with pytest.raises(AssertionError) as raised:
        fuzzops.check(kernel, max_examples=2, checks=["output"], **QUICK)
    assert "got nan, expected 1" in str(raised.value).partition("\n\n")[0]


def test_a_small_error_in_the_output_does_not_end_the_gradient_check():
    def findings(slope):
        function = jax.custom_vjp(lambda x: 1.0001 * x)
        function.defvjp(lambda x: (1.0001 * x, None), lambda _, g: (slope * g,))
        report = fuzzops.fuzz(
            Kernel(function, lambda x: x, "3", domain=UNIT), max_examples=1, **QUICK
        )
        return [(each.check, each.failure.slight) for each in report.findings]

    assert findings(1.0001) == [("output", True)]
    assert findings(np.nan) == [("grad", False), ("output", True)]


def known_or_not(wrong, check="output", **stated):
    """Of a kernel that is 0.1% off, which is known, and does `wrong` to negative inputs."""

    def kernel(x):
        return jnp.where(x < 0, wrong(x), 1.001 * x)

    known = KnownFailure("a rough constant", check, lambda case: True, Call(ONE), **stated)
    kernel = Kernel(kernel, lambda x: x, "1", known=[known])
    report = fuzzops.fuzz(kernel, max_examples=1, checks=["output"], **QUICK)
    return [each.known for each in report.findings]


@pytest.mark.parametrize(
    ("wrong", "excused"),
    [
        (lambda x: 1.004 * x, True),
        (lambda x: 1.2 * x, False),
        (lambda x: -x, False),
        (lambda x: 0 * x, False),
        (lambda x: x * np.nan, False),
    ],
)
def test_a_known_failure_excuses_errors_of_its_own_kind_and_size(wrong, excused):
    assert known_or_not(wrong) == ([True] if excused else [False, True])


@pytest.mark.parametrize(("slope", "known"), [(1.00002, [True]), (1.016, [False, True])])
def test_a_known_rough_output_excuses_only_gradients_that_are_about_as_rough(slope, known):
    function = jax.custom_vjp(lambda x: 1.00002 * x)
    function.defvjp(lambda x: (1.00002 * x, None), lambda _, g: (slope * g,))
    rough = KnownFailure("a rough constant", "output", lambda case: True, Call(ONE))
    kernel = Kernel(function, lambda x: x, "1", domain=fuzzops.Domain(0.5, 1), known=[rough])
    assert [x.known for x in fuzzops.fuzz(kernel, max_examples=1, **QUICK).findings] == known


def test_up_to_states_the_size_of_a_known_failure():
    assert known_or_not(lambda x: 1.2 * x, up_to=0.25) == [True]
    assert known_or_not(lambda x: x * np.nan, up_to=0.25) == [False, True]
    with pytest.raises(fuzzops.SetupError, match="up_to must be a number above 0"):
        KnownFailure("", "output", bool, Call(ONE), up_to="1%")


@pytest.mark.parametrize(("error", "excused"), [(NotImplementedError, True), (KeyError, False)])
def test_a_known_exception_excuses_no_other(error, excused):
    def kernel(x):
        raise NotImplementedError("short rows") if len(x) == 1 else error("long rows")

    known = KnownFailure("unfinished", "crash", lambda case: True, Call(ONE))
    kernel = Kernel(kernel, np.negative, "n", dims={"n": [2]}, known=[known])
    report = fuzzops.fuzz(kernel, max_examples=1, **QUICK)
    assert all(each.known for each in report.findings) == excused


def test_a_known_failure_on_every_case_says_what_it_kept_from_being_checked():
    known = KnownFailure("the sign", "output", lambda case: True, Call(ONE))
    kernel = Kernel(lambda x: x, np.negative, "1", domain=fuzzops.Domain(1, 2), known=[known])
    report = fuzzops.check(kernel, max_examples=1, **QUICK)
    assert "the grad check never judged a case: a known failure" in repr(report)


def with_backward_rule(rule, beside):
    function = jax.custom_vjp(lambda x: x * x)
    function.defvjp(lambda x: (x * x, x), rule)
    return Kernel(lambda x: function(x) * beside(x), lambda x: x * x * 3, "3")


def unfinished(x, g):
    raise NotImplementedError


BESIDE = {
    "while": lambda x: jnp.gcd(len(x), 6),
    "callback": lambda x: jax.pure_callback(lambda: np.float32(3), jax.ShapeDtypeStruct((), "f")),
}


@pytest.mark.parametrize("beside", BESIDE.values(), ids=BESIDE)
@pytest.mark.parametrize("rule", [lambda x, g: ((2 * x * g).sum(),), unfinished])
def test_an_exception_in_a_backward_rule_is_a_finding_whatever_else_the_kernel_holds(rule, beside):
    sound = with_backward_rule(lambda x, g: (2 * x * g,), beside)
    assert not fuzzops.check(sound, max_examples=1, **QUICK).inapplicable
    with pytest.raises(AssertionError, match="during the grad check"):
        fuzzops.check(with_backward_rule(rule, beside), max_examples=1, **QUICK)


def test_an_unfinished_forward_rule_is_a_finding():
    function = jax.custom_jvp(lambda x: x * x)
    function.defjvp(unfinished)
    with pytest.raises(AssertionError, match="NotImplementedError during the grad check"):
        fuzzops.check(function, np.square, "3", max_examples=1, **QUICK)


def test_a_loop_that_jax_cannot_differentiate_is_no_finding():
    def doubled(x):
        return jax.lax.while_loop(lambda s: s[0] < 1, lambda s: (s[0] + 1, 2 * s[1]), (0, x))[1]

    report = fuzzops.check(doubled, lambda x: 2 * x, "3", max_examples=1, **QUICK)
    assert report.inapplicable == {"grad": "JAX has no rule for its while"}
