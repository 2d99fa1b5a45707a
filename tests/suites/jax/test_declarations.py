"""Every declaration, without a compile."""

from collections import Counter
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from fuzzops.core.array_encoding import ArrayReader
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import EVERY, FLOAT32, FLOAT64
from fuzzops.core.settings import Settings
from fuzzops.core.trees import Tensor
from fuzzops.core.value_encoding import decode_case, encode_case
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import any_case
from fuzzops.engine.plan import Plan
from fuzzops.strategies.sampling import sample
from fuzzops.suites import registry
from fuzzops.suites.jax.catalog import FUNCTIONS
from fuzzops.suites.jax.fault import Seen, c64, f32, f64
from fuzzops.suites.jax.graphs.cores import CORES
from fuzzops.suites.jax.known import FAULTS, TRIAGED

LIBRARY = registry.library()
PRESENT = [each.name for each in FUNCTIONS if not LIBRARY[each.name].subject.is_absent()]
DOCS = Path(__file__).parents[3] / "docs"


def test_hundreds_of_functions_are_there_and_none_is_declared_twice():
    assert len(PRESENT) >= 350
    assert max(Counter(each.name for each in FUNCTIONS).values()) == 1


def test_every_ufunc_that_jax_shares_with_numpy_is_declared():
    import jax.numpy as jnp

    ufuncs = {x for x in dir(jnp) if isinstance(getattr(np, x, None), np.ufunc)}
    assert {x for x in ufuncs if f"jax.numpy.{x}" not in LIBRARY} == set()


def test_the_core_of_the_graphs_is_declared():
    assert {x for each in CORES for x in (*each.operators, *each.consumers)} <= set(
        LIBRARY["jax.graphs"].subject.subjects
    )


@pytest.mark.parametrize("name", PRESENT)
@pytest.mark.slow
def test_jax_and_the_reference_agree_on_types_and_the_call_can_be_written(name):
    target = LIBRARY[name]
    plan, runner = Plan(target, Settings(seed=0)), CaseRunner(target, Settings())
    for number, dtype in enumerate((plan.dtypes[0], plan.dtypes[-1])):
        signature = sample(target.space.strategy.signatures(dtype), name, number)
        case = target.space.strategy.fill(signature, next(plan.recipes(signature, number)))
        failure = runner.examine(case, ["infer"]).failure
        assert failure is None or runner.triage.reason(failure), failure.message
        assert decode_case(name, encode_case(case), ArrayReader()).signature == case.signature
        compile(target.subject.source().listing(case).code, name, "exec")
        for seen in (each.seen for each in target.known if not each.seen.needs_evidence):
            assert seen.stated_region(case).dtype == bool  # It takes any call of its function.


@pytest.mark.parametrize("name", ["matmul", "matvec", "vecmat", "vecdot"])
def test_a_partner_is_drawn_that_broadcasts_with_an_empty_batch(name):
    target = LIBRARY[f"jax.numpy.{name}"]
    signatures = target.space.strategy.signatures_on(Tensor((0, 0, 2, 2), FLOAT32))
    for number in range(12):
        drawn = sample(signatures, name, number)
        assert target.space.admit(
            drawn.with_arrays(np.ones(x.shape, x.dtype) for x in drawn.arrays)
        )


def test_a_block_reaches_every_kind_of_dtype_and_empty_arrays():
    plan = Plan(LIBRARY["jax.numpy.transpose"], Settings(seed=0))
    signatures = [plan.step(index).signature for index in range(96)]
    assert {x.arrays[0].dtype.kind for x in signatures[:5]} >= {"f", "i", "c"}
    assert {x.arrays[0].dtype for x in signatures} == set(EVERY)
    assert any(x.arrays[0].size == 0 for x in signatures)


def test_faults_name_targets():
    assert {name for fault in FAULTS for name, _ in fault.failures()} <= LIBRARY.keys()


@pytest.mark.parametrize("kind", ["fault", "function"])
def test_the_generated_page_is_current(project, kind):
    if kind == "fault" and version("jax") != TRIAGED[-1]:
        pytest.skip("its reproducers are written on the newest release")
    result = project.python(DOCS.with_name("tools") / f"jax_{kind}_table.py")
    assert result.stdout == (DOCS / "reference" / f"jax-{kind}s.md").read_text(), result.stderr


def test_a_name_in_a_stored_case_cannot_become_code():
    target = LIBRARY["jax.numpy.sum"]
    case = any_case(target, sample(target.space.strategy.signatures(None)))
    for hostile in (
        replace(case, attrs={"a=exit(),b": 1}),
        replace(case, args=(case.args[0], {"a=exit(),b": case.args[0]})),
    ):
        with pytest.raises(ValueError, match="is no name of an attribute"):
            target.subject.source().listing(hostile)


@pytest.mark.parametrize(
    ("operands", "is_inside"),
    [
        ((f32(1), f64(1)), True),
        ((f64(1), f32(1)), True),
        ((f32(1), f32(1)), False),
        ((f64(1), c64(1)), True),  # The fault lists no complex dtype, so the first one counts.
    ],
)
def test_a_fault_of_one_dtype_covers_operands_that_are_promoted_to_it(operands, is_inside):
    seen = Seen("jax.numpy.add", "output", Call(f64(1), f64(1)), lambda *_: True, dtypes=[FLOAT64])
    assert seen.stated_region(Case("jax.numpy.add", operands, {})) == is_inside
