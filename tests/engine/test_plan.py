"""Which signatures a kernel gets first, and which checks they are spent on."""

import time
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st

import fuzzops
from benchmarks.searching import searched
from fuzzops.core.settings import Settings
from fuzzops.engine import reference_probes
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.effort import Effort
from fuzzops.engine.filling import ordinary_recipe
from fuzzops.engine.plan import Plan
from fuzzops.engine.search import Search
from fuzzops.engine.slots import Slots
from fuzzops.strategies.kinds import KINDS
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.values import recipe_batches

SEEDS = range(4)


def first_steps(shapes, seed, count, **declaration):
    target = fuzzops.Kernel(lambda *xs, **_: xs[0], lambda *xs, **_: xs[0], shapes, **declaration)
    plan = Plan(target._target, Settings(seed))
    return [plan.step(index) for index in range(count)]


def test_eight_signatures_reach_every_check():
    due = {check for step in first_steps("n", 0, 8) for check in step.check_set.checks}
    assert due == {"output", "grad", "jvp", "grad2", "vmap", "jit"}


def test_a_check_that_is_picked_by_name_runs_at_once():
    target = fuzzops.Kernel(jnp.negative, np.negative, "n")._target
    plan = Plan(target, Settings(checks=("output", "vmap")))
    assert plan.step(0).check_set.checks == ("output", "vmap")


@pytest.mark.parametrize("seed", SEEDS)
def test_each_value_of_an_attribute_soon_meets_sizes_past_a_block(seed):
    steps = first_steps("m k, k n", seed, 24, attrs={"flag": [False, True]})
    large = [x.signature for x in steps if min(x.signature.args[0].shape) > 16]
    assert {each.attrs["flag"] for each in large} == {False, True}


@pytest.mark.parametrize("seed", SEEDS)
def test_broadcasting_and_equal_sizes_come_early(seed):
    shapes = [[x.shape for x in step.signature.args] for step in first_steps("m n, #m n", seed, 24)]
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


def test_a_written_rule_is_checked_on_the_first_heavy_signature():
    kernel = fuzzops.Kernel(doubled, lambda x: 2 * x, "n")
    (finding,) = fuzzops.fuzz(kernel, max_examples=2, shrink=False).findings
    assert finding.check == "grad"


def test_a_timed_run_passes_over_a_heavy_signature_whose_reference_is_too_slow(monkeypatch):
    clock = [time.time()]

    def slow_on_heavy_signatures(x):
        clock[0] += 100 if x.size > 1500 else 0
        return -x

    monkeypatch.setattr(reference_probes, "time", SimpleNamespace(time=lambda: clock[0]))
    target = fuzzops.Kernel(jnp.negative, slow_on_heavy_signatures, "n")._target
    counts = [
        searched(Search(target, Settings(checks=("output",))), range(2), until).signatures
        for until in (time.time() + 1000, np.inf)
    ]
    assert counts == [1, 2]


@pytest.mark.parametrize("slots", [Slots(), Slots.timed(), Slots.counted(5)])
def test_slots_number_the_compiled_and_the_scouted_signatures_apart(slots):
    taken = [slots.at(index) for index in range(60)]
    assert [slots.index_of(each) for each in taken] == list(range(60))
    for scouted in (False, True):
        turns = [each.turn for each in taken if each.scouted == scouted]
        assert turns == list(range(len(turns)))
    assert slots.compiled_before(50) == sum(not each.scouted for each in taken[:50])


def test_a_cotangent_never_repeats_an_input():
    target = fuzzops.Kernel(jnp.sin, np.sin, "n", dims={"n": [50]})._target
    signature = Plan(target, Settings()).step(0).signature
    for seed in range(20):
        case = target.space.strategy.fill(signature, ordinary_recipe(signature, seed))
        (cotangent,) = CaseRunner(target, Settings())._trial(case).cotangents
        # Another draw at the start of the same stream would only shift the values.
        assert not np.isin(np.abs(cotangent), np.abs(case.args[0])).any()


@pytest.mark.parametrize("depends", [False, True])
def test_a_users_strategy_keeps_the_distribution_that_it_has_under_given(depends):
    counts = st.integers(min_value=1)
    attrs = {"count": (lambda n: counts) if depends else counts}
    drawn, again = (
        [each.signature.attrs["count"] for each in first_steps("n", 0, 24, attrs=attrs)]
        for _ in range(2)
    )
    assert drawn == again
    assert sum(each < 2**16 for each in drawn) > 6
    assert len(set(drawn)) > 6


def test_a_timed_run_of_large_calls_begins_with_the_one_that_a_pass_needs():
    target = fuzzops.Kernel(jnp.negative, np.negative, "n", dims={"n": [2**21]})._target
    plan = Plan(target, Settings(time=10))
    affordable = [x for x in range(plan.owed) if Effort(plan, x, time.time() + 10).is_affordable()]
    assert affordable == [plan.owed - 1]
