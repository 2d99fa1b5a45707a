"""Each hard, sound case passes, is judged where it says so, and has a faulty twin that fails."""

from dataclasses import replace
from itertools import islice, product

import jax
import jax.numpy as jnp
import pytest
from packaging.specifiers import SpecifierSet

from benchmarks.newcomers import first_try
from benchmarks.subjects import BY_NAME, kernel
from fuzzops import Call
from fuzzops.core import trees
from fuzzops.core.dtypes import is_inexact
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import filled
from fuzzops.execution.subject import Subject
from fuzzops.suites import registry
from tests.oracle.sound_cases import STORED, WRITTEN

pytestmark = pytest.mark.slow

DRAWN_CASES = 16


@jax.custom_vjp
def with_wrong_slope(x):
    return x


with_wrong_slope.defvjp(lambda x: (x, x), lambda x, slope: (2 * slope + 1 + x,))


def wrong_value(y):
    if not is_inexact(y.dtype):
        return ~y
    return 3.3 - jnp.nan_to_num(y)


class Twin(Subject):
    """A subject with a gross error in its outputs, or else in its derivatives."""

    def __init__(self, subject, check):
        self.name, self._subject, self._check = subject.name, subject, check
        for name in ("infer", "source", "scope", "is_complex", "needs_x64"):
            setattr(self, name, getattr(subject, name))

    construct = infer = source = None

    def function(self, case):
        sound = self._subject.function(case)
        if self._check in ("output", "jit"):
            return lambda *xs: jax.tree.map(wrong_value, sound(*xs))
        return lambda *xs: sound(*(with_wrong_slope(x) if is_inexact(x.dtype) else x for x in xs))


def target_and_case(sound):
    kind, _, name = sound.target.rpartition(" ")
    if kind == "first try":
        target = first_try(name, sound.call.args[0].dtype)._target
    else:
        target = (
            kernel(BY_NAME[name])._target
            if kind
            else (registry.built_in() | registry.library())[name]
        )
    case = sound.call
    if isinstance(case, Call):
        case = replace(target.space.written(case), cotangents=sound.pinned)
    is_implemented = jax.__version__ in SpecifierSet(sound.jax, prereleases=True)
    if target.subject.is_absent() or target.subject.absent_from(case) or not is_implemented:
        pytest.skip("this release of JAX lacks the call")
    return target, case


def drawn_like(target, case):
    signature = replace(case.unpinned(), args=trees.without_values(case.args))
    return islice(filled(target, signature, "twin"), DRAWN_CASES)


def passes(runner, case, check):
    return all(map(runner.triage.reason, runner.examine(case, [check], thorough=True).failures))


def catches_an_error(sound, cases, check):
    """Whether the twin fails on a case on which the sound code passes."""
    target = sound.target
    # Without the known failures, which might excuse the planted error.
    twin = CaseRunner(replace(target, subject=Twin(target.subject, check), known=()), Settings())
    for case in cases:
        failure = twin.examine(case, [check], thorough=True).failure
        wrong_numbers = failure and failure.evidence and failure.check == check
        if wrong_numbers and passes(sound, case, check):
            return True
    return False


@pytest.mark.parametrize("sound", [*WRITTEN, *STORED], ids=lambda x: f"{x.target}: {x.why}")
def test_a_sound_case_passes_and_its_twin_fails(sound):
    target, case = target_and_case(sound)
    runner, checks = CaseRunner(target, Settings()), f"{sound.judged} {sound.unjudged}".split()
    assert checks
    for probe, check in product(range(sound.cotangents), checks):
        assert passes(runner, replace(case, probe=probe), check)
    for check in sound.judged.split():
        assert catches_an_error(runner, [case], check)
    for check in sound.unjudged.split():
        assert catches_an_error(runner, drawn_like(target, case), check)


def test_every_shipped_case_of_jax_says_what_must_be_judged():
    shipped = {x.id for x in store.read([store.SHIPPED]).findings if x.target.startswith("jax.")}
    assert shipped <= {each.why for each in STORED}
