"""Graphs of JAX's functions with control flow, derivatives and donation, sound and miscompiled."""

import json
from collections import Counter
from copy import copy
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

from fuzzops.core.array_encoding import ArrayReader
from fuzzops.core.case import Case
from fuzzops.core.dtypes import COMPLEX64, FLOAT32, INT64, is_complex, needs_x64
from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings
from fuzzops.core.value_encoding import decode_case, encode_case
from fuzzops.corpus import store
from fuzzops.corpus.document import to_document
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import any_case
from fuzzops.engine.isolation import isolated
from fuzzops.engine.search import Search
from fuzzops.execution.jitted import Jitted
from fuzzops.execution.program import Program
from fuzzops.reference.sliding import Sliding
from fuzzops.report.reported_finding import ReportedFinding
from fuzzops.strategies.graphs.control import Wrapper
from fuzzops.strategies.graphs.graph import Graph, type_of
from fuzzops.strategies.sampling import sample
from fuzzops.suites import registry
from fuzzops.suites.jax.fault import c64, f16, f32, i8
from fuzzops.suites.jax.graphs.pinning import program, within

GRAPHS = registry.one("jax.graphs")
X = f32([0.5, -0.25, 2])
VECTOR = type_of(X)
# x -> x / 2 + counter, and a sum that is not carried. It tells every order of counts apart.
BODY = program(
    [X, i8(3)],
    ("numpy.multiply", "x0 c0", {}, VECTOR),
    ("numpy.add", "t0 x1", {}, VECTOR),
    ("numpy.sum", "t1", {}, type_of(f32(0))),
    c0=f32(0.5),
)
SCAN = {"trips": 3, "step": 2, "reverse": 0, "unroll": 2, "kept": 3}
COUNTS = [
    (Wrapper("fori_loop", {"trips": 3}), [3, 4, 5]),
    (Wrapper("while_loop", {"span": 5, "step": 2}), [3, 5, 7]),
    (Wrapper("while_loop", {"span": 5, "step": -2}), [8, 6]),
    (Wrapper("scan", SCAN), [3, 5, 7]),
    (Wrapper("scan", SCAN | {"kept": 1}), [3, 5]),
    (Wrapper("scan", SCAN | {"kept": 1, "reverse": 1}), [7, 5]),
    (Wrapper("cond", {}), [3]),
    (Wrapper("switch", {}), [3, 3]),
    (Wrapper("vmap", {"lanes": 3, "kept": 1, "axis": -1}), [4]),
    (Wrapper("checkpoint", {}), [3]),
]


def looping(*wrappers, **changes):
    graph = Graph.of(GRAPHS.space.written(within(wrappers, "x1", BODY)))
    graph = replace(graph, results=("t1", "t2"), **changes)
    return graph.to_case(GRAPHS.name)


def examined(case, *checks):
    return CaseRunner(GRAPHS, Settings()).examine(case, ("output", *checks))


def miscompile(monkeypatch, is_affected):
    """The device errs by 1% in the programs whose operations pass a test. The shadow does not."""
    call = Jitted.__call__

    def faulty(self, *arguments):
        results = call(self, *arguments)
        if not is_affected(self, {op.name for op in self.operations()}):
            return results
        return jax.tree.map(lambda x: np.asarray(x) * np.float32(1.01), results)

    monkeypatch.setattr(Jitted, "__call__", faulty)


@pytest.mark.parametrize(("wrapper", "counts"), COUNTS, ids=[x.kind for x, _ in COUNTS])
def test_device_reference_and_listing_run_the_body_for_the_same_counts(wrapper, counts):
    case, expected = looping(wrapper), X
    for count in counts:
        expected = expected / 2 + count
    exec(GRAPHS.subject.listing(case).code, listed := {"np": np, "jnp": jax.numpy})
    for results in (
        GRAPHS.reference.bind(case).forward(case.arrays),
        GRAPHS.subject.ship(case)(*case.arrays),
        jax.jit(listed["program"])(*case.arrays),
    ):
        np.testing.assert_allclose(results[0], expected)
        np.testing.assert_allclose(results[1], expected.sum())


def test_a_branch_that_is_not_taken_leaves_the_state():
    case = looping(Wrapper("cond", {})).with_arrays([X, i8(2)])
    carried, total = GRAPHS.reference.bind(case).forward(case.arrays)
    assert (carried.tolist(), total) == (X.tolist(), 0)
    assert not examined(case).failures


