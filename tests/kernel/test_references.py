"""How a user's reference and kernel are called, and how their results are paired."""

from collections import namedtuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import Kernel, SetupError

QUICK = {"max_examples": 1, "seed": 0, "corpus": False, "shrink": False}
Pair = namedtuple("Pair", "low high")
Swapped = namedtuple("Swapped", "high low")


def rms_norm(factor):
    def scale(x):
        return jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)

    def backward(x, g):
        return (scale(x) * (g - factor * x * scale(x) ** 2 * (g * x).mean(-1, keepdims=True)),)

    function = jax.custom_vjp(lambda x: x * scale(x))
    function.defvjp(lambda x: (x * scale(x), x), backward)
    return function


def plain_norm(x):
    return x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)


@pytest.mark.parametrize("reference", [plain_norm, jax.jit(plain_norm)])
def test_a_jax_reference_runs_in_float64(reference):
    assert fuzzops.check(rms_norm(1), reference, "4 64", **QUICK).inconclusive == 0
    with pytest.raises(AssertionError, match="the gradient with respect to x is wrong"):
        fuzzops.check(rms_norm(64 / 63), reference, "4 64", **QUICK)


def test_a_jax_reference_may_update_by_index():
    def reference(x):
        return x.at[0].set(0)

    assert fuzzops.check(lambda x: x * jnp.array([0, 1, 1]), reference, "3", **QUICK).cases
    with pytest.raises(AssertionError, match="the output is wrong"):
        fuzzops.check(lambda x: x * jnp.array([1, 1, 0]), reference, "3", **QUICK)


@pytest.mark.parametrize(("dtype", "check"), [("float32", "grad"), ("float64", "output")])
def test_a_reference_that_rounds_to_float32_cannot_pass_what_it_is_too_coarse_for(dtype, check):
    def reference(x):
        return np.cumsum(np.sin(x.astype(np.float32)))

    with pytest.raises(SetupError, match=f"the {check} check never judged.*rounds to float32"):
        fuzzops.check(lambda x: jnp.cumsum(jnp.sin(x)), reference, "6", dtypes=dtype, **QUICK)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_jax_reference_may_share_a_numpy_constant_with_the_kernel(wrap):
    weights = np.linspace(0.1, 0.9, 3)
    reference = wrap(lambda x: jnp.sin(x) * weights)
    options = QUICK | {"max_examples": 2}
    assert fuzzops.check(lambda x: jnp.sin(x) * weights, reference, "n 3", **options).cases
    assert reference(jnp.ones(3)).dtype == np.float32


def test_a_reference_cannot_change_an_attribute():
    weights = np.float32([1, 2, 5])

    def reference(x, w):
        w /= w.sum()
        return x @ w

    options = {"attrs": {"w": [weights]}, **QUICK}
    assert fuzzops.check(lambda x, w: x @ w / 8, reference, "2 3", **options).cases
    with pytest.raises(AssertionError, match="the output is wrong"):
        fuzzops.check(lambda x, w: x @ w, reference, "2 3", **options)
    assert weights.tolist() == [1, 2, 5]


def test_a_reference_cannot_change_a_configuration_object():
    class Options:
        def __init__(self):
            self.scale = 2

    def reference(x, options):
        options.scale = 3
        return 3 * x

    attrs = {"options": [Options()]}
    with pytest.raises(AssertionError, match="the output is wrong"):
        fuzzops.check(lambda x, options: x * options.scale, reference, "3", attrs=attrs, **QUICK)


@pytest.mark.parametrize(
    ("ours", "theirs", "alike"),
    [
        (lambda x: [x, x], lambda x: (x, x), True),
        (lambda x: Pair(x, x), lambda x: (x, x), True),
        (lambda x: {"b": x, "a": x}, lambda x: {"a": x, "b": x}, True),
        (lambda x: {"mean": x, "std": x}, lambda x: {"mean": x, "var": x}, False),
        (lambda x: (x, (x, x)), lambda x: ((x, x), x), False),
        (lambda x: (None, x), lambda x: (x, None), False),
        (lambda x: {"a": x}, lambda x: (x,), False),
        (lambda x: Pair(x, x), lambda x: Swapped(x, x), False),
    ],
)
def test_output_trees_must_match_in_structure_and_keys(ours, theirs, alike):
    report = fuzzops.fuzz(Kernel(ours, theirs, "1"), checks=["output"], **QUICK)
    assert ["the reference returned" in each.message for each in report.findings] == [True] * (
        not alike
    )


def misnamed(x):
    return {"std": x}


def test_the_script_of_a_wrong_tree_fails():
    (finding,) = fuzzops.fuzz(Kernel(misnamed, lambda x: {"var": x}, "1"), **QUICK).findings
    with pytest.raises(AssertionError, match=r"the outputs are at .*std"):
        exec(finding.script(), {})


def test_a_baked_in_argument_can_be_indexed_in_a_loop():
    def looped_sum(x):
        return jax.lax.fori_loop(0, len(x), lambda i, total: total + x[i], jnp.zeros((), x.dtype))

    report = fuzzops.check(looped_sum, np.sum, "4 -> ()", checks=["jit"], **QUICK)
    assert report.cases > report.inconclusive


def test_a_numpy_constant_serves_32_and_64_bits():
    weights = np.array([0.1, 0.7, 1 / 3])

    def scale(x):
        return (x * weights).astype(x.dtype)

    options = QUICK | {"max_examples": 4, "dtypes": ["float32", "float64"]}
    (tally,) = fuzzops.check(scale, lambda x: x * weights, "3", **options).tallies.values()
    assert tally.judged_by_dtype.keys() == {"float32", "float64"}
    assert jax.jit(scale)(jnp.ones(3)).dtype == np.float32


def test_a_transfer_guard_is_no_crash():
    with jax.transfer_guard("disallow"):
        assert fuzzops.check(lambda x: x + x, lambda x: 2 * x, "3", **QUICK).cases
