"""Which signatures a kernel gets first, and which checks they are spent on."""

import time
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from benchmarks.searching import searched
from fuzzops.core.settings import Settings
from fuzzops.engine import sweep
from fuzzops.engine.plan import Plan, any_case
from fuzzops.engine.search import Search
from fuzzops.execution.applicability import own_rules
from fuzzops.strategies.kinds import KINDS
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.values import recipe_batches

SEEDS = range(4)


def first_steps(shapes, seed, count, **declaration):
    target = fuzzops.Kernel(lambda *xs, **_: xs[0], lambda *xs, **_: xs[0], shapes, **declaration)
    plan = Plan(target._target, Settings(seed))
    return [plan.step(index) for index in range(count)]


def test_ten_signatures_reach_every_check():
    due = {check for step in first_steps("n", 0, 10) for check in step.check_set.checks}
    assert due == {"output", "grad", "jvp", "grad2", "vmap", "jit"}


def test_a_check_that_is_picked_by_name_runs_at_once():
    target = fuzzops.Kernel(jnp.negative, np.negative, "n")._target
    plan = Plan(target, Settings(checks=("output", "vmap")))
    assert plan.step(0).check_set.checks == ("output", "vmap")


@pytest.mark.parametrize("seed", SEEDS)
def test_each_value_of_an_attribute_soon_meets_sizes_past_a_block(seed):
    steps = first_steps("m k, k n", seed, 6, attrs={"flag": [False, True]})
    large = [x.signature for x in steps if min(x.signature.args[0].shape) > 16]
    assert {each.attrs["flag"] for each in large} == {False, True}


@pytest.mark.parametrize("seed", SEEDS)
def test_broadcasting_and_equal_sizes_come_early(seed):
    shapes = [[x.shape for x in step.signature.args] for step in first_steps("m n, #m n", seed, 9)]
    assert any(first[0] > second[0] for first, second in shapes)
    assert any(m == n > 1 for (m, n), _ in shapes)


def test_a_step_does_not_depend_on_those_asked_for_before():
    target = fuzzops.Kernel(jnp.matmul, np.matmul, "m k, k n")._target
    in_order = Plan(target, Settings(1))
    expected = [in_order.step(index).signature.signature for index in range(30)]
    for index in (27, 5):
        assert Plan(target, Settings(1)).step(index).signature.signature == expected[index]


def test_twenty_cases_take_every_kind_of_value():
    batch = sample(recipe_batches(2), "any key")
    assert {recipe.parts[0][0] for recipe in batch[:20]} == set(KINDS)


@jax.custom_vjp
def doubled(x):
    return 2 * x


doubled.defvjp(lambda x: (2 * x, None), lambda _, g: (2 * g * (g.shape[0] < 1500),))


@pytest.mark.parametrize(("function", "own"), [(doubled, {"grad"}), (lambda x: 2 * x, set())])
def test_a_written_rule_is_noticed(function, own):
    target = fuzzops.Kernel(lambda x: function(x), lambda x: 2 * x, "n")._target
    case = any_case(target, Plan(target, Settings()).step(0).signature)
    assert own_rules(target.subject, case) == own


def test_a_written_rule_is_checked_on_the_first_heavy_signature():
    kernel = fuzzops.Kernel(doubled, lambda x: 2 * x, "n")
    (finding,) = fuzzops.fuzz(kernel, max_examples=2, shrink=False).findings
    assert finding.check == "grad"


def test_a_timed_run_passes_over_a_heavy_signature_whose_reference_is_too_slow(monkeypatch):
    clock = [time.time()]

    def slow_on_heavy_signatures(x):
        clock[0] += 100 if x.size > 1500 else 0
        return -x

    monkeypatch.setattr(sweep, "time", SimpleNamespace(time=lambda: clock[0]))
    target = fuzzops.Kernel(jnp.negative, slow_on_heavy_signatures, "n")._target
    counts = [
        searched(Search(target, Settings(checks=("output",))), range(2), until).signatures
        for until in (time.time() + 1000, np.inf)
    ]
    assert counts == [1, 2]