@pytest.mark.slow
@pytest.mark.parametrize(("check", "function"), [("grad", "vjp"), ("grad2", "hvp")])
def test_a_miscompiled_derivative_is_the_compilers(monkeypatch, check, function):
    sine = program(
        [X, i8(3)], ("numpy.multiply", "x0 x1", {}, VECTOR), ("numpy.sin", "t0", {}, VECTOR)
    )
    case = GRAPHS.space.written(within([Wrapper("scan", SCAN)], "x1", sine))
    verdict = examined(case, check)
    assert not verdict.failures
    assert verdict.judged[check]
    miscompile(monkeypatch, lambda jitted, _: jitted.function.__name__ == function)
    assert {(x.check, x.cause) for x in examined(case, check).failures} == {(check, "compiler")}


@pytest.mark.slow
def test_a_script_has_nested_control_flow_and_donates(monkeypatch):
    case = looping(Wrapper("fori_loop", {"trips": 2}), Wrapper("switch", {}), donates=True)
    assert "aliasing_output" in str(GRAPHS.subject.ship(case)._jitted.lower(X, i8(3)).as_text())
    with monkeypatch.context() as patch:
        miscompile(patch, lambda *_: True)
        failure = examined(case).failure
    finding = ReportedFinding.of(Search(GRAPHS, Settings()).finding(failure, 0))
    assert to_document(finding)["format"] == 2
    script = finding.script()
    assert "donate_argnums" in script
    exec(script, {})
    with pytest.raises(AssertionError, match="elements are wrong"):
        exec(script.replace("trips=2", "trips=1"), {})


@pytest.mark.slow
def test_faults_in_other_operators_are_other_findings(monkeypatch):
    def chain(*names):
        steps = (
            (f"numpy.{x}", f"t{at - 1}" if at else "x0", {}, VECTOR) for at, x in enumerate(names)
        )
        return GRAPHS.space.written(program([X], *steps))

    miscompile(monkeypatch, lambda _, names: {"sine", "abs"} <= names or "tanh" in names)
    runner = CaseRunner(GRAPHS, Settings())

    def site(case, *suspects):
        return isolated(runner, runner.examine(case, ["output"]).failure, suspects).site

    assert site(chain("exp", "sin", "abs", "exp")) == "jax.numpy.abs jax.numpy.sin"
    assert site(chain("exp", "tanh", "cos"), "jax.numpy.cos") == "jax.numpy.tanh"


def test_a_constant_that_one_function_rounds_is_no_fault_of_the_graph(monkeypatch):
    half = type_of(f16(0))
    steps = ("numpy.rad2deg", "x0", {}, half), ("numpy.remainder", "t0 x1", {}, half)
    case = GRAPHS.space.written(program([f16(-32), f16(1)], *steps))
    verdict = examined(case)
    assert not verdict.failures
    assert verdict.judged["output"]
    monkeypatch.setattr(Jitted, "__call__", lambda *_: [f16(0.25)])
    assert examined(case).failures


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"control": [("goto", {})]}, "no kind of control flow"),
        ({"control": [("fori_loop", {"trips": 10**9})]}, "trips of fori_loop cannot be"),
        ({"control": [("cond", {"trips": 1})]}, "trips"),
        ({"control": []}, "levels"),
        ({"counter": "x0"}, "integer scalar"),
    ],
)
def test_damaged_control_flow_is_refused(fields, words):
    case = looping(Wrapper("cond", {}))
    record = replace(case.args[0], fields=case.args[0].fields | fields)
    with pytest.raises(SetupError, match=words):
        Graph.of(replace(case, args=(record,)))


@pytest.mark.slow
def test_drawn_graphs_have_every_feature_and_come_back_from_the_corpus():
    seen = Counter()
    for number, dtype in enumerate([FLOAT32] * 110 + [COMPLEX64] * 5 + [INT64] * 5):
        with np.errstate(all="ignore"):
            case = any_case(GRAPHS, sample(GRAPHS.space.strategy.signatures(dtype), number))
        graph = Graph.of(case)
        dtypes, sizes = zip(*((x.dtype, max(x.shape, default=1)) for x in graph.computed.values()))
        features = {
            "control flow": graph.control,
            "a counter in use": graph.control and graph.control.counter in graph.used,
            "donation": graph.donates,
            "a long axis": max(sizes) > 2**15,
            "complex": any(map(is_complex, dtypes)),
            "64 bits": any(map(needs_x64, dtypes)),
            "an operator twice": any(x == y for x, y in graph.adjacent_pairs()),
        }
        seen.update({name: bool(each) for name, each in features.items()})
        if graph.control:
            read = decode_case(
                case.target, json.loads(json.dumps(encode_case(case))), ArrayReader()
            )
            assert Graph.of(read).control == graph.control
    assert all(seen.values()), seen


