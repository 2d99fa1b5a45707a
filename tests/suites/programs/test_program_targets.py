from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.stats import binom

import fuzzops
from fuzzops.core.blueprint import Blueprint, Node, Step
from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings
from fuzzops.core.trees import Tensor
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import any_case
from fuzzops.reference import chance
from fuzzops.reference.composition import Composition
from fuzzops.reference.network import evaluate, ones
from fuzzops.strategies.programs import FAMILIES
from fuzzops.strategies.sampling import sample
from fuzzops.suites.programs.suite import targets
from fuzzops.suites.programs.support import rehearsed

F32 = np.dtype("float32")
# Between them they have every kind of node that no other test runs. The rest compile for long.
SEARCHED = [
    "nn.Conv2d",
    "programs.softmax-grad",
    "programs.signatures",
    "programs.scalar-arithmetic",
    "programs.scalar-logic",
    "programs.unique-shape",
]
TARGETS = {each.name: each for each in targets()}


def drawn(name):
    return any_case(TARGETS[name], sample(TARGETS[name].space.strategy.signatures(None), name))


@pytest.mark.parametrize("name", SEARCHED)
def test_a_short_search_finds_nothing(name):
    report = fuzzops.fuzz(name, max_examples=1, seed=0, corpus=False, checks=["output"])
    assert (report.findings, report.inconclusive) == ([], 0)
    assert report.cases >= 4


@pytest.mark.parametrize("name", FAMILIES)
def test_a_drawn_program_is_admitted_as_it_is_and_has_code(name):
    target, case = TARGETS[name], drawn(name)
    assert target.space.admit(case).signature == case.signature
    assert callable(target.subject.load(case)["program"])


def test_weights_and_labels_follow_when_operators_are_dropped():
    target, case = TARGETS["programs.conv-bn-dense"], drawn("programs.conv-bn-dense")
    without_conv = (
        each
        for each in map(target.space.admit, target.space.simpler_programs(case))
        if each is not None
        and "Conv2" not in each.signature
        and all(kind in each.signature for kind in ("MatMul", "SmoothL1Loss"))
    )
    tensors = dict(target.space.blueprint(next(without_conv)).named_tensors())
    weight = next(x for name, x in tensors.items() if name != "labels" and x.ndim == 2)
    assert weight.shape[0] == np.prod(tensors["x"].shape[1:])


def test_the_reference_gives_the_contracts_values_for_ordered_writes():
    tensor = Tensor((2, 1, 2, 2), F32)
    nodes = [
        Node("input", "x", value=tensor),
        Node("input", "labels", value=tensor),
        Node("Parameter", "s1", value=tensor),
        Node("Parameter", "s2", value="s1"),
        Node("Add", "total", ("x", "s1")),
        Node("Assign", "assigned", ("s1", "total")),
        Node("depend", "y", ("x", "assigned")),
        *(Node("Sub", f"new_{each}", (each, "y")) for each in ("s1", "s2")),
        *(Node("store", f"store_{each}", (each, f"new_{each}")) for each in ("s1", "s2")),
        Node("nn.SoftmaxCrossEntropyWithLogits", "loss", ("y", "labels")),
    ]
    blueprint = Blueprint(tuple(nodes), ("loss",), (Step("grad"), Step("grad")))
    with np.errstate(all="ignore"):
        results = [set(each.data.flat) for each in evaluate(blueprint, ones, Composition())]
    assert results == [{-0.75}, {-0.75}, {1}, {-1}]


@pytest.mark.parametrize(
    "node",
    [
        Node("ReLU", "y = print('run'); z", ("x",)),
        Node("ReLU", "y", ("print('run')",)),
        Node("os.system", "y", ("x",)),
        Node("ReLU", "y", ("x",), {"**print('run'), a": 1}),
        Node("ReLU", "y", ("x",), style="{operator.__class__}"),
    ],
)
def test_text_in_a_stored_case_never_becomes_code(node):
    x = Node("input", "x", value=np.ones(2, F32))
    case = replace(drawn("programs.state"), args=Blueprint((x, node), ("y",)).args())
    with pytest.raises(SetupError, match=r"no program of programs\.state"):
        TARGETS["programs.state"].subject.source().listing(case)


def test_a_rehearsal_shows_what_only_the_first_call_gets_wrong():
    offsets = [1, 0, 0, 0]
    with pytest.raises(AssertionError, match="first run on ones differs"):
        rehearsed(lambda x: [x + offsets.pop(0)])(np.zeros(2, F32))


@pytest.mark.parametrize("count", [1, 100, 30_000, 10**6])
@pytest.mark.parametrize("probability", [1e-3, 0.5, 0.999])
def test_chance_all_but_never_gives_an_excess(count, probability):
    def is_excess(set_flags):
        return chance.excess(np.arange(count) < set_flags, probability) > 0

    def first_excess(inside, outside):
        while abs(outside - inside) > 1:
            middle = (inside + outside) // 2
            inside, outside = (inside, middle) if is_excess(middle) else (middle, outside)
        return outside

    mean = round(count * probability)
    low, high = first_excess(mean, -1), first_excess(mean, count + 1)
    tails = binom.cdf(low, count, probability) + binom.sf(high - 1, count, probability)
    assert tails <= chance.FALSE_ALARM
    assert high - low <= 20 * np.sqrt(count * probability * (1 - probability)) + 70


def test_a_repeated_mask_and_a_reversed_byte_are_excesses():
    mask = np.random.default_rng(0).random(4000) < 0.5
    assert chance.dependence([mask, mask], 0.5).tolist()[0] > 0
    assert chance.dependence([np.repeat(mask, 2)], 0.5).tolist()[1] > 0
    reversed_byte = np.unpackbits(np.packbits(np.ones(3, bool)), count=3, bitorder="little") == 1
    assert chance.bias([reversed_byte], 1.0).any()


def test_a_float32_layer_beside_float64_inputs_is_held_to_float32():
    target = TARGETS["programs.call-sites"]
    case = any_case(target, sample(target.space.strategy.signatures(np.dtype("float64")), "mixed"))
    verdict = CaseRunner(target, Settings()).examine(case, ["output"])
    assert (verdict.failures, verdict.judged) == ([], {"output": True})


def test_sharding_uses_the_devices_that_there_are(project):
    project.env["JAX_NUM_CPU_DEVICES"] = "8"
    project.write(
        "sharded.py",
        """
        import warnings

        import fuzzops
        from fuzzops import nn

        warnings.filterwarnings("error", "fuzzops")
        with nn.record() as log:
            report = fuzzops.fuzz("programs.sharded", max_examples=1, seed=0, checks=["output"])
        assert report.cases and not report.findings
        assert max(max(counts) for site in log.sites for counts in site.strategy or ()) > 1
        """,
    )
    result = project.python("sharded.py")
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif(jax.device_count() > 1, reason="there are several devices")
def test_sharding_on_one_device_says_so():
    with pytest.warns(UserWarning, match="sees one device"):
        fuzzops.fuzz("programs.sharded", max_examples=1, checks=["infer"])