@pytest.mark.slow
def test_a_derivative_that_one_function_lacks_is_no_fault_of_the_graph(monkeypatch):
    scalar = type_of(f32(0))
    lacking = program([f32(0.5)] * 3, ("scipy.special.betainc", "x0 x1 x2", {}, scalar))
    verdict = examined(GRAPHS.space.written(lacking), "grad")
    assert not verdict.failures
    assert "betainc raises on its own" in verdict.inapplicable["grad"]

    def raising(*_):
        raise ValueError("a broken rule for a loop")

    monkeypatch.setattr(Program, "vjp", raising)
    assert examined(looping(Wrapper("scan", SCAN)), "grad").failure.check == "crash"


@pytest.mark.slow
def test_a_sort_that_is_not_stable_may_pass_the_gradient_of_a_tie_to_either(monkeypatch):
    x = f32([0] * 12 + [6, 1] + [0] * 5 + [1] * 5)
    sorting = program([x], ("numpy.sort", "x0", {"stable": False}, type_of(x)))
    case = replace(GRAPHS.space.written(sorting), cotangents=(f32(np.arange(1, 25)),))
    assert not examined(case, "grad").failures
    distinct = case.with_arrays([f32(np.arange(24) * 7 % 24)])
    assert examined(distinct, "grad").judged["grad"]
    miscompile(monkeypatch, lambda jitted, _: jitted.function.__name__ == "vjp")
    assert examined(distinct, "grad").failure.check == "grad"


def test_a_cut_makes_no_input_of_a_subnormal_number():
    pair = type_of(c64([0, 0]))
    steps = ("numpy.multiply", "x0 x0", {}, pair), ("numpy.sign", "t0", {}, pair)
    case = GRAPHS.space.written(program([c64([1e-21 + 1e-21j, 2j])], *steps))
    cut = GRAPHS.space.cut_to(case, "jax.numpy.sign")
    assert cut.arrays[0].tolist() == [0, -4]


def test_a_node_is_refused_by_its_type_before_its_reference_runs():
    node, call = GRAPHS.reference.operators["jax.numpy.sum"], Case("jax.numpy.sum", (VECTOR,), {})
    assert node.accepts(call, wanted=type_of(f32(0)))
    assert not node.accepts(call, wanted=VECTOR)


def test_windows_that_would_fill_the_memory_are_refused():
    x = np.ones((513, 300), FLOAT32)
    with pytest.raises(ValueError, match="the windows would hold"):
        Sliding(x.shape, None, "SAME").windows(x)


@pytest.mark.slow
def test_a_product_that_leaves_float64_in_the_order_of_its_derivative_is_no_finding():
    case = store.read([Path(__file__).parents[2] / "data" / "sound"]).with_id("53a8b2a0272b").case
    assert not examined(case, "grad").failures
    assert examined(case.with_arrays([np.ones_like(case.arrays[0])]), "grad").judged["grad"]


def test_a_negative_sum_may_overflow_upwards_on_its_way(monkeypatch):
    scalar = type_of(f32(0))
    steps = ("numpy.sum", "x0", {}, scalar), ("lax.rsqrt", "t0", {}, scalar)
    monkeypatch.setattr(Jitted, "__call__", lambda *_: [f32(0)])  # the root of +inf, and no NaN

    def failures(size):
        x = f32([2, 2, -3, -3]) * np.float32(size)
        return examined(GRAPHS.space.written(program([x], *steps))).failures

    assert not failures(1e38)
    assert failures(1)


@pytest.mark.parametrize(("spoilt", "is_finding"), [(1, False), (400, True)])
def test_a_few_outliers_among_numbers_with_no_digit_are_no_finding(spoilt, is_finding):
    # Rounding the exp leaves the sine no digit, and the factor makes all of them small.
    x, scales = f32(np.linspace(30, 31, 2000)), f32([1e-6] * 2000)
    steps = [("exp", "x0"), ("sin", "t0"), ("multiply", "t1 x1")]
    pinned = program([x, scales], *((f"numpy.{f}", args, {}, type_of(x)) for f, args in steps))
    subject = copy(GRAPHS.subject)

    class Spoilt(Jitted):
        def __call__(self, *arrays):
            return [each.at[:spoilt].set(0.5) for each in super().__call__(*arrays)]

    subject.ship = lambda case: Spoilt(subject.function(case), lambda: subject.scope(case))
    runner = CaseRunner(replace(GRAPHS, subject=subject), Settings())
    failure = runner.examine(GRAPHS.space.written(pinned), ["output"], thorough=True).failure
    assert (failure is not None) == is_finding


def test_a_message_quotes_only_the_start_of_a_long_graph():
    x = f32([1, 2])
    steps = [("numpy.negative", f"t{at - 1}" if at else "x0", {}, type_of(x)) for at in range(12)]
    summary = Case("jax.graphs", program([x], *steps).args, {}).summary()
    assert "float32[2]" in summary
    assert summary.endswith(" ...")
    assert len(summary) <= 400
